#include "fleet/net/curl_library.h"

#include "base/error.h"
#include "base/strings/formatted.h"

namespace reperf {

const CurlLibrary& CurlLibrary::get() {
  static const CurlLibrary library;
  return library;
}

SharedLibrary CurlLibrary::load() {
  // Earlier ones cannot sign a request for S3 whose body is streamed.
  constexpr unsigned kOldest = CURL_VERSION_BITS(7, 88, 0);
  const SharedLibrary library("libcurl.so.4");
  auto* const describe = library.find<decltype(curl_version_info)>("curl_version_info");
  if (describe == nullptr) {
    throw Error("reaching a server needs libcurl.so.4, which cannot be loaded",
                "Install libcurl4 ('sudo apt install libcurl4').");
  }
  if (const auto* found = describe(CURLVERSION_FIRST); found->version_num < kOldest) {
    throw Error(formatted("libcurl {} is too old", found->version),
                "Install libcurl4 7.88 or later, or name its folder in LD_LIBRARY_PATH.");
  }
  return library;
}

CurlLibrary::CurlLibrary() {
  if (const CURLcode code = global_init(CURL_GLOBAL_DEFAULT); code != CURLE_OK)
    throw Error(formatted("libcurl cannot start: {}", easy_strerror(code)));
}

}  // namespace reperf
