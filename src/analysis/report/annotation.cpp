#include "analysis/report/annotation.h"

#include <algorithm>
#include <map>
#include "analysis/report/function_table.h"
#include "base/formatted.h"
#include "base/text.h"
#include "symbols/tables/disassembler.h"
#include "symbols/tables/vmlinux.h"

namespace reperf {
namespace {

constexpr u64 kLargestAnnotated = 1 * kMiB;
constexpr off_t kLargestSourceFile = 16 * kMiB;

struct FunctionCode {
  ElfFile file;
  ElfAddress address;
  FileOffset offset;
};

/// A kernel's symbols are placed by address, in the image that they came from.
std::optional<FunctionCode> find_kernel_code(const SymbolLoader& loader, const Binary& binary,
                                             const Symbol& symbol) {
  const SymbolOptions& options = loader.options();
  const auto& named =
      binary.identity().guest != Pid::none ? options.guests.vmlinux : options.vmlinux;
  std::optional<ElfFile> image;
  if (named && binary.identity().kind == BinaryKind::kernel) {
    image = open_vmlinux(*named);
  } else if (binary.identity().guest == Pid::none && !options.kallsyms &&
             loader.origin().is_running_kernel()) {
    image = ElfFile::open(open_regular_file("/proc/kcore"));
  }
  const auto offset = image ? image->offset_of(ElfAddress{symbol.start}) : std::nullopt;
  return image && offset
             ? std::optional(FunctionCode{std::move(*image), ElfAddress{symbol.start}, *offset})
             : std::nullopt;
}

FunctionCode find_code(const SymbolLoader& loader, const NamedProfile::Function& function) {
  const auto unavailable = [&](std::string fix) {
    return Error(formatted("the code of {} is not available", function.name), std::move(fix));
  };
  if (function.binary == nullptr || function.kind == CodeKind::jit)
    throw unavailable(
        "Only named functions of binaries have it; for an inlined one, choose its caller.");
  const Binary& binary = *function.binary;
  const Symbol& symbol = (*binary.symbols().table)[function.symbol];
  if (binary.identity().mode != CpuMode::user) {
    if (auto code = find_kernel_code(loader, binary, symbol)) return std::move(*code);
    throw unavailable(
        "Name the kernel's image with --vmlinux, or run as root where /proc/kcore exists.");
  }
  auto file = loader.files().find_binary(binary.identity()).file;
  const auto address = file ? file->address_of(FileOffset{symbol.start}) : std::nullopt;
  if (!file || !address) throw unavailable("Put the recorded binary back, or under --symfs.");
  return {std::move(*file), *address, FileOffset{symbol.start}};
}

std::string target_name(const NamedProfile::Function& function, const FunctionCode& code,
                        ElfAddress target) {
  const SymbolTable& table = *function.binary->symbols().table;
  const u64 place = function.binary->identity().mode == CpuMode::user
                        ? raw(code.file.offset_of(target).value_or(FileOffset{}))
                        : raw(target);
  const SymbolIndex symbol = table.find(place);
  if (symbol == SymbolIndex::none) return {};
  const u64 distance = place - table[symbol].start;
  return formatted(" <{}{}>", symbol == function.symbol && distance > 0 ? "" : table.name(symbol),
                   distance > 0 ? formatted("+{:#x}", distance) : "");
}

class SourceFiles {
 public:
  explicit SourceFiles(std::string root) : root_(std::move(root)) {}

  std::string line(std::string_view path, u32 number) {
    const auto [file, added] = files_.try_emplace(std::string(path));
    const UniqueFd fd = added ? open_regular_file(root_ + file->first) : UniqueFd();
    if (fd && file_status(fd.get()).st_size <= kLargestSourceFile) {
      std::string contents = read_whole(fd.get());
      std::replace(contents.begin(), contents.end(), '\t', ' ');
      for (std::string_view rest = contents; !rest.empty();)
        file->second.emplace_back(trim(take_until(rest, '\n')).substr(0, 200));
    }
    return number - 1 < file->second.size() ? printable(file->second[number - 1]) : "";
  }

