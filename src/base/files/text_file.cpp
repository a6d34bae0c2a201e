#include "base/files/text_file.h"

#include <iconv.h>

#include <cerrno>
#include <memory>
#include <type_traits>

#include "base/bytes.h"
#include "base/error.h"
#include "base/files/file.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {
namespace {

/// `encoding` is a name for iconv, which takes the byte order from the mark and drops that.
std::string to_utf8(std::string wide, const char* encoding) {
  auto* const opened = ::iconv_open("UTF-8", encoding);
  if (reinterpret_cast<intptr_t>(opened) == -1)
    throw Malformed(formatted("it is {}, which this system's iconv cannot read", encoding));
  const auto release = [](iconv_t converter) { ::iconv_close(converter); };
  const std::unique_ptr<std::remove_pointer_t<iconv_t>, decltype(release)> converter(opened);

  // Two bytes become three at most.
  std::string text(wide.size() / 2 * 3 + 1, '\0');
  char* in = wide.data();
  char* out = text.data();
  size_t in_left = wide.size();
  size_t out_left = text.size();
  if (::iconv(converter.get(), &in, &in_left, &out, &out_left) == static_cast<size_t>(-1)) {
    throw Malformed(
        formatted("it starts as {}, but is none at byte {}", encoding, wide.size() - in_left));
  }
  text.resize(text.size() - out_left);
  return text;
}

std::string decode_text(std::string bytes) {
  using namespace std::string_view_literals;
  if (bytes.starts_with("\xff\xfe\0\0"sv) || bytes.starts_with("\0\0\xfe\xff"sv))
    return to_utf8(std::move(bytes), "UTF-32");
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff"))
    return to_utf8(std::move(bytes), "UTF-16");
  bytes.erase(0, bytes.size() - without_byte_order_mark(bytes).size());
  return bytes;
}

void require_readable_size(u64 size) {
  if (size > kLargestTextFile)
    throw Malformed(formatted("it is larger than {} MiB", kLargestTextFile / kMiB));
}

}  // namespace

std::string read_text(int fd) {
  require_readable_size(file_status(fd).st_size);
  return decode_text(read_whole(fd));
}

std::string read_text_file(const std::string& path, const std::string& fix) {
  const std::string failure = formatted("cannot read '{}'", printable(path));
  try {
    struct stat status {};
    if (::stat(path.c_str(), &status) != 0) throw system_error(failure, errno, fix);
    if (!S_ISREG(status.st_mode)) throw Malformed("it is not a regular file");
    require_readable_size(status.st_size);
    // Not read_whole, since a file of /proc does not state its size.
    auto bytes = read_file(path);
    if (!bytes) throw system_error(failure, errno, fix);
    std::string text = decode_text(std::move(*bytes));
    if (text.find('\0') != std::string::npos)
      throw Malformed("it is binary, or UTF-16 without a byte order mark");
    return text;
  } catch (const Malformed& error) {
    throw Error(formatted("{}: {}", failure, error.what()), fix);
  }
}

}  // namespace reperf
