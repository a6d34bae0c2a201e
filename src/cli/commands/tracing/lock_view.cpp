#include "cli/commands/tracing/lock_view.h"

#include <algorithm>
#include "analysis/locks/lock_rules.h"
#include "base/clock_reading.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "cli/commands/tracing/lock_record.h"
#include "cli/shared/console/console.h"
#include "cli/shared/export/exporting.h"
#include "cli/shared/export/output_guard.h"
#include "cli/shared/running/run_outcome.h"
#include "live/live_loop.h"

namespace reperf {
namespace {

constexpr auto kLockMeasures =
    word_table<LockMeasure>("key", {{"acquired", LockMeasure::acquired},
                                    {"contended", LockMeasure::contended},
                                    {"avg_wait", LockMeasure::mean_wait},
                                    {"wait_total", LockMeasure::total_wait},
                                    {"wait_max", LockMeasure::max_wait},
                                    {"wait_min", LockMeasure::min_wait}});
constexpr u64 kMostLockFrames = 127;

void parse_lock_types(std::string_view list, std::vector<LockType>& types) {
  for (const std::string_view word : split(list, ", ")) {
    const size_t before = types.size();
    for (const LockType type : kLockTypes.values) {
      if (kLockTypes.find(word) == type || lock_family(type) == word ||
          (word == "mutex" && type == LockType::pi_mutex))
        types.push_back(type);
    }
    if (types.size() == before) throw unknown_word(kLockTypes.noun, word, kLockTypes.words);
  }
}

Option word_list_option(std::string_view names, std::string_view value_name, std::string_view help,
                        std::vector<std::string>& words) {
  return valued(names, value_name, help, [&words](std::string_view list) {
    for (const std::string_view word : split(list, ", ")) words.emplace_back(word);
  });
}

}  // namespace

LockView::LockView(bool is_report) {
  query_.wants_acquisitions = is_report;
  query_.grouping = is_report ? LockGrouping::lock : LockGrouping::caller;
  query_.order = is_report ? LockMeasure::acquired : LockMeasure::total_wait;
}

void LockView::set_grouping(LockGrouping grouping) {
  if (grouping_ && grouping_ != grouping)
    throw Error("a row can stand for only one thing",
                query_.wants_acquisitions ? "Use either -t or -c." : "Use either -t or -l.");
  grouping_ = query_.grouping = grouping;
}

OptionTable LockView::table_options() {
  OptionTable options{
      valued("k,key", "KEY",
             "Order by " +
                 list_alternatives(kLockMeasures.words, kLockMeasures.word_for(query_.order)),
             [this](std::string_view word) { query_.order = kLockMeasures.parse(word); }),
      valued("F,field", "KEYS", "The columns to show",
             [this](std::string_view list) {
               for (const std::string_view word : split(list, ", "))
                 style_.columns.push_back(kLockMeasures.parse(word));
             }),
      {"t,threads", Takes::nothing, "", "A row for each thread",
       [this](std::string_view) { set_grouping(LockGrouping::thread); }},
      number_option("E,entries", "N", "Only the first N rows", query_.most_rows),
      flag("q,quiet", "Print only the rows", style_.headings, false),
      flag("json", "Print JSON", json_),
      text_option("output", "FILE", "Write the table there", output_),
      number_option("max-stack", "N", "Use at most N frames of a stack (default: 8)",
                    query_.max_stack, 1, kMostLockFrames),
      number_option("stack-skip", "N",
                    "Look for a kernel lock's caller only after N frames (default: 0)",
                    query_.stack_skip, 0, kMostLockFrames)};
  if (query_.wants_acquisitions) {
    options.push_back({"c,combine-locks", Takes::nothing, "", "One row for all locks of one name",
                       [this](std::string_view) { set_grouping(LockGrouping::name); }});
  }
  return options;
}

OptionTable LockView::contention_options() {
  OptionTable stacks = stacks_.options();
  option_named(stacks, "g").help =
      "Also show the waiters' stacks as a tree, weighted by their time";
  // In perf, --output is the table's file, so the stacks keep only the letter.
  Option& file = option_named(stacks, "output");
  file.names = "o";
  file.help = "Write the waiters' stacks to FILE.folded, .html, .svg, .pb.gz, .json or .pftrace";
  return OptionTable{
             flag("user", "A program's own locks, from its futex calls, in place of the kernel's",
                  query_.of_user),
             {"l,lock-addr", Takes::nothing, "", "A row for each lock, as --user has anyway",
              [this](std::string_view) { set_grouping(LockGrouping::lock); }},
             valued("Y,type-filter", "TYPES",
                    "Only these types, such as spinlock, rwsem:W, mutex or condition",
                    [this](std::string_view list) { parse_lock_types(list, query_.filter.types); }),
             word_list_option("L,lock-filter", "LOCKS", "Only these locks, by symbol or address",
                              query_.filter.locks),
             word_list_option("S,callstack-filter", "NAMES",
                              "Only waits with one of these in a function's name",
                              query_.filter.functions),
             valued("x,field-separator", "TEXT",
                    "Separate the columns by this, with times in nanoseconds",
                    [this](std::string_view text) { style_.separator = parse_separator(text); }),
             flag("v,verbose", "Show each row's stack; with --user, all and not just the heaviest",
                  style_.verbose)} +
         table_options() + stacks;
}

void LockView::settle() {
  using enum LockMeasure;
  if (json_ && (style_.separator || stacks_.prints()))
    throw Error("--json goes with neither -x nor -g",
                "Leave those out; -o FILE writes the stacks.");
  if (query_.of_user && query_.stack_skip != 0)
    throw Error("--stack-skip is for the kernel's locks",
                "Leave it out: --user skips the C library's frames by itself.");
  if (query_.of_user && query_.grouping == LockGrouping::caller)
    query_.grouping = LockGrouping::lock;
  query_.wants_releasers =
      query_.of_user && query_.grouping == LockGrouping::lock && !style_.separator;
  std::vector<LockMeasure>& columns = style_.columns;
  if (columns.empty() && query_.wants_acquisitions)
    columns = {acquired, contended, mean_wait, total_wait, max_wait, min_wait};
  if (columns.empty()) columns = {contended, total_wait, max_wait, mean_wait};
  if (std::ranges::find(columns, query_.order) == columns.end()) columns.push_back(query_.order);
  profile_options_ = stacks_.settle();
  if (output_) check_output_writable(*output_, output_mode_);
}

void LockView::explain(const LockTable& table) const {
  if (table.losses.lost_events > 0 || table.losses.voided_spans > 0) {
    print_note(formatted(
        "The buffers overflowed and lost {}. Left out {} that this could have falsified; a larger "
        "-m helps.",
        counted(table.losses.lost_events, "event"), counted(table.losses.voided_spans, "wait")));
  }
  if (table.overflowed > 0)
    print_note(
        formatted("Left out {}, beyond a million different threads, locks and stacks. Watch for a "
                  "shorter time.",
                  counted(table.overflowed, "wait")));
  if (!style_.headings) return;
  if (table.unfinished > 0)
    print_note(formatted("Counted {} that had not ended, as far as the events go.",
                         counted(table.unfinished, "wait")));
  if (const double share = percent_of(table.without_callers, table.user_waits); share >= 5) {
    print_note(
        formatted("{:.0f}% of the waits have unknown callers; they are still counted and timed. "
                  "Stacks came faster than they could be copied. To copy all, run or record with "
                  "--call-graph dwarf and a large -m.",
                  share));
  }
  if (!table.rows.empty() || query_.most_rows == 0) return;
  const LockFilter& filter = query_.filter;
  if (!filter.types.empty() || !filter.locks.empty() || !filter.functions.empty())
    return print_note("No wait passed the filters.");
  print_note(query_.of_user ? "No thread began to sleep on a futex. Locks that only spin, and "
                              "waits that began before the run, do not show."
                            : "No thread waited for a kernel lock. For a program's own locks, use "
                              "'reperf lock contention --user'.");
}

void LockView::show(LockWaits& waits, const Session& session, std::optional<Timestamp> end) const {
  const LockTable table = waits.finish(end);
  const auto as_text = query_.wants_acquisitions ? lock_report_text
                       : query_.of_user          ? user_lock_text
                                                 : lock_contention_text;
  std::string text = json_ ? lock_json(table, query_) : as_text(table, query_, style_);
  if (stacks_.prints()) text += SpanStackOptions::text_of(waits.take_stacks());
  if (output_) {
    write_export(*output_, output_mode_, [&](const Sink& sink) { sink(text); });
  } else if (json_ || query_.of_user) {
    print(text);
  } else {
    print_result_to_stderr(text);
  }
  if (stacks_.wanted() && !stacks_.prints()) stacks_.write_file(waits.take_stacks(), session);
  explain(table);
}

int LockView::read(InputOptions& input) {
  if (input.dumps()) return input.dump(input.open());
  stacks_.read_from(input.path());
  if (output_) output_mode_ = guard_output(*output_, {input.path()});
  settle();
  const auto session = input.start(input.open(), true, false);
  LockWaits waits(*session, query_, profile_options_ ? &*profile_options_ : nullptr);
  waits.consume();
  input.end_progress();
  show(waits, *session, std::nullopt);
  input.note_losses_shown();
  return style_.headings || session->corruption() ? input.conclude(*session) : 0;
}

int LockView::watch(TargetOptions& targets, const Target& target, size_t pages) {
  if (output_) output_mode_ = guard_output(*output_, {});
  settle();
  targets.add_events(lock_tracepoints(targets.sources().tracefs, query_.of_user, false));
  CaptureOptions capture = targets.capture(target, {}, {.tracking = Tracking::mappings});
  SamplingOptions& sampling = capture.sampling;
  stacks_.add_to(capture);
  if (!stacks_.names_method())
    sampling.call_graph = query_.of_user ? CallGraph::automatic : CallGraph::frame_pointers;
  if (!query_.of_user && !stacks_.wanted()) sampling.max_stack = static_cast<u16>(query_.max_stack);
  for (EventSpec& event : capture.events) {
    const bool begins_wait = event.tracepoint == kContentionBegin ||
                             event.tracepoint == kLockContended || event.tracepoint == kFutexEnter;
    event.terms.call_graph = begins_wait || (event.tracepoint == kLockAcquire && stacks_.wanted())
                                 ? std::nullopt
                                 : std::optional(CallGraph::none);
  }
  if (query_.of_user) prepare_futex_capture(capture, query_.wants_releasers);
  if (!query_.of_user && !stacks_.wanted()) capture.target.sets_up_runtimes = false;
  set_ring_size(capture.sampler, pages, kLockRingSize);

  RunEnvironment environment(targets.schedule(), print_note);
  LiveLoop loop(capture, targets.sources(), environment);
  Session session(loop.open(), {});
  LockWaits waits(session, query_, profile_options_ ? &*profile_options_ : nullptr);
  loop.run(session, {.consume = [&] { waits.consume(); }});
  // With mappings, records are stamped by this clock. While --control has the events off, a wait
  // may end unseen, so then no wait counts as lasting until now.
  show(waits, session, targets.schedule().control ? Timestamp{} : time_on(CLOCK_MONOTONIC));
  for (const std::string& warning : session.warnings()) {
    if (style_.headings) print_note(warning);
  }
  return conclude_watch(loop.finish(), target);
}

}  // namespace reperf
