// Writes a recording like that of `record -a --call-graph fp` on a large server: 256 CPUs, and
// 20,000 threads in 2,000 processes that run the given binaries. Those without ".so" in their names
// are the programs. The same arguments give the same file until the machine is booted again.
//   server_recording FILE MEGABYTES BINARY...
#include <sys/mman.h>

#include <cstdio>
#include <tuple>

#include "base/files/replacing_file.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "base/threads/parallel.h"
#include "format/files/writers/file_writer.h"
#include "kernel/machine/running_kernel.h"
#include "server_code.h"

namespace reperf {
namespace {

constexpr u32 kServerCpus = 256;
constexpr u32 kServerProcesses = 2'000;
constexpr u32 kServerThreads = 20'000;
/// At each tick, every CPU takes a sample.
constexpr u64 kTickNanos = kNanosPerMilli;
constexpr u64 kTicksPerRound = 250;
constexpr u64 kTicksPerNewProcess = 50;
constexpr u64 kLongestTurnInTicks = 16;
constexpr u64 kStacksPerProgram = 16'000;
constexpr u64 kKernelStacks = 4'000;
constexpr Task kInit{Pid{1}, Tid{1}};

RecordedEvent clock_event() {
  EventAttr attr{.type = PERF_TYPE_SOFTWARE,
                 .config = PERF_COUNT_SW_CPU_CLOCK,
                 .period = kNanosPerSecond / kTickNanos,
                 .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                                PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN};
  for (const AttrFlag flag : {AttrFlag::freq, AttrFlag::sample_id_all, AttrFlag::mmap,
                              AttrFlag::mmap2, AttrFlag::comm, AttrFlag::comm_exec, AttrFlag::task})
    attr.set(flag);
  std::vector<EventId> ids(kServerCpus);
  for (u64 cpu = 0; cpu < kServerCpus; ++cpu) ids[cpu] = EventId{1 + cpu};
  return {attr, "cpu-clock", ids};
}

Features server_features(const std::vector<ServerBinary>& binaries, const ServerBinary& kernel) {
  const SystemNames names = system_names();
  Features features{.hostname = "server",
                    .os_release = names.release,
                    .arch = names.machine,
                    .cpus_available = kServerCpus,
                    .cpus_online = kServerCpus};
  for (const Feature feature : {Feature::hostname, Feature::os_release, Feature::arch,
                                Feature::cpu_count, Feature::event_description})
    features.add(feature);
  features.add_build_id({CpuMode::kernel, Pid::none, running_kernel_build_id(), kernel.path});
  for (const ServerBinary& binary : binaries)
    features.add_build_id({CpuMode::user, Pid::none, binary.build_id, binary.path});
  return features;
}

/// Gives each program the C library and some dozens of others. Every library is in some program,
/// and the earlier ones are in most.
std::vector<ServerProgram> link_programs(const std::vector<ServerBinary>& binaries, Dice& dice) {
  std::vector<ServerProgram> programs;
  std::vector<const ServerBinary*> libraries;
  for (const ServerBinary& binary : binaries) {
    const std::string_view name = base_name(binary.path);
    if (name.find(".so") == std::string_view::npos)
      programs.emplace_back(programs.size(), 5, 32).add(binary);
    else
      libraries.insert(name.starts_with("libc.so") ? libraries.begin() : libraries.end(), &binary);
  }
  if (programs.empty() || libraries.empty()) throw Error("it needs programs and libraries");
  for (size_t index = 0; index < programs.size(); ++index) {
    ServerProgram& program = programs[index];
    for (size_t own = index; own < libraries.size(); own += programs.size())
      program.add(*libraries[own]);
    program.add(*libraries.front());
    for (u64 left = 20 + dice.below(50); left > 0; --left)
      program.add(*libraries[dice.zipf(libraries.size())]);
  }
  std::erase_if(programs, [](const ServerProgram& program) { return !program.has_stacks(); });
  if (programs.empty()) throw Error("none of these binaries has a function that makes a frame");
  return programs;
}

class Server {
 public:
  Server(const RecordedEvent& event, const std::vector<ServerBinary>& binaries,
         const ServerBinary& kernel, const KernelAnchor& anchor)
      : layout_(event.layout),
        programs_(link_programs(binaries, dice_)),
        kernel_start_(anchor.address) {
    kernel_.add(kernel);
    const std::string kernel_name = kernel.path + anchor.name;
    encode_mmap(rings_[0],
                {.extended = false,
                 .mode = CpuMode::kernel,
                 .tid = Tid{0},
                 .start = kernel_start_,
                 .length = kernel.length,
                 .offset = kernel.offset,
                 .path = kernel_name},
                trailer(kInit, 0));
    encode_comm(rings_[0], {kInit.pid, kInit.tid, false, "init"}, trailer(kInit, 0));
    for (u32 thread = 0; thread < kServerThreads; ++thread) {
      const u64 process = thread < kServerProcesses ? thread : dice_.zipf(kServerProcesses);
      threads_[thread].process = &processes_[process];
      processes_[process].threads.push_back(thread);
    }
    for (size_t index = 0; index < kServerProcesses; ++index)
      start(processes_[index], programs_[index % programs_.size()], 0);
    rings_[0].append(marker_record(RecordType::finished_init));
    now_ = Timestamp{1000 * kNanosPerSecond};
  }

