#include "output/sched/cpu_map.h"

#include <algorithm>
#include "base/strings/formatted.h"
#include "output/sched/sched_text.h"

namespace reperf {
namespace {

class CpuMap final : public SchedObserver {
 public:
  CpuMap(const Sink& sink, const CpuMapOptions& options, size_t cpus)
      : sink_(sink), options_(options) {
    if (!options.compact && cpus > 0) add_column(Cpu{static_cast<i32>(cpus - 1)});
  }

  void on_departure(const SchedThread& thread, const SchedEvent& event,
                    const Departure& departure) override {
    if (departure.next == nullptr) on_gap(event.cpu);
    shown_task_left_ = departure.next != nullptr && is_shown(thread);
  }

  void on_arrival(const SchedThread& thread, Timestamp time, Cpu cpu, const Arrival& /*arrival*/,
                  std::span<const QueueMove> /*moves*/) override {
    const bool follows_shown = std::exchange(shown_task_left_, false);
    if (cpu == Cpu::any || !is_shown(cpu)) return;
    const bool is_new_cpu = add_column(cpu);
    for (Cell& cell : cells_) {
      // It has left that CPU unseen.
      if (cell.thread == &thread) cell = kUnknownCell;
    }
    cells_[raw(cpu)] = {&thread, is_shown(thread) ? short_name(thread) : ShortName{'-', ' '}};
    if (is_shown(thread) || follows_shown) put_line(thread, time, cpu, is_new_cpu);
    // It will leave unseen.
    if (!thread.recorded) on_gap(cpu);
  }

  void on_gap(Cpu cpu) override {
    if (cpu == Cpu::any) std::ranges::fill(cells_, kUnknownCell);
    if (static_cast<size_t>(raw(cpu)) < cells_.size()) cells_[raw(cpu)] = kUnknownCell;
  }

  void on_pause() override { out_.flush_to(sink_); }
  void on_end() override { out_.flush_to(sink_); }

 private:
  using ShortName = std::array<char, 2>;

  struct Cell {
    const SchedThread* thread;
    ShortName name;
  };

  static constexpr Cell kUnknownCell{nullptr, {'?', ' '}};
  static constexpr std::string_view kSecondLetters = "0123456789abcdefghijklmnopqrstuvwxyz";
  static constexpr size_t kFirstLetters = 26;
  static constexpr size_t kShortNames = kFirstLetters * kSecondLetters.size();
  static constexpr size_t kIdleNumber = kShortNames;
  static constexpr size_t kNoNumber = kShortNames + 1;
  static constexpr std::string_view kMarkedTask = "\x1b[34m";
  static constexpr std::string_view kMarkedCpu = "\x1b[41m";

  [[nodiscard]] bool is_shown(Cpu cpu) const {
    return options_.cpus.empty() || contains(options_.cpus, cpu);
  }

  [[nodiscard]] bool is_shown(const SchedThread& thread) const {
    const std::string& comm = thread.name->comm;
    return options_.names.empty() ||
           std::ranges::any_of(options_.names, [&](const std::string& name) {
             return options_.fuzzy ? comm.find(name) != std::string::npos : comm == name;
           });
  }

  [[nodiscard]] bool is_marked(const SchedThread* thread) const {
    return options_.colors && thread != nullptr &&
           std::ranges::count(options_.marked_tids, thread->name->tid) > 0;
  }

  /// Returns whether a compact map got wider.
  bool add_column(Cpu cpu) {
    while (cells_.size() <= static_cast<size_t>(raw(cpu))) {
      const Cpu added{static_cast<i32>(cells_.size())};
      cells_.push_back({nullptr, {' ', ' '}});
      if (!options_.compact && is_shown(added)) columns_.push_back(added);
    }
    if (!options_.compact || std::ranges::count(columns_, cpu) > 0) return false;
    columns_.push_back(cpu);
    return true;
  }

  size_t number_of(const SchedThread& thread) {
    if (thread.name->is_idle()) return kIdleNumber;
    if (thread.index >= numbers_.size()) numbers_.resize(thread.index + 1, kNoNumber);
    if (numbers_[thread.index] == kNoNumber)
      numbers_[thread.index] = threads_named_++ % kShortNames;
    return numbers_[thread.index];
  }

  ShortName short_name(const SchedThread& thread) {
    const size_t number = number_of(thread);
    if (number == kIdleNumber) return {'.', ' '};
    return {static_cast<char>('A' + number % kFirstLetters),
            kSecondLetters[number / kFirstLetters]};
  }

  void put_marked(std::string_view text, bool marked, std::string_view color) {
    if (marked) out_.put(color);
    out_.put(text);
    if (marked) out_.put("\x1b[m");
  }

  void put_line(const SchedThread& thread, Timestamp time, Cpu cpu, bool is_new_cpu) {
    out_.put("  ");
    for (const Cpu column : columns_) {
      const Cell& cell = cells_[raw(column)];
      put_marked(column == cpu ? "*" : " ",
                 options_.colors && contains(options_.marked_cpus, column), kMarkedCpu);
      put_marked({cell.name.data(), cell.name.size()}, is_marked(cell.thread), kMarkedTask);
      out_.put(' ');
    }
    out_.put("  ");
    put_seconds(out_, time, 12);
    out_.put(" secs ");
    if (is_shown(thread)) put_legend(thread);
    if (is_new_cpu) out_.put(formatted(" (CPU {})", raw(cpu)));
    out_.put('\n');
  }

  /// Says what a short name stands for, whenever that has changed.
  void put_legend(const SchedThread& thread) {
    const ThreadName& name = *thread.name;
    const ThreadName* before = std::exchange(legends_[number_of(thread)], &name);
    if (before == &name ||
        (before != nullptr && before->tid == name.tid && before->comm == name.comm))
      return;
    const ShortName letters = short_name(thread);
    put_marked(formatted("{}{} => {}:{}", letters[0], letters[1], name.comm, raw(name.tid)),
               is_marked(&thread), kMarkedTask);
  }

  const Sink& sink_;
  const CpuMapOptions& options_;
  TextBuffer out_;
  /// By CPU.
  std::vector<Cell> cells_;
  std::vector<Cpu> columns_;
  /// By thread index: the number of its short name.
  std::vector<size_t> numbers_;
  size_t threads_named_ = 0;
  /// By that number.
  std::array<const ThreadName*, kShortNames + 1> legends_{};
  bool shown_task_left_ = false;
};

}  // namespace

ScheduleQuality write_cpu_map(const Sink& sink, Session& session, const CpuMapOptions& options) {
  CpuMap map(sink, options, recorded_cpus(session));
  return replay_schedule(session, map);
}

}  // namespace reperf
