// Four million KVM events of 4 VMs with 4 vCPUs each, which move between 8 CPUs.
//   kvm_events FILE   writes them as a recording
//   kvm_events        replays them through rings into the live path, and prints events a second
#include <chrono>
#include <cstdio>
#include <random>
#include <tuple>

#include "analysis/spans/rules/kvm_rules.h"
#include "analysis/spans/span_engine.h"
#include "base/formatted.h"
#include "base/replacing_file.h"
#include "format/files/file_writer.h"
#include "format/files/round_source.h"
#include "kernel/opening/ring.h"

namespace reperf {
namespace {

constexpr u64 kEvents = 4'000'000;
constexpr u64 kEventsPerRound = 40'000;
constexpr size_t kCpus = 8;
constexpr i32 kVcpus = 16;
constexpr size_t kRingBytes = 4 * kMiB;

/// With the sizes that Linux 6.12 has.
std::string format_file(std::string_view name, int id, std::string_view fields,
                        std::string_view text) {
  return formatted(
      "name: {}\nID: {}\nformat:\n\tfield:unsigned short "
      "common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n{}\nprint fmt: {}\n",
      name, id, fields, text);
}

Recording describe() {
  const auto field = [](std::string_view name, int offset) {
    return formatted("\tfield:u32 {};\toffset:{};\tsize:4;\tsigned:0;\n", name, offset);
  };
  const TracingData tracing{
      .page_size = 4096,
      .header_page =
          "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n\tfield: local_t "
          "commit;\toffset:8;\tsize:8;\tsigned:1;\n",
      .formats = {
          {"kvm",
           {format_file("kvm_entry", 1, field("vcpu_id", 8), R"("")"),
            format_file(
                "kvm_exit", 2, field("exit_reason", 8) + field("isa", 24) + field("vcpu_id", 56),
                R"("%s", __print_symbolic(REC->exit_reason, {1, "EXTERNAL_INTERRUPT"}, {10, "CPUID"}, {12, "HLT"}))")}}}};
  Recording recording{
      .features = {.tracing_data = encode_tracing_data(tracing), .cpu_id = "GenuineIntel,6,85,7"}};
  recording.features.add(Feature::tracing_data);
  recording.features.add(Feature::cpu_id);
  for (u64 event = 0; event < 2; ++event) {
    EventAttr attr{.type = PERF_TYPE_TRACEPOINT,
                   .config = event + 1,
                   .period = 1,
                   .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                                  PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD |
                                  PERF_SAMPLE_RAW};
    attr.set(AttrFlag::sample_id_all);
    std::vector<EventId> ids(kCpus);
    for (u64 cpu = 0; cpu < kCpus; ++cpu) ids[cpu] = EventId{1 + event * kCpus + cpu};
    recording.events.add(RecordedEvent(attr, event == 0 ? "kvm:kvm_entry" : "kvm:kvm_exit", ids));
  }
  return recording;
}

/// What each CPU's ring gets in each round.
std::vector<std::array<ByteWriter, kCpus>> generate(const EventList& events) {
  constexpr auto kReasons = std::to_array<u32>({1, 1, 10, 12, 30, 31, 32, 32, 48, 49});
  std::vector<std::array<ByteWriter, kCpus>> rounds(kEvents / kEventsPerRound);
  // NOLINTNEXTLINE(cert-msc32-c,cert-msc51-cpp): every run must get the same events.
  std::mt19937_64 random(1);
  std::array<size_t, kVcpus> cpus{};
  std::array<bool, kVcpus> exits{};
  Sample sample;
  sample.mode = CpuMode::kernel;
  sample.period = 1;
  for (u64 count = 0; count < kEvents; ++count) {
    const auto vcpu = static_cast<i32>(random() % kVcpus);
    if (random() % 50 == 0) cpus[vcpu] = random() % kCpus;
    const bool exit = std::exchange(exits[vcpu], !exits[vcpu]);
    const RecordedEvent& event = events[EventIndex{exit ? 1U : 0U}];
    ByteWriter data;
    data.pad(exit ? 60 : 28);
    data.patch(exit ? 56 : 8, vcpu % 4);
    if (exit) data.patch(8, kReasons[random() % kReasons.size()]);
    if (exit) data.patch(24, 1);
    static_cast<Stamp&>(sample) = {Pid{100 + vcpu / 4},
                                   Tid{200 + vcpu},
                                   sample.time + (1 + random() % 400),
                                   event.ids[cpus[vcpu]],
                                   {},
                                   Cpu{static_cast<i32>(cpus[vcpu])}};
    sample.raw_data = data.bytes();
    event.layout.encode(rounds[count / kEventsPerRound][cpus[vcpu]], sample);
  }
  return rounds;
}

void write_recording(const std::string& path) {
  const Recording recording = describe();
  ReplacingFile file(path, kPrivateMode);
  FileWriter writer(file.fd(), path, recording.events, recording.features);
  for (const auto& round : generate(recording.events)) {
    for (const ByteWriter& records : round) writer.append(records.bytes());
    writer.commit();
  }
  writer.finish(recording.features, {});
  file.publish();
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
  const auto rounds = generate(recording.events);
  const SpanRules rules = kvm_rules(recording, KvmEvent::vmexit, KvmTiming::handling);
  std::array<ReplayRing, kCpus> rings;
  auto round = rounds.begin();
  recording.source = std::make_unique<RoundSource>([&](std::string& records) {
    if (round == rounds.end()) return RoundSource::Supply::end;
    for (size_t cpu = 0; cpu < kCpus; ++cpu) {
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
  reperf::write_recording(argv[1]);
  return 0;
} catch (const std::exception& error) {
  std::ignore = std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
