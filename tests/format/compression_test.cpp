#include <gtest/gtest.h>

#include "base/files/file.h"
#include "format/files/sources/decompression.h"
#include "format/files/sources/file_source.h"
#include "format/files/writers/compression.h"

namespace reperf {
namespace {

TEST(Compression, WhatIsWrittenStaysWithinTheReadersLimits) {
  for (const auto& [type, size, copies] :
       {std::tuple(RecordType::sample, 65'528, 1024), std::tuple(RecordType::mmap2, 32, 1 << 19)}) {
    ByteWriter one;
    std::string body = "not only zeros";
    body.resize(size - kRecordHeaderSize);
    encode_record(one, type, 0, [&] { one.append(body); });
    std::string records;
    for (int copy = 0; copy < copies; ++copy) records += one.bytes();
    Compressor compressor(1);
    const Bytes packed = compressor.compress(records);
    EXPECT_LT(packed.size(), records.size() / 100);

    const auto source = decompress(
        std::make_unique<FileSource>(memory_file(packed), Section{FileOffset{0}, packed.size()}),
        ByteOrder::native);
    EXPECT_GT(source->consume(2 * records.size()), records.size());
  }
}

}  // namespace
}  // namespace reperf
