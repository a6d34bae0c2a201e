#include "fuzz/targets.h"

#include "analysis/keys/keys.h"
#include "capture/probes/function_search.h"
#include "capture/probes/usdt.h"
#include "format/config_text.h"
#include "format/metrics/cpu_pattern.h"
#include "format/tracepoints/tracepoint_text.h"
#include "format/tracepoints/tracing_data.h"
#include "fuzz/refusal.h"
#include "kernel/events/event_parser.h"
#include "kernel/events/vendor/json_tree.h"
#include "kernel/events/vendor/vendor_file.h"
#include "kernel/machine/procfs.h"
#include "output/script/script_fields.h"
#include "reading/samples/sample_filter.h"
#include "symbols/tables/demangle.h"
#include "symbols/tables/dwarf/dwarf_reader.h"
#include "symbols/tables/dwarf/supplement_link.h"
#include "symbols/tables/elf/elf_symbols.h"
#include "symbols/tables/elf/zip_directory.h"
#include "symbols/tables/frames/frame_table.h"
#include "symbols/tables/frames/unwind_table.h"
#include "symbols/tables/go_table.h"
#include "symbols/tables/jit/jit_map.h"
#include "symbols/tables/jit/jit_symbols.h"
#include "symbols/tables/jit/jit_tables.h"
#include "symbols/tables/kernel/module_file.h"
#include "unwind/stack_state.h"