  /// As perf does: what each CPU's ring holds, and then PERF_RECORD_FINISHED_ROUND.
  void write_round(FileWriter& writer) {
    for (u64 tick = 0; tick < kTicksPerRound; ++tick) {
      const Timestamp tick_start = now_;
      if (tick % kTicksPerNewProcess == 0) replace_process();
      for (u32 cpu = 0; cpu < kServerCpus; ++cpu) {
        now_ = tick_start + (kTickNanos / 2 + dice_.below(kTickNanos / 2));
        take_sample(cpu);
      }
      now_ = tick_start + kTickNanos;
    }
    for (ByteWriter& ring : rings_) {
      writer.append(ring.bytes());
      ring.truncate(0);
    }
    writer.append(marker_record(RecordType::finished_round));
  }

 private:
  struct Process {
    const ServerProgram* program = nullptr;
    Address base{};
    /// The first is the main thread.
    std::vector<u32> threads;
  };
  struct Thread {
    Process* process = nullptr;
    Task task;
    bool is_running = false;
  };
  struct Turn {
    Thread* thread = nullptr;
    u64 ticks_left = 0;
  };

  /// Records of what was there before the recording have the time 0.
  [[nodiscard]] bool has_begun() const { return now_ != Timestamp{}; }

  std::string trailer(Task task, u32 cpu) {
    if (has_begun()) now_ = now_ + 100;
    ByteWriter out;
    layout_.encode_trailer(out, {task.pid, task.tid, now_, {}, {}, Cpu{static_cast<i32>(cpu)}});
    return out.bytes();
  }

  void write_task(RecordType type, Task task, Task parent, u32 cpu) {
    const std::string stamp = trailer(type == RecordType::fork ? parent : task, cpu);
    encode_task(rings_[cpu], type, {task.pid, parent.pid, task.tid, parent.tid, now_, !has_begun()},
                stamp);
  }

  void start(Process& process, const ServerProgram& program, u32 cpu) {
    process.program = &program;
    process.base = Address{0x7f00'0000'0000 + dice_.below(1 << 27) * 4096};
    const Task leader{Pid{next_tid_}, Tid{next_tid_}};
    const std::string name(base_name(program.modules().front().binary->path).substr(0, 15));
    write_task(RecordType::fork, leader, kInit, cpu);
    encode_comm(rings_[cpu], {leader.pid, leader.tid, has_begun(), name}, trailer(leader, cpu));
    for (const auto& [binary, position] : program.modules()) {
      encode_mmap(rings_[cpu],
                  {.pid = leader.pid,
                   .tid = leader.tid,
                   .start = process.base + position,
                   .length = binary->length,
                   .offset = binary->offset,
                   .file = binary->file,
                   .protection = PROT_READ | PROT_EXEC,
                   .flags = MAP_PRIVATE,
                   .path = binary->path},
                  trailer(leader, cpu));
    }
    for (const u32 thread : process.threads) {
      const Task task = threads_[thread].task = {leader.pid, Tid{next_tid_++}};
      if (task == leader) continue;
      write_task(RecordType::fork, task, leader, cpu);
      const std::string pool = formatted("{}-{}", name.substr(0, 12), thread % 4);
      encode_comm(rings_[cpu], {task.pid, task.tid, false, pool}, trailer(task, cpu));
    }
  }

