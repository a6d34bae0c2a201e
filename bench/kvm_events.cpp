// Four million KVM events of 4 VMs with 4 vCPUs each, which move between 8 CPUs.
//   kvm_events FILE [MILLIONS]   writes them as a recording, or as many as that
//   kvm_events                   replays them through rings into the live path, and prints events a
//   second
#include <chrono>
#include <cstdio>
#include <random>
#include <tuple>

#include "analysis/spans/rules/kvm_rules.h"
#include "analysis/spans/span_engine.h"
#include "constructed_trace.h"
#include "format/files/sources/round_source.h"
#include "kernel/opening/ring.h"

namespace reperf {
namespace {

constexpr u64 kEvents = 4'000'000;
constexpr u64 kEventsPerRound = 40'000;
constexpr i32 kVcpus = 16;
constexpr size_t kRingBytes = 4 * kMiB;

/// With the sizes that Linux 6.12 has.
Recording describe() {
  return describe_trace(
      {{"kvm", "kvm_entry", {{"vcpu_id", 8}}},
       {"kvm",
        "kvm_exit",
        {{"exit_reason", 8}, {"isa", 24}, {"vcpu_id", 56}},
        R"("%s", __print_symbolic(REC->exit_reason, {1, "EXTERNAL_INTERRUPT"}, {10, "CPUID"}, {12, "HLT"}))"}});
}

class Exits {
 public:
  explicit Exits(const EventList& events) : events_(events) {}

  TracedRound next_round() {
    constexpr auto kReasons = std::to_array<u32>({1, 1, 10, 12, 30, 31, 32, 32, 48, 49});
    TracedRound round;
    for (u64 count = 0; count < kEventsPerRound; ++count) {
      const auto vcpu = static_cast<i32>(random_() % kVcpus);
      if (random_() % 50 == 0) cpus_[vcpu] = random_() % kTracedCpus;
      const bool exit = std::exchange(exits_[vcpu], !exits_[vcpu]);
      ByteWriter data;
      data.pad(exit ? 60 : 28);
      data.patch(exit ? 56 : 8, vcpu % 4);
      if (exit) data.patch(8, kReasons[random_() % kReasons.size()]);
      if (exit) data.patch(24, 1);
      time_ = time_ + (1 + random_() % 400);
      add_hit(round, events_[EventIndex{exit ? 1U : 0U}], {Pid{100 + vcpu / 4}, Tid{200 + vcpu}},
              time_, cpus_[vcpu], data.bytes());
    }
    return round;
  }

 private:
  const EventList& events_;
  // NOLINTNEXTLINE(cert-msc32-c,cert-msc51-cpp): every run must get the same events.
  std::mt19937_64 random_{1};
  std::array<size_t, kVcpus> cpus_{};
  std::array<bool, kVcpus> exits_{};
  Timestamp time_{};
};

void write_recording(const std::string& path, u64 events) {
  const Recording recording = describe();
  Exits exits(recording.events);
  u64 rounds = events / kEventsPerRound;
  write_trace(path, recording, [&](TracedRound& round) {
    round = exits.next_round();
    return rounds-- > 0;
  });
}

struct ReplayRing {
  void write(Bytes records) {
    const size_t start = control.data_head % kRingBytes;
    const size_t before_wrap = std::min(records.size(), kRingBytes - start);
    std::copy_n(records.data(), before_wrap, &data[start]);
    std::copy_n(records.data() + before_wrap, records.size() - before_wrap, data.data());
    control.data_head += records.size();
  }

  perf_event_mmap_page control{};
  std::vector<char> data = std::vector<char>(kRingBytes);
  RingReader reader{&control, data};
};

/// The time includes filling the rings, which is the kernel's work.
int replay() {
  Recording recording = describe();
  Exits exits(recording.events);
  std::vector<TracedRound> rounds(kEvents / kEventsPerRound);
  for (TracedRound& each : rounds) each = exits.next_round();
  const SpanRules rules = kvm_rules(recording);
  std::array<ReplayRing, kTracedCpus> rings;
  auto round = rounds.begin();
  recording.source = std::make_unique<RoundSource>([&](std::string& records) {
    if (round == rounds.end()) return RoundSource::Supply::end;
    for (size_t cpu = 0; cpu < kTracedCpus; ++cpu) {
      rings[cpu].write((*round)[cpu].bytes());
      rings[cpu].reader.drain_into(records);
    }
    ++round;
    return RoundSource::Supply::round;
  });

  const auto start = std::chrono::steady_clock::now();
  Session session(std::move(recording), {.wants_symbols = false});
  SpanEngine pairer({.grouping = SpanGrouping::thread, .distributions = true});
  pairer.consume(session, rules);
  u64 pairs = 0;
  for (const SpanSection& section : pairer.take(rules).sections) pairs += section.sum().count();
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  std::printf("%.0f\n", kEvents / elapsed.count());
  return pairs + kVcpus >= kEvents / 2 ? 0 : 1;
}

}  // namespace
}  // namespace reperf

int main(int argc, char** argv) try {
  if (argc < 2) return reperf::replay();
  reperf::write_recording(argv[1], argc > 2 ? std::stoull(argv[2]) * 1'000'000 : reperf::kEvents);
  return 0;
} catch (const std::exception& error) {
  std::ignore = std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
