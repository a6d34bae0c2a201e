#include "format/files/sources/decompression.h"

#include <zstd.h>

#include <deque>
#include "base/strings/formatted.h"
#include "base/threads/parallel.h"
#include "format/files/name_notes.h"
#include "format/files/sources/buffered_source.h"
#include "format/files/sources/expansion_budget.h"
#include "format/files/writers/compression.h"

namespace reperf {
namespace {

/// 128 MiB, the window of zstd's highest level.
constexpr int kMaxWindowLog = 27;

/// All compressed records of a file form one zstd stream, and a record inside it can be split
/// between two of them, even with plain records in between.
class DecompressingSource final : public BufferedSource {
 public:
  DecompressingSource(std::unique_ptr<RecordSource> outer, ByteOrder order, Position start,
                      unsigned jobs)
      : BufferedSource(order, start), outer_(std::move(outer)), start_(start), jobs_(jobs) {
    if (!context_) throw std::bad_alloc();
    ::ZSTD_DCtx_setParameter(context_.get(), ZSTD_d_windowLogMax, kMaxWindowLog);
  }

  void reread(Position position, std::span<char> buffer) const override {
    outer_->reread(position, buffer);
  }
  [[nodiscard]] bool would_block() const override {
    return !has_whole_record() && !expanding_ && ahead_.empty() && outer_->would_block();
  }
  [[nodiscard]] double progress() const override { return outer_->progress(); }
  [[nodiscard]] std::string describe(Position position) const override {
    return position < start_ ? outer_->describe(position)
                             : formatted("offset {:#x} of its decompressed data", raw(position));
  }

 private:
  size_t produce(std::span<char> room) override {
    while (expanding_) {
      if (const size_t size = expand(room); size > 0) return size;
    }
    if (ahead_.empty() && between_frames_ && payload_left_ == 0 && split_record_.empty())
      expand_ahead();
    if (!ahead_.empty()) return take_ahead(room);
    const Window window = outer_->peek();
    if (payload_left_ > 0) {
      const size_t size = pass_on(
          window.bytes.first(std::min<u64>({payload_left_, window.bytes.size(), room.size()})),
          room);
      payload_left_ -= size;
      return size;
    }
    const auto record = first_record(window.bytes, order());
    if (record && is_compressed(record->type))
      return start_expanding(*record, window.position, room);
    if (record) {
      if (record->type == RecordType::finished_round) budget_.end_round();
      payload_left_ = trailing_payload_size(*record);
      return pass_on(record->bytes(), room);
    }
    // The data ends here or is corrupt, which the reader will find out from what it gets.
    const Bytes rest = window.bytes.empty()
                           ? Bytes(split_record_)
                           : window.bytes.first(std::min(window.bytes.size(), kRecordHeaderSize));
    if (std::exchange(ended_, true)) return 0;
    std::copy(rest.begin(), rest.end(), room.begin());
    return rest.size();
  }

  /// A record from further on in the outer source, and what it becomes.
  struct Piece {
    Position position;
    /// Empty for a record that was not compressed.
    std::string frame;
    size_t size = 0;
    std::unique_ptr<char[]> bytes;
    size_t taken = 0;
    const char* error = nullptr;
    ExpansionCost cost;
    /// Its last record is cut short.
    bool is_ragged = false;
  };

  /// The size of a record's contents, if it is one whole frame that states it.
  static std::optional<size_t> whole_frame_size(const Record& record) {
    const Bytes body = record.body;
    if (record.type != RecordType::compressed || body.empty()) return std::nullopt;
    const auto size = ::ZSTD_getFrameContentSize(body.data(), body.size());
    if (size > Compressor::kMaxFrameContent ||
        ::ZSTD_findFrameCompressedSize(body.data(), body.size()) != body.size())
      return std::nullopt;
    return size;
  }

  void expand_ahead() {
    for (u64 total = 0; total < u64{2} * jobs_ * Compressor::kMaxFrameContent &&
                        (ahead_.empty() || !outer_->would_block());) {
      const Window window = outer_->peek();
      const auto record = first_record(window.bytes, order());
      if (!record) break;
      const auto size = whole_frame_size(*record);
      const bool ends_round = record->type == RecordType::finished_round ||
                              (record->type == RecordType::event_type && !is_name_note(*record));
      if (!size && (ahead_.empty() || !ends_round)) break;

      const std::string marker = marker_record(record->type, order());
      Piece& piece =
          ahead_.emplace_back(Piece{window.position, size ? std::string(as_text(record->body)) : "",
                                    marker.size() + size.value_or(0)});
      piece.cost.ends_round = record->type == RecordType::finished_round;
      piece.bytes = std::make_unique_for_overwrite<char[]>(piece.size);
      marker.copy(piece.bytes.get(), marker.size());
      total += piece.size + sizeof(Piece);
      outer_->consume(record->size());
    }
    parallel_for(ahead_.size(), jobs_,
                 [&](size_t index, unsigned) { expand_piece(ahead_[index]); });
  }

