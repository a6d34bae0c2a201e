#include "analysis/spans/span_engine.h"

#include <absl/container/node_hash_map.h>
#include <algorithm>
#include <map>
#include <set>
#include "base/cpu_list.h"
#include "base/index_table.h"
#include "base/text.h"

namespace reperf {
class SpanEngine::Engine {
 public:
  explicit Engine(SpanOptions options) : options_(std::move(options)) {}

  void consume(Session& session, const SpanRules& rules) {
    session_ = &session;
    rules_ = &rules;
    numbers_threads_ = options_.numbers_threads && !rules.has_vcpu_field();
    const MarkReader reader(session, rules, options_.filter, by_thread() || options_.on_slow);
    struct alignas(64) Marks : std::vector<SpanMark> {};
    std::vector<Marks> marks(session.jobs());
    session.visit_in_time_order(
        {.prepare = [] {},
         .visit = [&](std::span<const TimedRecord> records,
                      unsigned worker) { reader.read(records, marks[worker]); },
         .finish =
             [&](unsigned worker) {
               for (const SpanMark& mark : marks[worker]) apply(mark);
               if (counted_.size() >= kPairsPerSum) add_up();
             },
         .wants = reader.choice()});
    release_all_held();
  }

  SpanTable take(const SpanRules& rules) {
    release_all_held();
    add_up();
    SpanTable table{.title = rules.title, .lost_events = std::exchange(lost_, 0)};
    if (options_.grouping == SpanGrouping::none) table.sections.emplace_back();
    // A process that is renamed on the way stays one owner.
    std::map<Pid, std::string> names;
    for (Cell& cell : cells_) {
      SpanOwner owner = cell.owner;
      if (const auto name = names.try_emplace(owner.pid, owner.name); !name.second)
        owner.name = name.first->second;
      owner.vcpu = number_of(owner);
      if (options_.filter.vcpu && owner.vcpu != options_.filter.vcpu) continue;
      if (options_.grouping != SpanGrouping::thread)
        owner = {owner.pid, Vcpu::unknown, Tid::none, owner.name};
      if (options_.grouping == SpanGrouping::none) owner = {};
      SpanRow row{name_of(rules, cell.key), false, std::move(cell.durations)};
      row.halt = is_halt(rules, row.name);
      if (row.halt && options_.hides_halts) {
        table.hidden_halts.merge(row.durations);
      } else {
        table.sections.push_back({std::move(owner), {std::move(row)}});
      }
    }
    cells_.clear();
    cell_indexes_ = {};
    std::erase_if(unnumbered_, [&](const auto& process) {
      return std::none_of(process.second.begin(), process.second.end(),
                          [&](Tid tid) { return threads_.contains(tid); });
    });
    table.arrange(options_.order);
    return table;
  }

 private:
  /// Keys beyond this many share a row, so that memory is bounded whatever the field holds.
  static constexpr size_t kMostCells = 1 << 18;
  static constexpr size_t kPairsPerSum = 1 << 15;

  struct Thread {
    Pid pid = Pid::none;
    Tid tid = Tid::none;
    Vcpu vcpu = Vcpu::unknown;
    Cpu cpu = Cpu::any;
    /// A pair is open if this is the engine's own; a loss ends them all by moving on.
    u64 epoch = 0;
    Timestamp start{};
    SpanKey key;
  };

  struct Pair {
    Thread thread;
    Timestamp end;
  };

  struct Cell {
    /// The group's id and the key's namer.
    u64 kind;
    SpanKey key;
    SpanOwner owner;
    Durations durations;
  };

  [[nodiscard]] bool by_thread() const {
    return options_.grouping == SpanGrouping::thread || options_.filter.vcpu;
  }

  static std::string name_of(const SpanRules& rules, SpanKey key) {
    return key ? rules.namers[key.namer](key.value) : "(others)";
  }

  static bool is_halt(const SpanRules& rules, const std::string& name) {
    return std::find(rules.halts.begin(), rules.halts.end(), name) != rules.halts.end();
  }

