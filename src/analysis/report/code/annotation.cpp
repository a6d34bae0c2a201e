#include "analysis/report/code/annotation.h"

#include <algorithm>
#include <map>
#include <set>
#include "analysis/report/code/function_code.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "symbols/code/source_files.h"
#include "symbols/finding/symbol_loader.h"
#include "symbols/tables/dwarf/source_map.h"

namespace reperf {
namespace {

/// The symbol that a module's loader would put into the instruction from `start` to `end`; or null.
const std::string* reference_between(const FunctionCode& code, ElfAddress start, ElfAddress end) {
  const auto found = code.references.lower_bound(start - code.address);
  return found != code.references.end() && found->first < end - code.address ? &found->second
                                                                             : nullptr;
}

void name_target(AnnotatedInstruction& line, const Binary& binary, const FunctionCode& code,
                 ElfAddress target) {
  const auto [symbol, distance] = find_jump_target(binary, code, target);
  if (symbol == SymbolIndex::none) return;
  const bool is_nameless = line.target && distance > 0;
  line.target_name = formatted("{}{}", is_nameless ? "" : FunctionEntry(binary, symbol).name(),
                               distance > 0 ? formatted("+{:#x}", distance) : "");
  if (!line.target) line.callee = {symbol, distance};
}

/// Trimmed and safe to print; empty if it cannot be had.
std::string listed_source_line(SourceFiles& files, std::string_view path, u32 number) {
  constexpr size_t kLongestLine = 200;
  std::string text(trim(files.line(path, number).value_or("")).substr(0, kLongestLine));
  std::ranges::replace(text, '\t', ' ');
  return printable(text);
}

/// The lines without code that lead up to one with code, such as a signature, a comment or an else.
std::vector<std::string> lines_before(const SourceFrame& frame, SourceFiles& files,
                                      std::set<std::pair<std::string_view, u32>>& taken) {
  constexpr size_t kMostLinesBefore = 5;
  std::vector<std::string> lines;
  for (u32 number = frame.line - 1; lines.size() < kMostLinesBefore; --number) {
    std::string text = listed_source_line(files, frame.file, number);
    if (text.empty() || text.ends_with('}') || text.starts_with('#') ||
        !taken.emplace(frame.file, number).second)
      break;
    lines.insert(lines.begin(), std::move(text));
  }
  return lines;
}

void add_sources(Annotation& annotation, const Binary& binary, FileOffset start,
                 std::optional<SourceFiles> files) {
  const auto frames_of = [&](const AnnotatedInstruction& instruction) {
    return binary.source_map()->frames_at(start + annotation.offset_of(instruction));
  };
  std::set<std::pair<std::string_view, u32>> taken;
  for (const AnnotatedInstruction& instruction : annotation.instructions) {
    for (const SourceFrame& frame : frames_of(instruction)) taken.emplace(frame.file, frame.line);
  }
  std::pair<std::string_view, u32> last;
  for (AnnotatedInstruction& instruction : annotation.instructions) {
    const auto frames = frames_of(instruction);
    if (frames.empty() || frames[0].line == 0) continue;
    const std::pair here(frames[0].file, frames[0].line);
    if (std::exchange(last, here) == here) continue;
    std::tie(instruction.file, instruction.line) = here;
    instruction.location = formatted("{}:{}", binary.shown_path(here.first), here.second);
    if (!files) continue;
    instruction.source = listed_source_line(*files, here.first, here.second);
    // Before inlined code there would be the heading of another function.
    if (frames.size() == 1 && !instruction.source.empty())
      instruction.source_before = lines_before(frames[0], *files, taken);
  }
}

}  // namespace

size_t Annotation::index_at(ElfAddress address) const {
  const auto after =
      std::upper_bound(instructions.begin() + 1, instructions.end(), address,
                       [](ElfAddress wanted, const auto& line) { return wanted < line.address; });
  return after - instructions.begin() - 1;
}

Annotation read_code(const Profile& profile, const Place& function, const CodeOptions& options) {
  const FunctionCode code = find_code(profile, function, options.sources);
  const Binary& binary = *profile.binary(function);
  const u64 size = std::min<u64>(profile.function(function).extent().size, kLargestAnnotated);
  Annotation annotation;
  annotation.function = profile.name(function);
  annotation.module = binary.short_name();
  annotation.path = binary.long_name();
  const auto bytes = code.file.read(raw(code.offset), size);
  for (MachineInstruction& instruction :
       disassemble(bytes, code.address, code.file.header().e_machine, options.syntax)) {
    AnnotatedInstruction& line = annotation.instructions.emplace_back();
    line.address = instruction.address;
    line.bytes.assign(&bytes[line.address - code.address], instruction.size);
    line.mnemonic = std::move(instruction.mnemonic);
    line.operands = std::move(instruction.operands);
    line.flow = instruction.flow;
    if (const std::string* reference =
            reference_between(code, line.address, line.address + instruction.size)) {
      // The target in the file is only a placeholder.
      if (instruction.target) line.operands.clear();
      line.target_name = *reference;
    } else if (instruction.target) {
      if (*instruction.target - code.address < size) line.target = instruction.target;
      name_target(line, binary, code, *instruction.target);
    }
  }
  if (annotation.instructions.empty())
    throw Error(formatted("the code of {} cannot be read", annotation.function),
                "Its binary may be damaged.");
  for (const AnnotatedInstruction& line : annotation.instructions) {
    if (line.target) annotation.instructions[annotation.index_at(*line.target)].is_target = true;
  }

  std::optional<SourceFiles> files;
  if (options.sources == CodeSources::all)
    files.emplace(options.source_prefix.value_or(binary.loader().options().directories.root),
                  options.stripped_folders);
  // A module's lines are placed from its start in memory.
  const FileOffset start = binary.identity().kind == BinaryKind::module
                               ? FileOffset{raw(code.address) - binary.symbols().bias}
                               : code.offset;
  if (binary.source_map() != nullptr) add_sources(annotation, binary, start, std::move(files));
  return annotation;
}

void weigh_code(Annotation& annotation, const Profile& profile, const EventSpan& events,
                std::span<const Hit> hits) {
  annotation.losses = profile.losses;
  annotation.events.clear();
  for (const ProfileEvent& event :
       std::span(profile.events).subspan(raw(events.first), events.count)) {
    AnnotatedEvent& column = annotation.events.emplace_back();
    column.name = event.name;
    column.in_recording = event.total;
    column.weights.resize(annotation.instructions.size());
  }
  for (const Hit& hit : hits) {
    const u32 member = raw(hit.origin.event) - raw(events.first);
    if (member >= events.count) continue;
    AnnotatedEvent& column = annotation.events[member];
    column.weights[annotation.index_at(annotation.instructions[0].address + hit.offset)] +=
        hit.weight;
    column.in_function += hit.weight;
  }
}

std::vector<SourceLineWeights> weights_by_line(const Annotation& annotation) {
  std::vector<SourceLineWeights> lines;
  std::map<std::pair<std::string_view, u32>, size_t> known;
  size_t current = 0;
  for (size_t index = 0; index < annotation.instructions.size(); ++index) {
    const AnnotatedInstruction& each = annotation.instructions[index];
    if (!each.location.empty()) {
      current = known.try_emplace({each.file, each.line}, lines.size()).first->second;
      if (current == lines.size())
        lines.push_back({&each, std::vector<Weight>(annotation.events.size())});
    }
    for (size_t event = 0; event < annotation.events.size() && !lines.empty(); ++event)
      lines[current].weights[event] += annotation.events[event].weights[index];
  }
  if (!annotation.events.empty())
    std::ranges::stable_sort(lines, std::greater(),
                             [](const SourceLineWeights& line) { return line.weights[0].period; });
  return lines;
}

std::vector<std::vector<Hit>> hits_by_row(const Profile& profile, const Histogram& histogram) {
  absl::flat_hash_map<std::pair<PlaceId, LabelSetId>, size_t> rows;
  for (const Row& row : histogram.rows) rows.try_emplace({row.group, row.labels}, rows.size());
  std::vector<std::vector<Hit>> hits(rows.size());
  const RowKeys& keys = *histogram.keys;
  for (const Hit& hit : profile.hits) {
    const auto row = rows.find(std::pair(keys[hit.origin.self], keys[hit.origin.labels]));
    if (row != rows.end()) hits[row->second].push_back(hit);
  }
  return hits;
}

std::vector<PlaceId> hottest_functions(const Profile& profile) {
  constexpr size_t kMostPerEvent = 10;
  constexpr size_t kMostInAll = 40;
  std::vector<PlaceId> functions;
  for (const Histogram& histogram :
       build_histograms(profile, {.keys = {{&kSymbolKey}}, .grouping = Grouping::none})) {
    for (const Row& row :
         std::span(histogram.rows).first(std::min(histogram.rows.size(), kMostPerEvent))) {
      const bool has_code = row.place.named() && !row.place.is_synthetic();
      if (has_code && functions.size() < kMostInAll &&
          std::ranges::find(functions, row.group) == functions.end())
        functions.push_back(row.group);
    }
  }
  return functions;
}

}  // namespace reperf
