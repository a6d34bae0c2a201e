#include "output/export/gzip.h"

#include <zlib.h>

#include "base/error.h"

namespace reperf {

std::string gzip(std::string_view plain) {
  constexpr int kWindowWithGzipHeader = 15 + 16;
  z_stream stream{};
  if (::deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, kWindowWithGzipHeader, 8,
                     Z_DEFAULT_STRATEGY) != Z_OK)
    throw std::bad_alloc();
  std::string packed(::deflateBound(&stream, plain.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(plain.data()));
  stream.avail_in = static_cast<uInt>(plain.size());
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = static_cast<uInt>(packed.size());
  const bool whole =
      ::deflate(&stream, Z_FINISH) == Z_STREAM_END && stream.total_in == plain.size();
  packed.resize(stream.total_out);
  ::deflateEnd(&stream);
  if (!whole)
    throw Error("the profile is too large to compress",
                "Choose a part of it with --time or --pid.");
  return packed;
}

}  // namespace reperf