  void apply(const SpanMark& mark) {
    if (mark.action >= SpanAction::loss) [[unlikely]] {
      mark.action == SpanAction::loss ? note_loss(mark) : forget(mark.tid);
      return;
    }
    if (held_count_ > 0) release_held(mark.cpu);
    Thread& thread = thread_of(mark);
    const bool open = thread.epoch == epoch_;
    const SpanKey key{mark.namer, mark.key};
    switch (mark.action) {
      case SpanAction::begin: break;
      case SpanAction::refine: thread.key = key; return;
      case SpanAction::end:
        if (!thread.key) thread.key = key;
        if (open && thread.key) close(thread, mark);
        thread.epoch = 0;
        return;
      case SpanAction::late_access:
        if (open && !thread.key) {
          thread.key = key;
          return;
        }
        [[fallthrough]];
      case SpanAction::access:
        if (open && thread.key) close(thread, mark);
        break;
      case SpanAction::answer:
        if (open && thread.key) close(thread, mark);
        thread.key = key;
        if (open) close(thread, mark);
        break;
      default: return;
    }
    thread.epoch = epoch_;
    thread.start = mark.time;
    thread.cpu = mark.cpu;
    thread.key = mark.action == SpanAction::answer ? SpanKey{} : key;
  }

  Thread*& recent(Tid tid) { return recent_[static_cast<u32>(raw(tid)) % recent_.size()]; }

  Thread& thread_of(const SpanMark& mark) {
    Thread*& thread = recent(mark.tid);
    if (thread == nullptr || thread->tid != mark.tid || thread->pid != mark.pid) [[unlikely]] {
      thread = &look_up(mark.pid, mark.tid);
    }
    if (mark.vcpu != Vcpu::unknown) thread->vcpu = mark.vcpu;
    return *thread;
  }

  [[gnu::noinline]] Thread& look_up(Pid pid, Tid tid) {
    const auto [entry, added] = threads_.try_emplace(tid);
    if (added || entry->second.pid != pid) {
      entry->second = {pid, tid};
      if (numbers_threads_) unnumbered_[pid].insert(tid);
    }
    return entry->second;
  }

  [[gnu::noinline]] void forget(Tid tid) {
    recent(tid) = nullptr;
    threads_.erase(tid);
  }

  /// A buffer reports a loss only with its next record. So a pair that moved to another CPU is
  /// held until the first one has spoken again: its own end may be among what was lost there.
  void close(const Thread& thread, const SpanMark& mark) {
    if (mark.time < thread.start) return;
    if (mark.cpu == thread.cpu || static_cast<u32>(raw(thread.cpu)) >= kMaxCpus) [[likely]] {
      count(thread, mark.time);
    } else {
      hold({thread, mark.time});
    }
  }

  [[gnu::noinline]] void hold(const Pair& pair) {
    const i32 cpu = raw(pair.thread.cpu);
    if (cpu >= std::ssize(held_)) held_.resize(cpu + 1);
    held_[cpu].push_back(pair);
    ++held_count_;
  }

  std::vector<Pair>* held_on(Cpu cpu) {
    return static_cast<u32>(raw(cpu)) < held_.size() ? &held_[raw(cpu)] : nullptr;
  }

  void release_held(Cpu cpu) {
    std::vector<Pair>* pairs = held_on(cpu);
    if (pairs == nullptr) return;
    for (const Pair& pair : *pairs) count(pair.thread, pair.end);
    held_count_ -= pairs->size();
    pairs->clear();
  }

  void release_all_held() {
    for (i32 cpu = 0; cpu < std::ssize(held_); ++cpu) release_held(Cpu{cpu});
  }

  [[gnu::noinline]] void note_loss(const SpanMark& mark) {
    ++epoch_;
    lost_ += mark.key;
    if (std::vector<Pair>* pairs = held_on(mark.cpu))
      held_count_ -= std::exchange(*pairs, {}).size();
  }

  void count(const Thread& thread, Timestamp end) {
    const u64 nanos = end - thread.start;
    counted_.emplace_back(cell_of(thread, thread.key, end), nanos);
    if (nanos > options_.slow_nanos) report_slow(thread, end);
  }

  [[gnu::noinline]] void report_slow(const Thread& thread, Timestamp end) {
    SlowPair slow{end, end - thread.start, owner_of(thread, end), name_of(*rules_, thread.key)};
    slow.owner.vcpu = number_of(slow.owner);
    if (!is_halt(*rules_, slow.name) &&
        (!options_.filter.vcpu || slow.owner.vcpu == options_.filter.vcpu))
      options_.on_slow(slow);
  }

