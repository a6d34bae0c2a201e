#include "fuzz/targets.h"

#include <fcntl.h>

#include "analysis/counts/recorded_counts.h"
#include "analysis/locks/lock_waits.h"
#include "analysis/profile/profiler.h"
#include "analysis/spans/rules/kvm_rules.h"
#include "capture/probes/function_search.h"
#include "capture/probes/usdt.h"
#include "format/metrics/cpu_pattern.h"
#include "format/tracepoints/tracepoint_text.h"
#include "kernel/events/event_parser.h"
#include "kernel/events/vendor/json_tree.h"
#include "kernel/events/vendor/vendor_file.h"
#include "kernel/machine/procfs.h"
#include "output/locks/lock_text.h"
#include "output/report/report_text.h"
#include "output/report/task_tree_text.h"
#include "output/sched/cpu_map.h"
#include "output/sched/delay_text.h"
#include "output/sched/time_history_text.h"
#include "output/script/script_text.h"
#include "output/syscalls/summary_text.h"
#include "output/syscalls/tracer.h"
#include "output/tables/span_text.h"
#include "output/text/dump_text.h"
#include "output/text/header_text.h"
#include "output/text/stat_text.h"
#include "symbols/tables/demangle.h"
#include "symbols/tables/dwarf_reader.h"
#include "symbols/tables/elf_symbols.h"
#include "symbols/tables/frame_table.h"
#include "symbols/tables/go_table.h"
#include "symbols/tables/jit_map.h"
#include "symbols/tables/jit_symbols.h"
#include "symbols/tables/jit_tables.h"
#include "symbols/tables/module_file.h"
#include "symbols/tables/supplement_link.h"
#include "symbols/tables/zip_directory.h"

