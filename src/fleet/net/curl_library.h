#pragma once

#include <curl/curl.h>

#include "base/shared_library.h"

namespace reperf {

/// The functions of libcurl that we call.
class CurlLibrary {
 public:
  /// Loads it on first use. Throws, with the way to install it, if it is missing or too old.
  static const CurlLibrary& get();

 private:
  CurlLibrary();
  static SharedLibrary load();

  SharedLibrary library_ = load();

 public:
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is declared.
#define REPERF_CURL_FUNCTION(name) \
  decltype(&curl_##name) const name = library_.find<decltype(curl_##name)>("curl_" #name)
  REPERF_CURL_FUNCTION(global_init);
  REPERF_CURL_FUNCTION(easy_init);
  REPERF_CURL_FUNCTION(easy_setopt);
  REPERF_CURL_FUNCTION(easy_getinfo);
  REPERF_CURL_FUNCTION(easy_strerror);
  REPERF_CURL_FUNCTION(easy_cleanup);
  REPERF_CURL_FUNCTION(multi_init);
  REPERF_CURL_FUNCTION(multi_add_handle);
  REPERF_CURL_FUNCTION(multi_perform);
  REPERF_CURL_FUNCTION(multi_poll);
  REPERF_CURL_FUNCTION(multi_wakeup);
  REPERF_CURL_FUNCTION(multi_info_read);
  REPERF_CURL_FUNCTION(multi_remove_handle);
  REPERF_CURL_FUNCTION(multi_cleanup);
  REPERF_CURL_FUNCTION(slist_append);
  REPERF_CURL_FUNCTION(slist_free_all);
#undef REPERF_CURL_FUNCTION
  // NOLINTEND(bugprone-macro-parentheses)
};

}  // namespace reperf
