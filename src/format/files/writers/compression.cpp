#include "format/files/writers/compression.h"

#include <zstd.h>
#include <algorithm>
#include "base/strings/formatted.h"
#include "format/files/sources/expansion_budget.h"
#include "format/records/record.h"

namespace reperf {
namespace {

constexpr size_t kFrameRoom = kMaxRecordSize - kRecordHeaderSize;
constexpr u32 kZstdType = 1;

}  // namespace

struct Compressor::Context {
  ~Context() { ::ZSTD_freeCCtx(zstd); }

  ZSTD_CCtx* zstd = ::ZSTD_createCCtx();
  std::vector<char> frame = std::vector<char>(::ZSTD_compressBound(kMaxFrameContent));
};

Compressor::Compressor(u32 level)
    : context_(std::make_unique<Context>()), level_(level), step_(3 * kFrameRoom) {
  if (context_->zstd == nullptr) throw std::bad_alloc();
}

Compressor::~Compressor() = default;

Bytes Compressor::compress(Bytes records) {
  out_.truncate(0);
  bytes_in_ += records.size();
  while (const auto first = first_record(records, ByteOrder::native)) {
    ExpansionCost cost;
    const size_t size =
        for_each_record(records.first(std::clamp(step_, first->size(), records.size())),
                        ByteOrder::native, [&](const Record& record, size_t) { cost.add(record); });
    std::vector<char>& frame = context_->frame;
    const size_t packed = ::ZSTD_compressCCtx(context_->zstd, frame.data(), frame.size(),
                                              records.data(), size, static_cast<int>(level_));
    if (::ZSTD_isError(packed) != 0)
      throw Error(formatted("cannot compress: {}", ::ZSTD_getErrorName(packed)),
                  "Use a lower level, or leave out -z.");
    // A frame must fit a record, and must not be so small that a reader takes it for a bomb. Fewer
    // records help with both. Aims a little short, since a frame that fails must be made again.
    const bool fits = packed <= kFrameRoom && packed >= cost.price();
    if (size < records.size() || !fits) {
      const u64 most = std::min<u64>(size * kFrameRoom / packed, size * packed / cost.price());
      step_ = std::min<u64>(kMaxFrameContent, most * 7 / 8);
    }
    if (fits) {
      encode_record(out_, RecordType::compressed, 0,
                    [&] { out_.append(Bytes(frame).first(packed)); });
    } else if (size == first->size()) {
      out_.append(first->bytes());
    } else {
      continue;
    }
    records = records.subspan(size);
  }
  bytes_out_ += out_.size();
  return out_.bytes();
}

CompressionInfo Compressor::info() const {
  const u64 ratio = std::max<u64>(1, (bytes_in_ + bytes_out_ / 2) / std::max<u64>(1, bytes_out_));
  // perf expands into a buffer of this size, behind any part of a record that is left over.
  return {0, kZstdType, level_, static_cast<u32>(ratio), kMaxFrameContent + kMaxRecordSize + 1};
}

}  // namespace reperf
