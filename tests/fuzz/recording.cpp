#include <fcntl.h>

#include "analysis/compare/block_cycles.h"
#include "analysis/counts/recorded_counts.h"
#include "analysis/locks/lock_waits.h"
#include "analysis/profile/profiler.h"
#include "analysis/spans/rules/kvm_rules.h"
#include "analysis/timeline/recorded_spans.h"
#include "analysis/timeline/sample_items.h"
#include "format/files/features/machine_layout.h"
#include "fuzz/refusal.h"
#include "fuzz/targets.h"
#include "output/export/perfetto.h"
#include "output/locks/lock_text.h"
#include "output/records/dump_text.h"
#include "output/records/header_text.h"
#include "output/report/report_text.h"
#include "output/report/task_tree_text.h"
#include "output/report/thread_totals_text.h"
#include "output/sched/cpu_map.h"
#include "output/sched/delay_text.h"
#include "output/sched/time_history_text.h"
#include "output/script/data_json.h"
#include "output/script/script_text.h"
#include "output/sharing/sharing_text.h"
#include "output/stat/stat_text.h"
#include "output/syscalls/summary_text.h"
#include "output/syscalls/tracer.h"
#include "output/tables/span_text.h"
#include "reading/editing/address_hiding.h"
#include "reading/editing/mapping_edits.h"
#include "reading/editing/sleep_weights.h"
#include "reading/samples/unwound_copy.h"

namespace reperf {
namespace {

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

void show_details(Session& session, const char* keys, const ChainOptions& chains) {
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
  discard(task_tree_text(build_task_tree(session, true), {.command_lines = true}));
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

void show_header(Session& session) {
  discard(describe_recording(session.recording(), true));
  recorded_cpu_sharing(session.recording());
}

void show_hierarchy(Session& session) {
  const HistogramOptions options{
      .keys = parse_sort_keys("{socket,comm_nodigit},trace,dso_size", {}),
      .takes_means = true,
      .hierarchy = true};
  const Profile profile = build_profile(session, profile_options_for(options));
  write_report(discard, profile, build_histograms(profile, options), options, {});
}

void show_parallelism(Session& session) { show_details(session, "parallelism,sym", {}); }

void show_namespaces(Session& session) { show_details(session, "cgroup_id", {}); }

void show_blocks(Session& session) { time_blocks(session, {}, {}); }

void show_thread_totals(Session& session) {
  discard(thread_totals_text(sum_thread_totals(session), ThreadTotalsLayout::normal, false));
}

void show_sharing(Session& session) {
  const SharingOptions options{.all_lines = true};
  const SharingReport report = find_shared_lines(session, options);
  write_sharing_text(discard, report, options, {});
  write_sharing_json(discard, report, options, {});
}

void show_data_json(Session& session) { write_data_json(discard, session, {.all_records = true}); }

void show_timeline(Session& session) {
  PerfettoTrace trace(discard);
  recorded_spans(session.recording());
  add_samples(trace, session, {}, {}, {});
}

using OpenSession = std::function<std::unique_ptr<Session>()>;

class DiscardingWriter final : public RecordingWriter {
 public:
  void append(Bytes /*records*/) override {}
  void commit() override {}
  void finish(const Features& /*features*/, std::span<const Attachment> /*attachments*/) override {}
  void salvage() noexcept override {}
  [[nodiscard]] u64 size() const override { return 0; }
};

/// As `inject` does, with each edit that the recording allows.
void copy_with_edits(const OpenSession& open) {
  RecordEdits edits;
  edits.push_back(drop_unused_mappings(*open()));
  edits.push_back(put_build_ids_in_mappings());
  tolerating_refusal([&] { edits.push_back(weigh_switches_by_sleep(*open())); });
  tolerating_refusal([&] { edits.push_back(hide_addresses(*open())); });
  const auto first = open();
  first->skim();
  EventList events;
  for (RecordedEvent event : without_stack_copies(first->recording().events)) {
    for (const auto& edit : edits) edit->edit_event(event);
    events.add({event.attr, event.name, event.ids});
  }
  DiscardingWriter writer;
  write_unwound_records(*open(), events, writer, edits);
}

}  // namespace

void exercise_recording(Bytes input) {
  // Reading the real list would take nearly all the time.
  const UniqueFd kallsyms =
      memory_file(std::string_view("ffffffff81000000 T _text\nffffffff82000000 T _etext\n"));
  // Under this root no name in the input leads to a file.
  SessionOptions options{.symbols = {.directories = {"/proc/self/fdinfo", "/dev/null"},
                                     .kallsyms = "/proc/self/fd/" + std::to_string(kallsyms.get())},
                         .maps_files = input.size() % 4 < 2,
                         .piece_size = 512};
  bool streamed = input.size() % 2 == 0;
  const OpenSession open = [&] {
    return std::make_unique<Session>(
        open_recording(streamed ? as_stream(input) : memory_file(input), "input"), options);
  };
  for (const auto show :
       {show_report,       show_script,        show_dump,        show_counts,
        show_pairs,        show_critical_path, show_tasks,       show_delays,
        show_time_history, show_cpu_map,       show_calls,       show_locks<false>,
        show_locks<true>,  show_accesses,      show_branches,    show_branch_history,
        show_header,       show_hierarchy,     show_parallelism, show_namespaces,
        show_blocks,       show_thread_totals, show_sharing,     show_data_json,
        show_timeline}) {
    streamed = !streamed;
    tolerating_refusal([&] {
      const auto session = open();
      show(*session);
      for (const std::string& warning : session->warnings()) discard(warning);
      if (const auto error = session->corruption()) discard(error->what());
    });
  }
  streamed = false;
  tolerating_refusal([&] { copy_with_edits(open); });
  options.stitches_calls = true;
  tolerating_refusal([&] { show_report(*open()); });
}

}  // namespace reperf
