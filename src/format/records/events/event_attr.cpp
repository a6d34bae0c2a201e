#include "format/records/events/event_attr.h"

#include <algorithm>
#include <array>

namespace reperf {
namespace {

constexpr unsigned kPreciseBit = 15;
constexpr unsigned kPreciseWidth = 2;
constexpr u64 kPreciseMask = 3;

/// Converts the flag word between the little-endian bit layout and that of `order`. Big-endian
/// compilers lay out bit-fields from the top, so this mirrors the word, and is its own inverse.
u64 flags_in_order(u64 flags, ByteOrder order) {
  if (order == ByteOrder::little) return flags;
  u64 placed = 0;
  for (unsigned bit = 0; bit < 64; ++bit) {
    placed |= ((flags >> bit) & 1) << bit_field_shift(bit, 1, order);
  }
  return placed;
}

/// The one description of the layout, for reading and writing.
template <class Attr, class Visit>
void for_each_field(Attr& attr, u64& flag_word, Visit visit) {
  u16 reserved = 0;
  const auto visit_all = [&](auto&... fields) { (visit(fields), ...); };
  visit_all(attr.type, attr.size, attr.config, attr.period, attr.sample_type, attr.read_format,
            flag_word, attr.wakeup, attr.bp_type, attr.config1, attr.config2,
            attr.branch_sample_type, attr.sample_regs_user, attr.sample_stack_user, attr.clockid,
            attr.sample_regs_intr, attr.aux_watermark, attr.sample_max_stack, reserved,
            attr.aux_sample_size, attr.aux_action, attr.sig_data, attr.config3, attr.config4);
}

}  // namespace

EventAttr decode_attr(Bytes bytes, ByteOrder order) {
  std::array<char, EventAttr::kKnownSize> whole{};
  std::copy_n(bytes.begin(), std::min(bytes.size(), whole.size()), whole.begin());
  ByteCursor in(whole, order);
  EventAttr attr;
  u64 flag_word = 0;
  for_each_field(attr, flag_word, [&]<class T>(T& field) { field = in.read<T>(); });
  const unsigned shift = bit_field_shift(kPreciseBit, kPreciseWidth, order);
  attr.precise_ip = static_cast<u32>((flag_word >> shift) & kPreciseMask);
  attr.flags = flags_in_order(flag_word & ~(kPreciseMask << shift), order);
  if (attr.size == 0) attr.size = EventAttr::kFirstSize;
  return attr;
}

void encode_attr(ByteWriter& out, const EventAttr& attr) {
  const size_t start = out.size();
  u64 flag_word = flags_in_order(attr.flags, out.order()) |
                  u64{attr.precise_ip} << bit_field_shift(kPreciseBit, kPreciseWidth, out.order());
  for_each_field(attr, flag_word, [&](auto field) { out.write(field); });
  out.truncate(start + attr.size);
}

}  // namespace reperf