namespace reperf {
namespace {

void look_up_all(const SymbolTable& table) {
  for (u32 index = 0; index < table.size(); ++index) {
    const SymbolIndex found =
        table.find(table[SymbolIndex{index}].start + table[SymbolIndex{index}].size / 2);
    if (found != SymbolIndex::none) discard(table.name(found));
  }
}

void exercise_module(const ModuleFile& module) {
  look_up_all(*module.symbols());
  for (const auto& reference : module.references()) discard(reference.second);
  const auto sources = module.source_map();
  for (u64 place = 0; sources && place < kKiB && module.offset_of(place); place += 7) {
    for (const SourceFrame& frame : sources->frames_at(FileOffset{place})) discard(frame.file);
  }
}

void exercise_frames(FrameSection section) {
  constexpr size_t kMostFunctions = 256;
  const FrameTable table(std::move(section));
  const auto functions = table.functions();
  for (const FrameTable::Function& function :
       functions.first(std::min(functions.size(), kMostFunctions))) {
    for (const u32 distance : {0U, function.size / 2, function.size - 1})
      static_cast<void>(table.rule_at(function.start + distance));
  }
}

}  // namespace

void exercise_tracepoint(Bytes input) {
  const std::string_view text = until_nul(input);
  const Bytes data = input.subspan(std::min(text.size() + 1, input.size()));
  const TracepointCatalog catalog(data);
  const auto format = parse_tracepoint_format(text, catalog.long_size());
  if (!format) return;
  for (const ByteOrder order : {ByteOrder::little, ByteOrder::big}) {
    TextBuffer out;
    const TracepointPrinter printer(catalog, *format, order);
    const KernelNamer nameless = [](TextBuffer&, Address, bool) { return false; };
    printer.write(out, data, nameless);
    printer.write_raw_fields(out, data);
    for (const TraceField& field : format->fields) printer.write_field(out, field, data, nameless);
  }
}

void exercise_symbols(Bytes input) {
  if (const auto file = ElfFile::open(memory_file(input))) {
    discard(file->build_id().hex());
    if (const auto module = ModuleFile::open(memory_file(input))) exercise_module(*module);
    if (const auto go = GoTable::read(*file)) {
      for (const GoTable::Function& function : go->functions())
        discard(go->line_at(function.start + function.size / 2).value_or(GoTable::Line{}).file);
    }
    tolerating_refusal([&] { look_up_all(*read_elf_symbols(*file, nullptr)); });
    tolerating_refusal([&] {
      const ProbedBinary binary("/proc/self/fd/" + std::to_string(file->fd()));
      tolerating_refusal([&] { find_usdt_probes(binary, "*"); });
      find_probe_points(binary, "m*");
    });
    return;
  }
  discard(expand_file(input));
  discard(demangle(std::string(until_nul(input)).c_str()));
  const UniqueFd zip = memory_file(input);
  if (const auto directory = ZipDirectory::read(zip.get())) {
    for (const ZipMember& member : directory->mappable_members(zip.get())) discard(member.name);
  }
  look_up_all(*parse_kallsyms(as_text(input)).image);
  ByteCursor stored(input, ByteOrder::native);
  tolerating_refusal([&] { look_up_all(*KernelSymbols::decode(stored).image); });
}

void exercise_dwarf(Bytes input) {
  auto file = ElfFile::open(memory_file(input));
  auto again = ElfFile::open(memory_file(input));
  if (!file || !again) {
    // Anything else is taken for a bare section, which reaches the instructions far more often.
    exercise_frames({.bytes = std::string(as_text(input)),
                     .is_eh_frame = input.size() % 2 == 0,
                     .is_64_bit = input.size() % 3 != 0});
    return;
  }
  exercise_frames(read_eh_frame(*file));
  exercise_frames(read_debug_frame(*file));
  const UnwindTable rules(std::move(*file), {}, [] { return nullptr; });
  DwarfReader reader(DwarfSections(*again), {.find_split = [&](const SplitLink& link) {
                       // The input doubles as its own .dwo or .dwp.
                       auto split = std::make_shared<const SplitFile>(*again);
                       return split->holds(link.id) ? split : nullptr;
                     }});
  const SourceMap sources([&](FileOffset offset) {
    return reader.frames_at(again->address_of(offset).value_or(ElfAddress{}));
  });
  if (const auto link = supplement_link_of(*again))
    discard(is_supplement(*again, *link) ? link->path : "");
  // The input doubles as registers and stack.
  Sample sample;
  sample.user_regs = {PERF_SAMPLE_REGS_ABI_64, ~u64{0}, Words(input, ByteOrder::native)};
  sample.user_stack = input;
  sample.user_stack_used = input.size();
  for (u64 offset = 0; offset < std::min<u64>(input.size(), 16 * kKiB); offset += 29) {
    for (const SourceFrame& frame : sources.frames_at(FileOffset{offset})) discard(frame.function);
    const UnwindRule* rule = rules.find(FileOffset{offset});
    if (rule != nullptr)
      StackState(*machine_registers("x86_64", PERF_SAMPLE_REGS_ABI_64), sample, ByteOrder::native,
                 nullptr)
          .step(*rule);
  }
}

void exercise_jit(Bytes input) {
  look_up_all(*parse_jit_map(as_text(input)).table);
  tolerating_refusal([&] { look_up_all(*read_jitdump(memory_file(input).get()).table); });
  tolerating_refusal([&] {
    const JitDump lines = read_jitdump(memory_file(input).get(), JitTables::lines);
    const JitDump rules = read_jitdump(memory_file(input).get(), JitTables::unwinding);
    for (const JitPlacement& placed : lines.placements) {
      discard(find_jit_line(lines, placed.place + placed.size / 2).value_or(SourceFrame{}).file);
      find_jit_unwind_rule(rules, placed.place + placed.size / 2);
    }
  });
}

namespace {

void exercise_config(std::string_view text) {
  const std::vector<ConfigEntry> entries =
      parse_config(with_setting(std::string(text), "report.children", "a #b")).entries;
  for (const ConfigEntry& entry : entries) discard(entry.value);
  tolerating_refusal([&] { discard(with_setting("", canonical_setting_name(text), text)); });
}

void exercise_formula(const Formula& formula) {
  const std::vector<EventReading> readings(formula.events().size(), {3});
  discard(std::to_string(formula.evaluate(readings)));
}

}  // namespace

void exercise_syntax(Bytes input) {
  const std::string_view text = as_text(input);
  const EventSources sources{PmuCatalog(), Tracefs("/dev/null")};
  const Features features{.first_sample = Timestamp{1}, .last_sample = Timestamp{kNanosPerSecond}};
  tolerating_refusal([&] { parse_events(text, sources); });
  tolerating_refusal([&] { parse_cpu_list(text); });
  tolerating_refusal([&] { parse_time_ranges(text, features); });
  tolerating_refusal([&] { FieldSelection().apply(text); });
  tolerating_refusal([&] { parse_fields(text, parse_sort_keys(text, {}), nullptr); });
  exercise_config(text);
  parse_maps_line(text);
  matches_cpu_id(text, "GenuineIntel-6-8F-8");
  tolerating_refusal([&] { exercise_formula(Formula::parse(text)); });
  tolerating_refusal([&] { parse_metric_definition(text); });
  tolerating_refusal([&] {
    MetricCatalog catalog;
    for (Metric& metric : decode_vendor_file(parse_json(text), "").metrics)
      catalog.add(std::move(metric));
    const FormulaScope scope{.literal = [](std::string_view) { return 2; }};
    for (const Metric& metric : catalog.all()) {
      for (const std::string* formula : {&metric.formula, &metric.threshold})
        tolerating_refusal([&] { exercise_formula(catalog.parse(metric, *formula, "", scope)); });
    }
  });
}

}  // namespace reperf