  /// One of the smaller processes ends, and a new one takes over its share of the work.
  void replace_process() {
    Process& process = processes_[kServerProcesses / 2 + dice_.below(kServerProcesses / 2)];
    const auto cpu = static_cast<u32>(dice_.below(kServerCpus));
    for (size_t index = process.threads.size(); index-- > 0;)
      write_task(RecordType::exit, threads_[process.threads[index]].task, kInit, cpu);
    start(process, programs_[dice_.zipf(programs_.size())], cpu);
  }

  const Thread& running_thread(u32 cpu) {
    // A prime, which spreads the busiest threads over the processes.
    constexpr u64 kStride = 7919;
    Turn& turn = turns_[cpu];
    if (turn.ticks_left == 0) {
      if (turn.thread != nullptr) turn.thread->is_running = false;
      do {
        turn.thread = &threads_[dice_.zipf(kServerThreads) * kStride % kServerThreads];
      } while (turn.thread->is_running);
      turn.thread->is_running = true;
      turn.ticks_left = 1 + dice_.below(kLongestTurnInTicks);
    }
    --turn.ticks_left;
    return *turn.thread;
  }

  void take_sample(u32 cpu) {
    const Thread& thread = running_thread(cpu);
    const u64 stack = dice_.zipf(kStacksPerProgram);
    // One stack in five makes a system call, which takes one of two ways through the kernel.
    const bool in_kernel = stack % 5 == 2;
    chain_.clear();
    if (in_kernel) {
      chain_.push_back(PERF_CONTEXT_KERNEL);
      kernel_.append_stack(Dice(2 * stack + dice_.below(2)).zipf(kKernelStacks), kernel_start_,
                           dice_, chain_);
    }
    chain_.push_back(PERF_CONTEXT_USER);
    Dice call_site(stack);
    thread.process->program->append_stack(stack, thread.process->base,
                                          in_kernel ? call_site : dice_, chain_);
    sample_.pid = thread.task.pid;
    sample_.tid = thread.task.tid;
    sample_.time = now_;
    sample_.cpu = Cpu{static_cast<i32>(cpu)};
    sample_.mode = in_kernel ? CpuMode::kernel : CpuMode::user;
    sample_.ip = Address{chain_[1]};
    sample_.period = kTickNanos;
    sample_.callchain = {
        {reinterpret_cast<const char*>(chain_.data()), chain_.size() * sizeof(u64)},
        ByteOrder::native};
    layout_.encode(rings_[cpu], sample_);
  }

  const SampleLayout& layout_;
  Dice dice_{1};
  std::vector<ServerProgram> programs_;
  ServerProgram kernel_{~u64{0}, 3, 8};
  Address kernel_start_;
  std::vector<Process> processes_{kServerProcesses};
  std::vector<Thread> threads_{kServerThreads};
  std::vector<Turn> turns_{kServerCpus};
  std::vector<ByteWriter> rings_ = std::vector<ByteWriter>(kServerCpus);
  i32 next_tid_ = 1000;
  Timestamp now_{};
  std::vector<u64> chain_;
  Sample sample_;
};

void write_server_recording(const std::string& path, u64 size, std::span<char*> binary_paths) {
  std::vector<ServerBinary> binaries(binary_paths.size());
  parallel_for(binaries.size(), available_cpus(), [&](size_t index, unsigned) {
    binaries[index] = read_server_binary(binary_paths[index]);
  });
  std::erase_if(binaries, [](const ServerBinary& binary) { return binary.length == 0; });
  const KernelAnchor anchor = running_kernel_anchor();
  const ServerBinary kernel = read_server_kernel(anchor.address);
  EventList events;
  events.add(clock_event());
  Server server(events.front(), binaries, kernel, anchor);

  ReplacingFile file(path, kPrivateMode);
  FileWriter writer(file.fd(), path, events, {});
  while (writer.size() < size) server.write_round(writer);
  writer.finish(server_features(binaries, kernel), {});
  file.publish();
}

}  // namespace
}  // namespace reperf

int main(int argc, char** argv) try {
  using namespace reperf;
  if (argc < 4) return 2;
  const u64 megabytes = parse_integer<u64>(argv[2]).value_or(0);
  write_server_recording(argv[1], megabytes * 1'000'000, {argv + 3, argv + argc});
  return 0;
} catch (const std::exception& error) {
  std::ignore = std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
