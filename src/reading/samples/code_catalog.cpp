#include "reading/samples/code_catalog.h"

#include "base/formatted.h"
#include "base/text.h"
#include "base/text_file.h"
#include "symbols/finding/symbol_loader.h"
#include "symbols/tables/disassembler.h"
#include "symbols/tables/vmlinux.h"
#include "unwind/instruction.h"

namespace reperf {
namespace {

/// The names of source files come from a binary, which is not trusted.
constexpr u64 kLargestListedSource = 16 * kMiB;
constexpr u64 kMostSourceBytes = 256 * kMiB;
constexpr size_t kLongestListedLine = 4096;

bool is_in_a_file(const Binary& binary) {
  return binary.identity().kind == BinaryKind::file || binary.identity().kind == BinaryKind::vdso;
}

/// Empty unless the user has named the image.
std::string named_image(const Binary& kernel) {
  return kernel.identity().guest != Pid::none ? kernel.symbols().image
                                              : kernel.loader().options().vmlinux.value_or("");
}

std::optional<ElfFile> open_code(const Binary& binary) {
  const SymbolLoader& loader = binary.loader();
  if (is_in_a_file(binary)) return loader.files().find_binary(binary.identity()).file;
  const BinaryKind kind = binary.identity().kind;
  if (kind == BinaryKind::kernel && !named_image(binary).empty())
    return open_vmlinux(named_image(binary));
  // The symbols must be the running kernel's, since their places are looked up in its memory.
  const bool is_running = (kind == BinaryKind::kernel || kind == BinaryKind::module) &&
                          binary.identity().guest == Pid::none && !loader.options().kallsyms &&
                          loader.origin().is_running_kernel() && binary.symbols().table;
  return is_running ? ElfFile::open(open_regular_file("/proc/kcore")) : std::nullopt;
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

/// Empty if it is missing, or larger than the limit or than `room`.
std::string read_source_text(const std::string& path, u64 room) {
  const UniqueFd fd = open_regular_file(path);
  if (!fd || std::cmp_greater(file_status(fd.get()).st_size, std::min(kLargestListedSource, room)))
    return {};
  try {
    return read_text(fd.get());
  } catch (const Malformed&) {
    return {};
  }
}

/// Empty if the text has no such line.
std::string number_source_line(std::string_view text, u32 number) {
  for (u32 skipped = 1; skipped < number && !text.empty(); ++skipped) take_until(text, '\n');
  if (text.empty()) return {};
  std::string_view line = take_until(text, '\n');
  if (line.ends_with('\r')) line.remove_suffix(1);
  return formatted("|{:<8} {}\n", number, printable_source(line.substr(0, kLongestListedLine)));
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
  const auto [file, added] = sources_.try_emplace(std::string(source.file));
  std::string& text = file->second.text;
  if (added) {
    text = read_source_text(binary.loader().options().directories.root + file->first,
                            kMostSourceBytes - std::min(kMostSourceBytes, source_bytes_));
    source_bytes_ += text.size();
    if (text.empty()) without_source_.insert(file->first);
  }
  const auto [line, is_new] = file->second.numbered_lines.try_emplace(source.line);
  if (is_new) line->second = number_source_line(text, source.line);
  return line->second.empty() ? nullptr : &line->second;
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

std::string kernel_image_name(const Binary& kernel) {
  const SymbolLoader& loader = kernel.loader();
  std::string path = named_image(kernel);
  if (const BuildId id = loader.origin().kernel_build_id();
      path.empty() && kernel.identity().guest == Pid::none && !id.empty()) {
    path = find_vmlinux(id, loader.origin().os_release(), loader.options().directories.root)
               .value_or("");
  }
  return path.empty() ? kernel.long_name() : printable(path);
}

}  // namespace reperf
