#include "format/records/samples/s390_samples.h"

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "base/strings/word_table.h"

namespace reperf {
namespace {

constexpr ByteOrder kS390Order = ByteOrder::big;
constexpr size_t kTrailerStart = kS390BlockSize - 64;
constexpr size_t kBasicEntrySize = 32;
constexpr u16 kBasicFormat = 1;
constexpr u16 kFirstDiagnosticFormat = 0x8001;
constexpr u64 kTopBit = u64{1} << 63;

/// IBM numbers the bits of a word from the top.
constexpr u64 ibm_bits(u64 word, unsigned first, unsigned count = 1) {
  return word << first >> (64 - count);
}

/// The size of a diagnostic entry, for the machines whose blocks do not state it.
constexpr auto kDiagnosticSizes = word_table<size_t>("machine type", {{"2097", 64},
                                                                      {"2098", 64},
                                                                      {"2817", 74},
                                                                      {"2818", 74},
                                                                      {"2827", 85},
                                                                      {"2828", 85},
                                                                      {"2964", 112},
                                                                      {"2965", 112}});

size_t old_diagnostic_size(std::string_view cpu_id) {
  const auto fields = split(cpu_id, ",");
  const std::string_view type = fields.size() > 1 ? fields[1] : "";
  if (const auto size = kDiagnosticSizes.find(type)) return *size;
  throw Malformed(
      formatted("a block of samples states no sizes, and those of machine type '{}' are not known",
                printable(type)));
}

Timestamp block_time(const char* trailer) {
  if ((load<u64>(trailer + 48, kS390Order) & kTopBit) == 0) return {};
  // The extended form of the clock starts with an epoch byte.
  const bool extended = ibm_bits(load<u64>(trailer, kS390Order), 2) != 0;
  const auto clock = load<u64>(trailer + (extended ? 17 : 16), kS390Order);
  const auto base = load<u64>(trailer + 56, kS390Order);
  if (clock < base) return {};
  // 512 ticks are 125 ns.
  return Timestamp{(clock - base) / 512 * 125 + (clock - base) % 512 * 125 / 512};
}

S390Sample decode_basic_entry(ByteCursor in, S390GuestRule rule) {
  constexpr u64 kHostLevel = 1;
  constexpr u64 kGuestLevel = 2;
  constexpr u64 kHostAddressSpace = 0xffff;
  const auto flags = in.read<u64>();
  const auto ip = in.read<Address>();
  const auto guest_parameter = in.read<u64>();
  const auto host_parameter = in.read<u64>();

  const u64 level = ibm_bits(flags, 32, 2);
  bool guest = level == kGuestLevel ||
               (level != kHostLevel &&
                (guest_parameter != 0 || ibm_bits(flags, 48, 16) != kHostAddressSpace));
  Tid tid{static_cast<i32>(host_parameter)};
  if (rule == S390GuestRule::host_parameter) {
    guest = host_parameter != 0;
    if ((host_parameter & kTopBit) == 0) tid = Tid::none;
  }
  const bool user = ibm_bits(flags, 28) != 0;
  if (guest) return {user ? CpuMode::guest_user : CpuMode::guest_kernel, ip, tid};
  return {user ? CpuMode::user : CpuMode::kernel, ip, tid};
}

}  // namespace

S390Block decode_s390_block(Bytes block, std::string_view cpu_id, S390GuestRule rule) {
  if (block.size() != kS390BlockSize) throw Malformed("a block of samples is cut short");
  const char* trailer = &block[kTrailerStart];
  S390Block result{block_time(trailer), load<u64>(trailer + 8, kS390Order)};
  const size_t stated_basic = load<u16>(trailer + 4, kS390Order);
  size_t diagnostic = load<u16>(trailer + 6, kS390Order);
  const size_t basic = stated_basic != 0 ? stated_basic : kBasicEntrySize;
  if (basic < kBasicEntrySize || basic + diagnostic > kTrailerStart)
    throw Malformed("a block of samples states an impossible size");
  if (stated_basic == 0 && diagnostic == 0 &&
      load<u16>(&block[basic], kS390Order) >= kFirstDiagnosticFormat)
    diagnostic = old_diagnostic_size(cpu_id);

  for (size_t at = 0; at + basic + diagnostic <= kTrailerStart; at += basic + diagnostic) {
    const auto flags = load<u64>(&block[at], kS390Order);
    const bool limited = ibm_bits(flags, 35) != 0;
    if (ibm_bits(flags, 0, 16) == 0 || limited) break;
    if (ibm_bits(flags, 0, 16) != kBasicFormat)
      throw Malformed("a block of samples has an entry of unknown format");
    const bool waiting = ibm_bits(flags, 27) != 0;
    const bool invalid = ibm_bits(flags, 31) != 0;
    if (!waiting && !invalid)
      result.samples.push_back(decode_basic_entry({block.subspan(at, basic), kS390Order}, rule));
  }
  return result;
}

}  // namespace reperf