  void expand_piece(Piece& piece) const {
    if (piece.frame.empty()) return;
    const std::span<char> room(piece.bytes.get() + kRecordHeaderSize,
                               piece.size - kRecordHeaderSize);
    const size_t result =
        ::ZSTD_decompress(room.data(), room.size(), piece.frame.data(), piece.frame.size());
    if (::ZSTD_isError(result) != 0) {
      piece.error = ::ZSTD_getErrorName(result);
      return;
    }
    const size_t whole = for_each_record(
        room, order(), [&](const Record& record, size_t) { piece.cost.add(record); });
    piece.is_ragged = whole < room.size();
    piece.cost.bytes = room.size();
  }

  void charge(ExpansionCost cost) {
    // After a ragged piece we no longer see the records that the reader sees, so assume the worst.
    if (lost_step_) cost = {cost.bytes, cost.bytes / kRecordHeaderSize};
    if (const std::string excess = budget_.spend(cost); !excess.empty()) throw corrupt(excess);
  }

  size_t take_ahead(std::span<char> room) {
    Piece& piece = ahead_.front();
    input_position_ = piece.position;
    if (piece.error != nullptr) throw corrupt(piece.error);
    if (piece.taken == 0) {
      budget_.earn(piece.frame.size());
      charge(piece.cost);
      lost_step_ = lost_step_ || piece.is_ragged;
    }
    const size_t size = std::min(room.size(), piece.size - piece.taken);
    std::copy_n(piece.bytes.get() + piece.taken, size, room.begin());
    if ((piece.taken += size) == piece.size) ahead_.pop_front();
    return size;
  }

  size_t pass_on(Bytes bytes, std::span<char> room) {
    std::copy(bytes.begin(), bytes.end(), room.begin());
    return outer_->consume(bytes.size());
  }

  size_t start_expanding(const Record& record, Position position, std::span<char> room) {
    ByteCursor in = record.cursor();
    input_position_ = position;
    if (record.type == RecordType::compressed2 &&
        (in.remaining() < sizeof(u64) ||
         load<u64>(record.body.data(), order()) > in.remaining() - sizeof(u64))) {
      throw corrupt("its length is impossible");
    }
    input_bytes_ =
        as_text(record.type == RecordType::compressed2 ? in.take(in.read<u64>()) : in.take_rest());
    input_ = {input_bytes_.data(), input_bytes_.size(), 0};
    expanding_ = true;
    budget_.earn(input_bytes_.size());

    ByteWriter remnant(order());
    encode_record(remnant, record.type, record.misc, [] {});
    outer_->consume(record.size());
    std::copy(remnant.bytes().begin(), remnant.bytes().end(), room.begin());
    return remnant.size();
  }

  /// Gives whole records only, and keeps back the start of one that is split.
  size_t expand(std::span<char> room) {
    std::copy(split_record_.begin(), split_record_.end(), room.begin());
    ZSTD_outBuffer output{room.data(), room.size(), split_record_.size()};
    const size_t result = ::ZSTD_decompressStream(context_.get(), &output, &input_);
    if (::ZSTD_isError(result) != 0) throw corrupt(::ZSTD_getErrorName(result));
    between_frames_ = result == 0 || (between_frames_ && input_.size == 0);
    expanding_ = input_.pos < input_.size || output.pos == output.size;
    const Bytes bytes = room.first(output.pos);
    ExpansionCost cost;
    size_t whole =
        for_each_record(bytes, order(), [&](const Record& record, size_t) { cost.add(record); });
    cost.bytes = output.pos - split_record_.size();
    charge(cost);
    const bool impossible_size = bytes.size() - whole >= kRecordHeaderSize &&
                                 Record::size_at(&bytes[whole], order()) < kRecordHeaderSize;
    if (impossible_size) whole = bytes.size();
    split_record_ = as_text(bytes.subspan(whole));
    return whole;
  }

  [[nodiscard]] Malformed corrupt(std::string_view cause) const {
    return Malformed(formatted("the compressed record at {} cannot be read: {}",
                               outer_->describe(input_position_), cause));
  }

  struct Release {
    void operator()(ZSTD_DCtx* context) const { ::ZSTD_freeDCtx(context); }
  };

  std::unique_ptr<RecordSource> outer_;
  Position start_;
  unsigned jobs_;
  std::deque<Piece> ahead_;
  bool between_frames_ = true;
  std::unique_ptr<ZSTD_DCtx, Release> context_{::ZSTD_createDCtx()};
  std::string input_bytes_;
  ZSTD_inBuffer input_{};
  Position input_position_{};
  bool expanding_ = false;
  bool ended_ = false;
  ExpansionBudget budget_;
  bool lost_step_ = false;
  std::string split_record_;
  u64 payload_left_ = 0;
};

}  // namespace

std::unique_ptr<RecordSource> decompress(std::unique_ptr<RecordSource> source, ByteOrder order,
                                         unsigned jobs) {
  const Position start = source->peek().position;
  return std::make_unique<DecompressingSource>(std::move(source), order, start, jobs);
}

}  // namespace reperf