 private:
  std::string root_;
  std::map<std::string, std::vector<std::string>> files_;
};

void add_sources(Annotation& annotation, const SourceMap& map, const FunctionCode& code,
                 SourceFiles files) {
  std::string last;
  for (AnnotatedInstruction& instruction : annotation.instructions) {
    const auto frames = map.frames_at(code.offset + (instruction.address - code.address));
    if (frames.empty() || frames[0].line == 0) continue;
    const std::string location = formatted("{}:{}", base_name(frames[0].file), frames[0].line);
    if (std::exchange(last, location) == location) continue;
    instruction.location = location;
    instruction.source = files.line(frames[0].file, frames[0].line);
  }
}

Annotation annotate_hits(const BinaryCatalog& binaries, const NamedProfile& profile, u32 event,
                         u32 function, std::span<const NamedProfile::Instruction> hits) {
  const NamedProfile::Function& named = profile.functions[function];
  const FunctionCode code = find_code(binaries.loader(), named);
  const u64 size =
      std::min<u64>((*named.binary->symbols().table)[named.symbol].size, kLargestAnnotated);
  Annotation annotation{named.name, profile.modules[named.module].name, profile.events[event].name};
  std::vector<AnnotatedInstruction>& lines = annotation.instructions;
  for (const MachineInstruction& instruction : disassemble(
           code.file.read(raw(code.offset), size), code.address, code.file.header().e_machine)) {
    std::string text(trim(formatted("{:<7} {}", instruction.mnemonic, instruction.operands)));
    if (instruction.target) text += target_name(named, code, *instruction.target);
    const bool stays = instruction.target && *instruction.target - code.address < size;
    lines.push_back(
        {instruction.address, std::move(text), stays ? instruction.target : std::nullopt});
  }
  if (lines.empty())
    throw Error(formatted("the code of {} cannot be read", named.name),
                "Its binary may be damaged.");

  const auto line_at = [&](ElfAddress address) -> AnnotatedInstruction& {
    return *(std::upper_bound(
                 lines.begin(), lines.end(), address,
                 [](ElfAddress wanted, const auto& line) { return wanted < line.address; }) -
             1);
  };
  for (const AnnotatedInstruction& line : lines) {
    if (line.target) line_at(*line.target).is_target = true;
  }
  for (const NamedProfile::Instruction& hit : hits) {
    if (hit.event != event || hit.function != function) continue;
    line_at(code.address + std::min<u64>(hit.offset, size)).weight += hit.weight;
    annotation.total += hit.weight;
  }
  if (const SourceMap* map = named.binary->source_map())
    add_sources(annotation, *map, code, SourceFiles(binaries.loader().options().directories.root));
  return annotation;
}

}  // namespace

Annotation annotate(const BinaryCatalog& binaries, const NamedProfile& profile, u32 event,
                    u32 function) {
  return annotate_hits(binaries, profile, event, function, profile.instructions);
}

std::vector<Annotation> annotate_hottest(const BinaryCatalog& binaries,
                                         const NamedProfile& profile) {
  constexpr size_t kMostFunctions = 10;
  constexpr size_t kMostInstructions = 12'000;
  const u32 event = profile.main_event();
  std::vector<FunctionRow> rows = function_rows(profile, {event}, false);
  rows.resize(std::min(rows.size(), kMostFunctions));
  std::vector<bool> wanted;
  wanted.reserve(profile.stacks.size());
  for (const NamedProfile::Stack& stack : profile.stacks) {
    wanted.push_back(stack.event == event && profile.functions[stack.self].binary != nullptr &&
                     std::any_of(rows.begin(), rows.end(), [&](const FunctionRow& row) {
                       return row.function == stack.self;
                     }));
  }
  std::map<u32, std::vector<NamedProfile::Instruction>> hits;
  for (const TimedStack& sample : profile.samples) {
    if (!wanted[sample.stack]) continue;
    const u32 function = profile.stacks[sample.stack].self;
    hits[function].push_back({event, function, sample.offset, {1, sample.period}});
  }

  std::vector<Annotation> annotations;
  size_t instructions = 0;
  for (const FunctionRow& row : rows) {
    try {
      Annotation annotation =
          annotate_hits(binaries, profile, event, row.function, hits[row.function]);
      if (instructions + annotation.instructions.size() > kMostInstructions) continue;
      instructions += annotation.instructions.size();
      annotations.push_back(std::move(annotation));
    } catch (const Error&) {
      continue;
    }
  }
  return annotations;
}

}  // namespace reperf