namespace reperf {
namespace {

void discard(std::string_view /*text*/) {}

template <class Action>
void tolerating_refusal(Action action) {
  try {
    action();
  } catch (const Error& error) {
    discard(error.what());
  }
}

/// As much of the input as a pipe holds.
UniqueFd as_stream(Bytes input) {
  Pipe pipe = make_pipe();
  const auto room = static_cast<size_t>(::fcntl(pipe.write.get(), F_GETPIPE_SZ));
  if (write_all(pipe.write.get(), input.first(std::min(room, input.size()))) != 0) std::abort();
  return std::move(pipe.read);
}

void show_report(Session& session) {
  const HistogramOptions options{
      .keys = {{&kThreadKey, &kBinaryKey, &kSymbolKey}}, .children = true, .call_trees = true};
  const Profile profile = build_profile(session, profile_options_for(options));
  write_report(discard, profile, build_histograms(profile, options), options,
               {.show_samples = true});
  discard(describe_recording(session.recording()));
}

void show_details(Session& session, const char* keys, ChainOptions chains) {
  const HistogramOptions options{
      .keys = parse_sort_keys(keys, {}), .takes_means = true, .call_trees = chains.branch_history};
  ProfileOptions wanted = profile_options_for(options);
  wanted.chains = chains;
  const Profile profile = build_profile(session, wanted);
  write_report(discard, profile, build_histograms(profile, options), options, {});
}

void show_accesses(Session& session) {
  show_details(session, "mem,snoop,tlb,symbol_daddr,variable,weight,weight1", {});
}

void show_branches(Session& session) {
  show_details(session, "symbol_from,addr_to,srcline_to,cycles,branch_type", {});
}

void show_branch_history(Session& session) {
  show_details(session, "sym", {.branch_history = true});
}

void show_script(Session& session) {
  ScriptOptions options{.show_mmap_events = true,
                        .show_task_events = true,
                        .show_switch_events = true,
                        .show_lost_events = true,
                        .show_bpf_events = true,
                        .show_text_poke_events = true};
  for (const char* field :
       {"+addr,+addr_sym,+data_src", "+weight", "+brstacksym", "+uregs", "+iregs",
        "+data_page_size", "+misc,+dsoff,+machine_pid,+vcpu", "+cgroup", "+metric"}) {
    FieldSelection more = options.fields;
    more.apply(field);
    tolerating_refusal([&] {
      for (const RecordedEvent& event : session.recording().events)
        static_cast<void>(more.fields_for(event));
      options.fields = more;
    });
  }
  write_script(discard, session, options);
}

void show_dump(Session& session) {
  write_dump(discard, session);
  discard(describe_counts(session.counts(), session.recording().events));
}

void show_pairs(Session& session) {
  const Recording& recording = session.recording();
  const bool breakdown = has_kvm_breakdown(recording);
  const SpanRules rules = kvm_rules(recording, {.rows = breakdown ? KvmRows::device : KvmRows::keys,
                                                .breakdown = breakdown,
                                                .timeline = true});
  SpanEngine engine({.grouping = SpanGrouping::thread, .distributions = true, .timeline = true});
  engine.consume(session, rules);
  engine.take_timeline();
  discard(pair_text(engine.take(rules), {.percentiles = true, .histogram = true}));
}

void show_critical_path(Session& session) {
  build_profile(session, {.filter = {.critical_path = true}, .call_chains = true});
}

void show_tasks(Session& session) {
  discard(task_tree_text(build_task_tree(session), {.command_lines = true}));
}

void show_delays(Session& session) {
  const DelayReport report = sum_delays(session, {.distributions = true, .worst = 3});
  discard(delay_text(report, {.percentiles = true, .histogram = true}) + delay_json(report));
}

void show_time_history(Session& session) {
  write_time_history(discard, session,
                     {.sums_up = true, .wakeups = true, .migrations = true, .most_frames = 5},
                     {.cpu_visual = true, .next = true, .state = true});
}

void show_cpu_map(Session& session) { write_cpu_map(discard, session, {.compact = true}); }

void show_calls(Session& session) {
  const SyscallCatalog catalog(session.recording().features.arch);
  Tracer tracer(session, catalog, {.calls = CallSelection(catalog, {})},
                {.summary = SpanGrouping::thread, .sees_all_descriptors = true}, discard);
  tracer.consume();
  discard(call_summary_text(tracer.take_summary(), {.lists_errors = true}));
}

template <bool kOfUser>
void show_locks(Session& session) {
  const LockQuery query{
      .of_user = kOfUser, .wants_releasers = kOfUser, .grouping = LockGrouping::lock};
  LockWaits waits(session, query, nullptr);
  waits.consume();
  discard(lock_json(waits.finish(std::nullopt), query));
}

void show_counts(Session& session) {
  StatAggregator aggregator(Aggregation::thread, true);
  replay_counts(session, [&](const CountSnapshot& snapshot, const StatConfig&) {
    discard(format_stat(aggregator.next_table(snapshot), {}, ""));
  });
}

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

void exercise_recording(Bytes input) {
  // Reading the real list would take nearly all the time.
  const UniqueFd kallsyms =
      memory_file(std::string_view("ffffffff81000000 T _text\nffffffff82000000 T _etext\n"));
  bool streamed = input.size() % 2 == 0;
  for (const auto show :
       {show_report, show_script, show_dump, show_counts, show_pairs, show_critical_path,
        show_tasks, show_delays, show_time_history, show_cpu_map, show_calls, show_locks<false>,
        show_locks<true>, show_accesses, show_branches, show_branch_history}) {
    streamed = !streamed;
    tolerating_refusal([&] {
      // Under this root no name in the input leads to a file.
      const SessionOptions options{
          .symbols = {.directories = {"/proc/self/fdinfo", "/dev/null"},
                      .kallsyms = "/proc/self/fd/" + std::to_string(kallsyms.get())}};
      Session session(open_recording(streamed ? as_stream(input) : memory_file(input), "input"),
                      options);
      show(session);
      for (const std::string& warning : session.warnings()) discard(warning);
      if (const auto error = session.corruption()) discard(error->what());
    });
  }
}

void exercise_tracepoint(Bytes input) {
  const std::string_view text = until_nul(input);
  const Bytes data = input.subspan(std::min(text.size() + 1, input.size()));
  const TracepointCatalog catalog(data);
  const auto format = parse_tracepoint_format(text, catalog.long_size());
  if (!format) return;
  for (const ByteOrder order : {ByteOrder::little, ByteOrder::big}) {
    TextBuffer out;
    TracepointPrinter(catalog, *format, order).write(out, data, [](TextBuffer&, Address, bool) {
      return false;
    });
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
