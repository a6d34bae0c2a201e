#include "reading/samples/code_catalog.h"

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "symbols/code/kernel_code.h"
#include "symbols/finding/symbol_loader.h"
#include "symbols/tables/disassembler.h"
#include "unwind/instruction.h"

namespace reperf {
namespace {

constexpr size_t kLongestListedLine = 4096;

bool is_in_a_file(const Binary& binary) {
  return binary.identity().kind == BinaryKind::file || binary.identity().kind == BinaryKind::vdso;
}

std::optional<ElfFile> open_code(const Binary& binary) {
  if (is_in_a_file(binary)) return binary.loader().files().find_binary(binary.identity()).file;
  const BinaryKind kind = binary.identity().kind;
  if (kind != BinaryKind::kernel && kind != BinaryKind::module) return std::nullopt;
  // Without symbols, it is not known where the code lies in memory.
  return open_kernel_image(binary, binary.symbols().table != nullptr);
}

/// As many bytes as the longest instruction has, or as the file has left.
std::string read_instruction_bytes(const ElfFile& file, const Frame& frame) {
  const auto offset = is_in_a_file(*frame.binary)
                          ? FileOffset{frame.offset}
                          : file.offset_of(ElfAddress{frame.offset + frame.binary->symbols().bias});
  if (!offset || raw(*offset) >= file.size()) return {};
  return file.read(raw(*offset), std::min<u64>(Instruction::kLongest, file.size() - raw(*offset)));
}

/// Its size is 0 if the bytes are no instruction that we know.
Instruction measure_instruction(Bytes code, unsigned machine) {
  if (code.empty()) return {};
  switch (machine) {
    case EM_X86_64: return decode_x86_64(code).value_or(Instruction{});
    case EM_386: return decode_i386(code).value_or(Instruction{});
    case EM_AARCH64: return decode_arm64(code).value_or(Instruction{.size = 4});
    case EM_S390: return {.size = std::array<u8, 4>{2, 4, 4, 6}[static_cast<u8>(code[0]) >> 6]};
    default: return {};
  }
}

/// As `printable`, but tabs stay.
std::string printable_source(std::string_view line) {
  std::string text;
  while (line.find('\t') != std::string_view::npos)
    text += printable(take_until(line, '\t')) + '\t';
  return text + printable(line);
}

std::string first_and_count(const std::set<std::string>& names) {
  return names.size() == 1 ? *names.begin()
                           : formatted("{} and {} more", *names.begin(), names.size() - 1);
}

}  // namespace

CodeCatalog::CodeCatalog(bool disassembles) : disassembles_(disassembles) {}
CodeCatalog::~CodeCatalog() = default;

const CodeInstruction* CodeCatalog::instruction_at(const Frame& frame) {
  if (frame.binary->identity().kind == BinaryKind::unknown) return nullptr;
  const std::scoped_lock lock(mutex_);
  if (const auto known = instructions_.find(key_of(frame)); known != instructions_.end())
    return &known->second;
  const auto [entry, added] = files_.try_emplace(frame.binary);
  if (auto opened = added ? open_code(*frame.binary) : std::nullopt; opened && opened->has_code())
    entry->second = std::make_unique<ElfFile>(std::move(*opened));
  if (!entry->second) {
    without_code_.insert(frame.binary->short_name());
    return nullptr;
  }
  const unsigned machine = entry->second->header().e_machine;
  CodeInstruction found;
  found.bytes = read_instruction_bytes(*entry->second, frame);
  const Instruction measured = measure_instruction(found.bytes, machine);
  if (measured.size == 0 || measured.size > found.bytes.size()) return nullptr;
  found.bytes.resize(measured.size);
  found.always_branches =
      measured.flow != Instruction::Flow::next && measured.flow != Instruction::Flow::branch;
  if (disassembles_) {
    const MachineInstruction shown =
        disassemble(found.bytes, ElfAddress{raw(frame.address)}, machine).front();
    found.text = trim(formatted("{} {}", shown.mnemonic, shown.operands));
    if (shown.target) found.target = Address{raw(*shown.target)};
  }
  return &instructions_.emplace(key_of(frame), std::move(found)).first->second;
}

const std::string* CodeCatalog::numbered_line(const Binary& binary, const SourceFrame& source) {
  if (source.file.empty() || source.line == 0) return nullptr;
  const std::scoped_lock lock(mutex_);
  if (!sources_) sources_.emplace(binary.loader().options().directories.root);
  if (!sources_->has(source.file)) without_source_.emplace(source.file);
  const auto text = sources_->line(source.file, source.line);
  if (!text) return nullptr;
  const auto [line, added] = numbered_lines_.try_emplace(text->data());
  if (added)
    line->second = formatted("|{:<8} {}\n", source.line,
                             printable_source(text->substr(0, kLongestListedLine)));
  return &line->second;
}

std::vector<std::string> CodeCatalog::warnings() const {
  const std::scoped_lock lock(mutex_);
  std::vector<std::string> warnings;
  if (!without_code_.empty()) {
    warnings.push_back(formatted(
        "The instructions of {} are not shown, since their code is not at hand. Put recorded "
        "binaries back or under --symfs, and name the kernel's image with --vmlinux.",
        first_and_count(without_code_)));
  }
  if (!without_source_.empty()) {
    warnings.push_back(
        formatted("The text of {} is not shown. Put source files back, or under --symfs.",
                  first_and_count(without_source_)));
  }
  return warnings;
}

}  // namespace reperf
