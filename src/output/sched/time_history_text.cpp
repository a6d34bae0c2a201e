#include "output/sched/time_history_text.h"

#include <atomic>
#include <deque>
#include <mutex>
#include "base/strings/formatted.h"
#include "output/sched/sched_text.h"

namespace reperf {
namespace {

constexpr size_t kTaskWidth = 30;

class HistoryRowFormatter {
 public:
  HistoryRowFormatter(const TimeHistoryOptions& options, const TimeHistoryStyle& style, size_t cpus)
      : style_(style),
        pads_for_wakeups_(options.wakeups),
        cpu_columns_(std::max<size_t>(cpus, 1) + 1) {}

  [[nodiscard]] std::string heading() const {
    std::array<std::string, 3> lines{"           time    cpu ", std::string(23, ' '),
                                     "--------------- ------ "};
    const auto add = [&](std::string_view first, std::string_view second, size_t width) {
      lines[0] += first;
      lines[1] += second;
      lines[2] += formatted(" {} ", std::string(width, '-'));
    };
    if (style_.cpu_visual) {
      std::string digits;
      for (size_t cpu = 0; cpu < cpu_columns_; ++cpu) digits += formatted("{:x}", cpu % 16);
      add(formatted(" {} ", digits), std::string(cpu_columns_ + 2, ' '), cpu_columns_);
    }
    add(formatted(" {:30} ", "task name"), formatted(" {:30} ", "[tid/pid]"), kTaskWidth);
    if (style_.priority) add(" prio     ", "          ", 8);
    for (const std::string_view title : {" wait time ", " sch delay ", "  run time "})
      add(title, "    (msec) ", 9);
    if (style_.before_migration) add(" pre-mig time ", "    (msec) ", 9);
    if (style_.state) add(" state ", "       ", 5);
    for (std::string& line : lines) line.back() = '\n';
    return join(lines, "");
  }

  void put(TextBuffer& out, std::span<const TimeHistoryRow> rows) const {
    for (const TimeHistoryRow& row : rows) {
      style_.json ? put_json(out, row) : put_text(out, row);
      out.put('\n');
    }
  }

 private:
  void put_text(TextBuffer& out, const TimeHistoryRow& row) const {
    const bool is_switch = row.kind == SchedEventKind::context_switch;
    put_seconds(out, row.time, 15);
    out.put(" [");
    out.decimal(raw(row.cpu), 4, '0');
    out.put("]  ");
    if (style_.cpu_visual) put_cpu_mark(out, row);
    out.left(is_switch && row.thread->is_idle() ? std::string_view("<idle>") : row.thread->label,
             kTaskWidth);
    out.put(' ');
    if (is_switch) return put_stay(out, row);
    out.repeat(' ', 34);
    out.put(row.kind == SchedEventKind::migration ? "migrated: " : "awakened: ");
    out.put(row.other->label);
    if (row.kind == SchedEventKind::migration)
      out.put(formatted(" cpu {} => {}", raw(row.from), raw(row.to)));
  }

  void put_cpu_mark(TextBuffer& out, const TimeHistoryRow& row) const {
    const bool moves = row.kind == SchedEventKind::migration;
    if (moves) out.put(' ');
    const size_t start = out.size();
    if (const auto column = static_cast<size_t>(raw(row.cpu));
        column < cpu_columns_ && (moves || row.kind == SchedEventKind::context_switch)) {
      out.repeat(' ', column);
      out.put(moves ? 'm' : row.thread->is_idle() ? 'i' : 's');
    }
    out.pad_from(start, cpu_columns_ + (moves ? 3 : 2));
  }

  void put_stay(TextBuffer& out, const TimeHistoryRow& row) const {
    if (style_.priority) {
      const size_t start = out.size();
      out.put(' ');
      row.priority ? out.decimal(*row.priority) : out.put('-');
      out.pad_from(start, 10);
    }
    for (const Measured time : {row.wait, row.delay, row.run}) {
      put_millis(out, time, 10);
      out.put(' ');
    }
    if (style_.before_migration) {
      put_millis(out, row.before_migration, 10);
      out.put(' ');
    }
    if (style_.state) {
      out.right({&row.state, 1}, 6);
      out.put(' ');
    }
    const size_t start = out.size();
    if (style_.next && row.other != nullptr) {
      out.put(" next: ");
      out.put_printable(comm_text(row.next_comm));
      out.put('[');
      out.decimal(raw(row.other->tid));
      out.put(']');
    }
    if (style_.next || pads_for_wakeups_) out.pad_from(start, kTaskWidth + (style_.next ? 1 : 2));
    if (row.chain == nullptr) return;
    std::string_view separator = "   ";
    for (std::string_view rest = *row.chain; !rest.empty();) {
      out.put(std::exchange(separator, " <- "));
      out.put(take_until(rest, '\n'));
    }
  }

