#include "symbols/tables/jit/jit_tables.h"

#include <elf.h>
#include "base/strings/text.h"
#include "symbols/tables/frames/frame_table.h"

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

// V8, as in Node.js 20, may copy a file's name from memory that it has freed. The length is right,
// but the allocator's pointers, with NULs in them, have replaced the start.
constexpr size_t kV8DamagedBytes = 16;

/// The name ends at the NUL that the next entry's address follows, or else only padding.
std::string_view read_v8_file_name(ByteCursor& in, u64 start, u64 size) {
  const std::string_view rest = as_text(ByteCursor(in).take_rest());
  for (size_t end = rest.find('\0'); end < kV8DamagedBytes; end = rest.find('\0', end + 1)) {
    const std::string_view after = rest.substr(end + 1);
    if (after.size() < sizeof(u64) ? after.find_first_not_of('\0') == std::string_view::npos
                                   : load<u64>(after.data(), in.order()) - start <= size) {
      in.skip(end + 1);
      return rest.substr(0, end);
    }
  }
  in.skip(kV8DamagedBytes);
  return rest.substr(0, kV8DamagedBytes + in.read_c_string().size());
}

/// V8 calls a function "NAME FILE:LINE:COLUMN". Of an inlined one's file, only the end is known.
std::string_view mend_v8_file_name(std::string_view file, std::string_view function) {
  if (printable(file) == file) return file;
  for (int field = 0; field < 2; ++field) {
    const size_t colon = function.rfind(':');
    if (colon != std::string_view::npos && parse_integer<u32>(function.substr(colon + 1)))
      function = function.substr(0, colon);
  }
  if (file.size() <= kV8DamagedBytes) return function.substr(function.rfind(' ') + 1);
  const std::string_view intact = file.substr(kV8DamagedBytes);
  return function.size() >= file.size() && function.ends_with(intact)
             ? function.substr(function.size() - file.size())
             : intact;
}

std::optional<SourceFrame> read_line_at(const JitDump& dump, const JitFunctionTable& table,
                                        u64 offset) {
  ByteCursor in(table.bytes, dump.order);
  const u64 start = in.read<u64>() + (dump.is_from_v8 ? kV8LineShift : 0);
  std::optional<SourceFrame> found;
  u64 found_at = 0;
  std::string_view file;
  for (auto count = in.read<u64>(); count > 0; --count) {
    const u64 at = in.read<u64>() - start;
    const auto line = in.read<u32>();
    // The discriminator.
    in.skip(sizeof(u32));
    const std::string_view name =
        dump.is_from_v8 ? read_v8_file_name(in, start, table.size) : in.read_c_string();
    if (name != kSameFileName) file = name;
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
    auto line = read_line_at(dump, *table, place - table->place);
    const SymbolIndex function = dump.table->find(place);
    if (line && dump.is_from_v8 && function != SymbolIndex::none)
      line->file = mend_v8_file_name(line->file, dump.table->linkage_name(function));
    return line;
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
