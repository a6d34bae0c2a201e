#include "symbols/tables/jit_tables.h"

#include <elf.h>
#include "symbols/tables/frame_table.h"

namespace reperf {
namespace {

/// V8 adds to each address the size of the ELF header that it expects perf to put before the code.
constexpr u64 kV8LineShift = 0x40;
/// The specification's mark for the file name of the entry before.
constexpr std::string_view kSameFileName = "\xff";
/// The first byte of an .eh_frame_hdr, which cannot be that of an aligned entry's length.
constexpr char kFrameHeaderVersion = 1;

/// Python 3.13 names no machine in its header.
#ifdef __aarch64__
constexpr u32 kLikelyMachine = EM_AARCH64;
#else
constexpr u32 kLikelyMachine = EM_X86_64;
#endif

const JitFunctionTable* function_table_at(const JitDump& dump, u64 place) {
  const auto after = std::upper_bound(
      dump.tables.begin(), dump.tables.end(), place,
      [](u64 wanted, const JitFunctionTable& table) { return wanted < table.place; });
  if (after == dump.tables.begin()) return nullptr;
  const JitFunctionTable& table = *std::prev(after);
  return place - table.place < table.size ? &table : nullptr;
}

std::optional<SourceFrame> read_line_at(ByteCursor in, u64 offset, u64 shift) {
  const u64 start = in.read<u64>() + shift;
  std::optional<SourceFrame> found;
  u64 found_at = 0;
  std::string_view file;
  for (auto count = in.read<u64>(); count > 0; --count) {
    const u64 at = in.read<u64>() - start;
    const auto line = in.read<u32>();
    // The discriminator.
    in.skip(sizeof(u32));
    if (const std::string_view name = in.read_c_string(); name != kSameFileName) file = name;
    // A prologue before the first entry counts as that entry's.
    if (found && (at > offset || (at < found_at && found_at <= offset))) continue;
    found = {.file = file, .line = line};
    found_at = at;
  }
  return found;
}

/// The specification puts the .eh_frame_hdr first, and V8 and Python put it last.
Bytes eh_frame_in(ByteCursor in) {
  const auto size = in.read<u64>();
  const u64 header_size = std::min(in.read<u64>(), size);
  // The size in memory.
  in.skip(sizeof(u64));
  const Bytes both = in.take(size);
  return !both.empty() && both[0] == kFrameHeaderVersion ? both.subspan(header_size)
                                                         : both.first(size - header_size);
}

}  // namespace

std::optional<SourceFrame> find_jit_line(const JitDump& dump, u64 place) {
  const JitFunctionTable* table = function_table_at(dump, place);
  if (table == nullptr) return std::nullopt;
  try {
    return read_line_at({table->bytes, dump.order}, place - table->place,
                        dump.is_from_v8 ? kV8LineShift : 0);
  } catch (const Malformed&) {
    return std::nullopt;
  }
}

std::optional<UnwindRule> find_jit_unwind_rule(const JitDump& dump, u64 place) {
  const JitFunctionTable* table = function_table_at(dump, place);
  if (table == nullptr) return std::nullopt;
  try {
    // Addresses in the table are relative to its own, and JITs differ in where they take it to be.
    // Any will do, since the first entry is for the start of the function.
    const FrameTable frames({.bytes = std::string(as_text(eh_frame_in({table->bytes, dump.order}))),
                             .address = ElfAddress{2 * kLargestJitFunction},
                             .machine = dump.machine != EM_NONE ? dump.machine : kLikelyMachine,
                             .is_64_bit = dump.machine != EM_386 && dump.machine != EM_ARM,
                             .order = dump.order});
    if (frames.functions().empty()) return std::nullopt;
    return frames.rule_at(
        ElfAddress{raw(frames.functions().front().start) + (place - table->place)});
  } catch (const Malformed&) {
    return std::nullopt;
  }
}

}  // namespace reperf