  /// Many at once, since passing records push the distributions out of the cache.
  void add_up() {
    for (const auto& [cell, nanos] : counted_) {
      Durations& durations = cells_[cell].durations;
      options_.distributions ? durations.add_to_distribution(nanos) : durations.add(nanos);
    }
    counted_.clear();
  }

  u32 cell_of(const Thread& thread, SpanKey key, Timestamp time) {
    constexpr u64 kOddMixer = 0x9e3779b97f4a7c15;
    const i32 group = by_thread()                                  ? raw(thread.tid)
                      : options_.grouping == SpanGrouping::process ? raw(thread.pid)
                                                                   : 0;
    const u64 kind = u64{static_cast<u32>(group)} << 8 | key.namer;
    const u64 mixed = key.value * kOddMixer + kind;
    const auto hash = static_cast<u32>((mixed ^ mixed >> 32) * kOddMixer >> 32);
    const u32 index = cell_indexes_.find(hash, [&](u32 known) {
      return cells_[known].kind == kind && cells_[known].key.value == key.value;
    });
    if (index == IndexTable::kNone) [[unlikely]] {
      return add_cell(thread, key, time, kind, hash);
    }
    // An exit may not name the vCPU, while the entry after it does.
    cells_[index].owner.vcpu = thread.vcpu;
    return index;
  }

  [[gnu::noinline]] u32 add_cell(const Thread& thread, SpanKey key, Timestamp time, u64 kind,
                                 u32 hash) {
    if (key && cells_.size() >= kMostCells) return cell_of(thread, {}, time);
    cells_.push_back({kind, key, owner_of(thread, time)});
    return cell_indexes_.find_or_add(hash, static_cast<u32>(cells_.size() - 1),
                                     [](u32) { return false; });
  }

  SpanOwner owner_of(const Thread& thread, Timestamp time) const {
    SpanOwner owner{thread.pid, thread.vcpu, thread.tid};
    if (options_.grouping == SpanGrouping::none) return owner;
    if (options_.name_guest) owner.name = printable(options_.name_guest(thread.pid));
    for (const auto& [pid, name] : session_->recording().features.guest_names) {
      if (pid == thread.pid && owner.name.empty()) owner.name = printable(name);
    }
    const TaskHistory& history = session_->history();
    if (owner.name.empty())
      owner.name = history.name(
          history.view(thread.pid, main_thread(thread.pid), {time, kEndOfTime.position}).comm);
    return owner;
  }

  [[nodiscard]] Vcpu number_of(const SpanOwner& owner) const {
    const auto process = unnumbered_.find(owner.pid);
    if (owner.vcpu != Vcpu::unknown || process == unnumbered_.end()) return owner.vcpu;
    const std::set<Tid>& tids = process->second;
    return Vcpu{static_cast<i32>(std::distance(tids.begin(), tids.lower_bound(owner.tid)))};
  }

  SpanOptions options_;
  const Session* session_ = nullptr;
  const SpanRules* rules_ = nullptr;
  bool numbers_threads_ = false;
  u64 epoch_ = 1;
  u64 lost_ = 0;
  absl::node_hash_map<Tid, Thread> threads_;
  /// By the low bits of their ids.
  std::array<Thread*, 1024> recent_{};
  std::map<Pid, std::set<Tid>> unnumbered_;
  std::vector<std::vector<Pair>> held_;
  size_t held_count_ = 0;
  std::vector<Cell> cells_;
  /// Cells, and durations that are still to be added to them.
  std::vector<std::pair<u32, u64>> counted_;
  IndexTable cell_indexes_;
};

SpanEngine::SpanEngine(SpanOptions options)
    : engine_(std::make_unique<Engine>(std::move(options))) {}
SpanEngine::~SpanEngine() = default;

void SpanEngine::consume(Session& session, const SpanRules& rules) {
  engine_->consume(session, rules);
}

SpanTable SpanEngine::take(const SpanRules& rules) { return engine_->take(rules); }

}  // namespace reperf
