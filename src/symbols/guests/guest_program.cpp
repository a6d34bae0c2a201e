#include "symbols/guests/guest_program.h"

#include <cerrno>
#include <filesystem>

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "symbols/guests/guest_memory.h"
#include "symbols/tables/elf/elf_symbols.h"
#include "symbols/tables/elf/load_segments.h"

namespace reperf {
namespace {

/// What the loader added to the addresses in the file.
u64 find_load_bias(const GuestFile& file, const ElfFile& program, ElfAddress first_segment) {
  const std::string path = printable(file.path);
  const u64 first_page = raw(first_segment) / kGuestPageSize * kGuestPageSize;
  if (program.header().e_type == ET_EXEC) {
    if (!file.base || raw(*file.base) == first_page) return 0;
    throw Error(formatted("'{}' is always loaded at {:#x}", path, first_page),
                "Leave out the address.");
  }
  const std::string fix = formatted(
      "Write {}@ADDRESS, with the first address that the guest's /proc/PID/maps has for it.", path);
  if (!file.base)
    throw Error(formatted("'{}' is position-independent, so its place is unknown", path), fix);
  if (raw(*file.base) % kGuestPageSize != 0)
    throw Error(formatted("{:#x} is not the start of a page", raw(*file.base)), fix);
  return raw(*file.base) - first_page;
}

}  // namespace

GuestProgram read_guest_program(const GuestFile& file) {
  const std::string path = printable(file.path);
  const std::string fix = "Name a copy of the guest's program that has not been stripped.";
  UniqueFd fd = open_regular_file(file.path);
  if (!fd) throw system_error(formatted("cannot open '{}'", path), errno, fix);
  const auto elf = ElfFile::open(std::move(fd));
  std::vector<LoadSegment> code = elf ? load_segments(*elf) : std::vector<LoadSegment>();
  const ElfAddress first_segment = code.empty() ? ElfAddress{} : code.front().address;
  std::erase_if(code, [](const LoadSegment& segment) { return !segment.executable; });
  if (!elf || code.empty() || !elf->has_code())
    throw Error(formatted("'{}' is not an ELF program or library", path), fix);
  const LoadSegment& text = *std::ranges::max_element(code, {}, &LoadSegment::size);
  const Address start{raw(text.address) + find_load_bias(file, *elf, first_segment)};

  std::error_code ignored;
  GuestProgram program{std::filesystem::absolute(file.path, ignored),
                       elf->build_id(),
                       read_elf_symbols(*elf, nullptr),
                       start,
                       start + text.size,
                       text.offset,
                       file.vm.empty()};
  if (!program.symbols || program.symbols->size() == 0)
    throw Error(formatted("'{}' has no symbols", path), fix);
  return program;
}

void refuse_overlap(const GuestProgram& first, const GuestProgram& second) {
  if (first.end <= second.start || second.end <= first.start) return;
  throw Error(formatted("'{}' and '{}' lie at the same addresses", printable(first.path),
                        printable(second.path)),
              "A sample does not say which of a guest's processes ran. Name one of them, or give "
              "each its VM with --guestbinary=VM=FILE.");
}

ProgramFit measure_fit(const GuestProgram& program, std::span<const Address> addresses) {
  ProgramFit fit;
  for (const Address address : addresses) {
    if (address < program.start || address >= program.end) continue;
    ++fit.in_code;
    if (program.symbols->find(address - program.start + raw(program.offset)) != SymbolIndex::none)
      ++fit.in_functions;
  }
  return fit;
}

}  // namespace reperf