  static void put_json(TextBuffer& out, const TimeHistoryRow& row) {
    JsonWriter json(out);
    const bool is_switch = row.kind == SchedEventKind::context_switch;
    const bool moves = row.kind == SchedEventKind::migration;
    json.object([&] {
      json.key("event").value(is_switch ? "switch" : moves ? "migration" : "wakeup");
      json.key("time_ns").value(raw(row.time));
      json.key("cpu").value(raw(row.cpu));
      write_thread_json(json, *row.thread);
      json.key(is_switch ? "next" : "target");
      row.other != nullptr ? json.object([&] { write_thread_json(json, *row.other); })
                           : json.null();
      if (is_switch) write_stay_json(json, row);
      if (!moves) return;
      json.key("from_cpu").value(raw(row.from));
      json.key("to_cpu").value(raw(row.to));
    });
  }

  static void write_stay_json(JsonWriter& json, const TimeHistoryRow& row) {
    const auto write_time = [&](std::string_view name, Measured time) {
      time.known() ? json.key(name).value(time.nanos()) : json.key(name).null();
    };
    write_time("wait_ns", row.wait);
    write_time("delay_ns", row.delay);
    write_time("pre_migration_ns", row.before_migration);
    write_time("run_ns", row.run);
    json.key("state").value(std::string_view(&row.state, 1));
    row.priority ? json.key("prio").value(*row.priority) : json.key("prio").null();
    if (row.chain == nullptr) return;
    json.key("callchain").array([&] {
      for (std::string_view rest = *row.chain; !rest.empty();) json.value(take_until(rest, '\n'));
    });
  }

  TimeHistoryStyle style_;
  bool pads_for_wakeups_;
  /// One more than there are CPUs, as in perf.
  size_t cpu_columns_;
};

/// Rows are known only in order, but formatting them is most of the work. So each batch waits here
/// for the next worker that is free, and its text is written when its turn has come.
class RowPipeline final : public TimeHistorySink {
 public:
  RowPipeline(const Sink& sink, const HistoryRowFormatter& formatter, std::string heading)
      : sink_(sink), formatter_(formatter), heading_(std::move(heading)) {}

  void add(std::vector<TimeHistoryRow>& rows) override {
    if (!heading_.empty()) sink_(std::exchange(heading_, {}));
    write_formatted();
    if (rows.empty()) return;
    if (spare_.empty()) spare_.push_back(std::make_unique<Batch>());
    Batch& batch = *unwritten_.emplace_back(std::move(spare_.back()));
    spare_.pop_back();
    batch.rows.swap(rows);
    const std::scoped_lock lock(mutex_);
    unformatted_.push_back(&batch);
  }

  void help() override {
    Batch* batch = nullptr;
    {
      const std::scoped_lock lock(mutex_);
      if (unformatted_.empty()) return;
      batch = unformatted_.front();
      unformatted_.pop_front();
    }
    formatter_.put(batch->text, batch->rows);
    batch->rows.clear();
    batch->is_formatted = true;
  }

  void finish() override {
    while (!unwritten_.empty()) {
      help();
      write_formatted();
    }
  }

 private:
  struct alignas(64) Batch {
    std::vector<TimeHistoryRow> rows;
    TextBuffer text;
    std::atomic<bool> is_formatted = false;
  };

  void write_formatted() {
    while (!unwritten_.empty() && unwritten_.front()->is_formatted.exchange(false)) {
      unwritten_.front()->text.flush_to(sink_);
      spare_.push_back(std::move(unwritten_.front()));
      unwritten_.pop_front();
    }
  }

  const Sink& sink_;
  const HistoryRowFormatter& formatter_;
  std::string heading_;
  std::deque<std::unique_ptr<Batch>> unwritten_;
  std::vector<std::unique_ptr<Batch>> spare_;
  /// Guards `unformatted_`, which is all that `help` shares with the rest.
  std::mutex mutex_;
  std::deque<Batch*> unformatted_;
};

}  // namespace

ScheduleQuality write_time_history(const Sink& sink, Session& session,
                                   const TimeHistoryOptions& options,
                                   const TimeHistoryStyle& style) {
  const HistoryRowFormatter formatter(options, style, recorded_cpus(session));
  RowPipeline rows(sink, formatter, options.lists_rows && !style.json ? formatter.heading() : "");
  const TimeHistorySummary summary = trace_time_history(session, options, rows);
  if (options.sums_up)
    sink(style.json ? time_summary_json(summary, options)
                    : time_summary_text(summary, options, style));
  return summary.quality;
}

}  // namespace reperf
