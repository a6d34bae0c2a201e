// Writes a recording like that of `kvm stat record --breakdown` on an overcommitted host: 8 VMs
// with 4 vCPUs each share 8 CPUs with as many busy threads. Three exits in ten go to the monitor,
// halt or are preempted, and threads move between the CPUs.
//   kvm_schedule FILE MILLION_EVENTS
#include <cstdio>
#include <cstring>
#include <deque>
#include <random>
#include <tuple>

#include "base/strings/text.h"
#include "constructed_trace.h"

namespace reperf {
namespace {

constexpr i32 kVcpus = 32;
constexpr i32 kThreads = kVcpus + kTracedCpus;
constexpr u64 kEventsPerRound = 40'000;

enum class Traced : u8 { entry, exit, mmio, fpu, monitor_exit, context_switch, waking, migration };

/// With the layouts of Linux 6.12.
Recording describe_host() {
  return describe_trace(
      {{"kvm", "kvm_entry", {{"vcpu_id", 8}}},
       {"kvm",
        "kvm_exit",
        {{"exit_reason", 8}, {"guest_rip", 16, 8}, {"isa", 24}, {"vcpu_id", 56}},
        R"("%s", __print_symbolic(REC->exit_reason, {1, "EXTERNAL_INTERRUPT"}, {10, "CPUID"}, {12, "HLT"}, {32, "MSR_WRITE"}, {49, "EPT_MISCONFIG"}))"},
       {"kvm", "kvm_mmio", {{"type", 8}, {"gpa", 16, 8}}},
       {"kvm", "kvm_fpu", {{"load", 8}}},
       {"kvm", "kvm_userspace_exit", {{"reason", 8}, {"errno", 12}}},
       {"sched",
        "sched_switch",
        {{"prev_comm", 8, 16},
         {"prev_pid", 24},
         {"prev_state", 32, 8},
         {"next_comm", 40, 16},
         {"next_pid", 56}}},
       {"sched", "sched_waking", {{"comm", 8, 16}, {"pid", 24}}},
       {"sched", "sched_migrate_task", {{"comm", 8, 16}, {"pid", 24}, {"dest_cpu", 36}}}});
}

class BusyHost {
 public:
  explicit BusyHost(const EventList& events) : events_(events) {
    for (i32 thread = 0; thread < kThreads; ++thread)
      queues_[thread % kTracedCpus].push_back(thread);
  }

  /// Returns the number of events.
  u64 fill(TracedRound& round) {
    round_ = &round;
    for (written_ = 0; written_ < kEventsPerRound;) step(random_() % kTracedCpus);
    return written_;
  }

 private:
  static Tid tid_of(i32 thread) { return Tid{1000 + thread}; }
  static std::array<char, 16> comm_of(i32 thread) {
    std::array<char, 16> comm{};
    (thread < kVcpus ? formatted("CPU {}/KVM", thread % 4) : "hog").copy(comm.data(), comm.size());
    return comm;
  }

  /// `fields` are pairs of an offset and a value.
  template <class... Fields>
  void hit(Traced kind, size_t cpu, size_t size, const Fields&... fields) {
    std::string data(size, '\0');
    (std::memcpy(&data[fields.first], &fields.second, sizeof(fields.second)), ...);
    const i32 thread = queues_[cpu].front();
    time_ = time_ + (1 + random_() % 400);
    const Task task{thread < kVcpus ? Pid{100 + thread / 4} : Pid{1000 + thread}, tid_of(thread)};
    add_hit(*round_, events_[EventIndex{raw(kind)}], task, time_, cpu, data);
    ++written_;
  }

  void step(size_t cpu) {
    using std::pair;
    if (sleepers_.size() > random_() % 8) wake(cpu);
    const i32 thread = queues_[cpu].front();
    if (thread >= kVcpus) return yield(cpu, false);
    hit(Traced::entry, cpu, 28, pair(8, thread % 4));
    constexpr auto kReasons = std::to_array({49, 12, 1, 1, 10, 10, 32, 32, 32, 32});
    const u64 kind = random_() % kReasons.size();
    hit(Traced::exit, cpu, 68, pair(8, kReasons[kind]), pair(16, 0x401000 + 16 * (random_() % 64)),
        pair(24, 1), pair(56, thread % 4));
    if (kind == 0) {
      hit(Traced::mmio, cpu, 36, pair(8, 2), pair(16, 0xfeb00000 + 0x1000 * (random_() % 8)));
      hit(Traced::fpu, cpu, 12);
      hit(Traced::monitor_exit, cpu, 20, pair(8, 6));
      hit(Traced::fpu, cpu, 12, pair(8, 1));
    } else if (kind <= 2) {
      yield(cpu, kind == 1);
    }
  }

  void yield(size_t cpu, bool sleeps) {
    using std::pair;
    std::deque<i32>& queue = queues_[cpu];
    if (queue.size() < 2) return;
    hit(Traced::context_switch, cpu, 68, pair(8, comm_of(queue[0])), pair(24, tid_of(queue[0])),
        pair(32, static_cast<u64>(sleeps)), pair(40, comm_of(queue[1])),
        pair(56, tid_of(queue[1])));
    (sleeps ? sleepers_ : queue).push_back(i32{queue[0]});
    queue.pop_front();
  }

  void wake(size_t cpu) {
    using std::pair;
    const i32 thread = sleepers_.front();
    sleepers_.pop_front();
    hit(Traced::waking, cpu, 36, pair(8, comm_of(thread)), pair(24, tid_of(thread)));
    hit(Traced::migration, cpu, 44, pair(8, comm_of(thread)), pair(24, tid_of(thread)),
        pair(36, static_cast<i32>(cpu)));
    queues_[cpu].push_back(thread);
  }

  const EventList& events_;
  // NOLINTNEXTLINE(cert-msc32-c,cert-msc51-cpp): every run must get the same events.
  std::mt19937_64 random_{1};
  /// The first of each runs.
  std::array<std::deque<i32>, kTracedCpus> queues_;
  std::deque<i32> sleepers_;
  TracedRound* round_ = nullptr;
  Timestamp time_{};
  u64 written_ = 0;
};

}  // namespace
}  // namespace reperf

int main(int argc, char** argv) try {
  using namespace reperf;
  if (argc != 3) return 2;
  const u64 wanted = parse_integer<u64>(argv[2]).value_or(0) * 1'000'000;
  const Recording recording = describe_host();
  BusyHost host(recording.events);
  u64 written = 0;
  write_trace(argv[1], recording, [&](TracedRound& round) {
    if (written >= wanted) return false;
    written += host.fill(round);
    return true;
  });
  return 0;
} catch (const std::exception& error) {
  std::ignore = std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
