#include "output/script/fields/branch_text.h"

#include "output/script/fields/sample_details.h"

namespace reperf {
namespace {

constexpr size_t kMostKeptText = 4 * kMiB;
/// Most names are copied as this many bytes, which takes no call and no branch on their length.
constexpr size_t kUsualNameSize = 64;

/// The kernel's frames have their address as their offset.
u64 offset_in_binary(const Frame& frame) {
  const BinaryIdentity& binary = frame.binary->identity();
  return binary.kind == BinaryKind::kernel && binary.start <= frame.address
             ? frame.address - binary.start
             : shown_offset(frame);
}

}  // namespace

inline void BranchWriter::write_name(const Frame& frame, const Resolver& addresses) {
  const auto known = names_.find(std::pair(frame.binary, frame.offset));
  const Piece piece = known != names_.end() ? known->second : keep_name(frame, addresses);
  const char* const text = kept_text_.text().data() + piece.start;
  if (piece.size > kUsualNameSize) return out_.put({text, piece.size});
  const size_t end = out_.size() + piece.size;
  out_.put({text, kUsualNameSize});
  out_.truncate(end);
}

BranchWriter::Piece BranchWriter::keep_name(Frame frame, const Resolver& addresses) {
  if (kept_text_.size() > kMostKeptText) {
    names_.clear();
    kept_text_.truncate(0);
  }
  addresses.name(frame);
  const size_t start = kept_text_.size();
  write_symbol(kept_text_, frame, true);
  const size_t end = kept_text_.size();
  // So that the buffer has room for a copy of the usual size.
  kept_text_.repeat(' ', kUsualNameSize);
  kept_text_.truncate(end);
  return names_[{frame.binary, frame.offset}] = {static_cast<u32>(start),
                                                 static_cast<u32>(end - start)};
}

void BranchWriter::write(FieldSet fields, const Sample& sample, Resolver& addresses) {
  using enum ScriptField;
  // As in perf, only the first of the three forms that is asked for shows.
  const ScriptField form = fields.has(brstack)      ? brstack
                           : fields.has(brstacksym) ? brstacksym
                                                    : brstackoff;
  const bool resolves = form != brstack || fields.has(dso);
  const auto write_end = [&](Address address) __attribute__((always_inline)) {
    const Frame frame = resolves
                            ? addresses.resolve_anywhere(mode_near(sample.mode, address), address)
                            : Frame{address};
    if (form == brstacksym) {
      write_name(frame, addresses);
    } else {
      out_.put("0x");
      out_.hex(form == brstack ? raw(address) : offset_in_binary(frame));
    }
    if (fields.has(dso)) {
      if (fields.has(dsoff)) out_.put(' ');
      frames_.write_binary(fields, frame);
    }
    out_.put('/');
  };
  // perf puts no space before a name, which then runs into the field before it.
  if (form == brstacksym && out_.size() > 0 && out_.text().back() > ' ') out_.put(' ');
  for (size_t index = 0, count = count_branches(sample); index < count; ++index) {
    const Branch branch = branch_of(sample, index, order_);
    if (form != brstacksym) out_.put(' ');
    write_end(branch.from);
    write_end(branch.to);
    write_branch_flags(out_, branch.flags);
    out_.put(' ');
  }
}

}  // namespace reperf
