#include "capture/sampling/existing_state.h"

#include <sys/stat.h>
#include <unistd.h>
#include <atomic>
#include "base/files/file.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "base/threads/parallel.h"
#include "capture/names/mapped_file.h"
#include "kernel/machine/bpf_programs.h"
#include "kernel/machine/mounts.h"
#include "symbols/tables/kernel/kallsyms.h"
#include "symbols/tables/kernel/vmlinux.h"

namespace reperf {
namespace {

/// The threads of one unit of work, so that one process with thousands of them is shared out too.
constexpr size_t kThreadsPerBatch = 64;

/// Gives whole lines. False if time ran out before the last.
bool read_maps(Task thread, std::optional<std::chrono::milliseconds> timeout, std::string& maps) {
  const auto start = std::chrono::steady_clock::now();
  const UniqueFd fd =
      open_regular_file(formatted("/proc/{}/task/{}/maps", raw(thread.pid), raw(thread.tid)));
  std::array<char, 16 * kKiB> chunk{};
  for (ssize_t got = 0; fd && (got = ::read(fd.get(), chunk.data(), chunk.size())) > 0;) {
    if (timeout && !maps.empty() && std::chrono::steady_clock::now() - start > *timeout) {
      maps.resize(maps.rfind('\n') + 1);
      return false;
    }
    maps.append(chunk.data(), got);
  }
  return true;
}

/// False if they were cut short.
bool describe_mappings(ByteWriter& out, std::span<const Task> threads, const TaskDetails& details,
                       Bytes trailer) {
  const Pid pid = threads[0].pid;
  std::string maps;
  bool is_whole = true;
  // A main thread that has ended shows no mappings, though its process goes on.
  for (auto thread = threads.begin(); maps.empty() && thread != threads.end() && thread->pid == pid;
       ++thread) {
    is_whole = read_maps(*thread, details.maps_timeout, maps);
  }
  for (const std::string_view line : split(maps, "\n")) {
    auto mmap = parse_maps_line(line);
    if (!mmap || (!mmap->executable && !details.data_mappings)) continue;
    mmap->pid = pid;
    mmap->tid = main_thread(pid);
    if (details.build_ids && mmap->executable && mmap->file.known()) {
      if (const auto file = ElfFile::open(open_mapped_file(*mmap)))
        mmap->build_id = file->build_id();
    }
    encode_mmap(out, *mmap, trailer);
  }
  return is_whole;
}

void describe_namespaces(ByteWriter& out, Task thread, Bytes trailer) {
  constexpr auto kKinds = std::to_array({"net", "uts", "ipc", "pid", "user", "mnt", "cgroup"});
  encode_record(out, RecordType::namespaces, 0, [&] {
    out.write_all(thread.pid, thread.tid, u64{kKinds.size()});
    for (const char* kind : kKinds) {
      struct stat status {};
      ::stat(formatted("/proc/{}/ns/{}", raw(thread.tid), kind).c_str(), &status);
      out.write_all(u64{status.st_dev}, u64{status.st_ino});
    }
    out.append(trailer);
  });
}

/// A cgroup's id is the inode number of its directory.
void describe_cgroup_tree(ByteWriter& out, const std::string& root, const std::string& path,
                          Bytes trailer) {
  struct stat status {};
  if (::lstat((root + path).c_str(), &status) != 0 || !S_ISDIR(status.st_mode)) return;
  encode_cgroup(out, {status.st_ino, path.empty() ? std::string_view("/") : path}, trailer);
  for (const std::string& name : list_directory(root + path))
    describe_cgroup_tree(out, root, formatted("{}/{}", path, name), trailer);
}

void describe_kernel_symbol(ByteWriter& out, const KsymbolRecord& symbol, Bytes trailer) {
  encode_record(out, RecordType::ksymbol, 0, [&] {
    out.write_all(symbol.start, symbol.length, symbol.kind, u16{0});
    out.write_padded(symbol.name, sizeof(u64));
    out.append(trailer);
  });
}

void describe_thread(ByteWriter& out, Task thread, Pid parent, bool with_fork, Bytes trailer) {
  const auto name = read_comm(thread);
  if (!name) return;
  if (with_fork) {
    encode_task(out, RecordType::fork,
                {thread.pid, parent, thread.tid, main_thread(parent), Timestamp{}, true}, trailer);
  }
  encode_comm(out, {thread.pid, thread.tid, false, *name}, trailer);
}

}  // namespace

void describe_kernel(ByteWriter& out, const std::vector<KernelModule>& modules, bool with_bpf,
                     Bytes trailer) {
  const KernelAnchor anchor = running_kernel_anchor();
  const auto describe = [&](const std::string& name, Address start, u64 length, FileOffset offset) {
    encode_mmap(out,
                {.extended = false,
                 .mode = CpuMode::kernel,
                 .tid = Tid{0},
                 .start = start,
                 .length = length,
                 .offset = offset,
                 .path = name},
                trailer);
  };
  // The end of the kernel's code stands tens of milliseconds further on in kallsyms. Readers take
  // it from the symbols anyway, so the range simply runs to whatever comes next: at most, to the
  // marks of wall-clock samples, which it would otherwise hide.
  Address end = anchor.address == Address{} ? Address{} : address_of(Mark::unsampled_kernel);
  for (const KernelModule& module : modules) {
    if (module.start > anchor.address) end = std::min(end, module.start);
  }
  const std::vector<BpfFunction> bpf_functions =
      with_bpf ? loaded_bpf_functions() : std::vector<BpfFunction>();
  for (const BpfFunction& function : bpf_functions) {
    if (function.start > anchor.address) end = std::min(end, function.start);
  }
  describe("[kernel.kallsyms]" + anchor.name, anchor.address, end - anchor.address,
           FileOffset{raw(anchor.address)});

  // A module's size includes its data, which may lie elsewhere, so ranges must not run into each
  // other.
  std::vector<KernelModule> sorted = modules;
  std::sort(sorted.begin(), sorted.end(),
            [](const KernelModule& a, const KernelModule& b) { return a.start < b.start; });
  for (auto module = sorted.begin(); module != sorted.end(); ++module) {
    const u64 room =
        module + 1 != sorted.end() ? (module + 1)->start - module->start : module->size;
    if (module->start != Address{})
      describe(formatted("[{}]", module->name), module->start, std::min(module->size, room),
               FileOffset{0});
  }
  for (const BpfFunction& function : bpf_functions)
    describe_kernel_symbol(out,
                           {.start = function.start,
                            .length = function.length,
                            .kind = PERF_RECORD_KSYMBOL_TYPE_BPF,
                            .name = function.name},
                           trailer);
}

size_t describe_threads(ByteWriter& out, const std::vector<Task>& threads,
                        const TaskDetails& details, unsigned jobs, Bytes trailer) {
  std::vector<ByteWriter> batches((threads.size() + kThreadsPerBatch - 1) / kThreadsPerBatch);
  std::atomic<size_t> cut_short = 0;
  parallel_for(batches.size(), jobs, [&](size_t batch, unsigned) {
    for (size_t index = batch * kThreadsPerBatch;
         index < std::min(threads.size(), (batch + 1) * kThreadsPerBatch); ++index) {
      const Task thread = threads[index];
      const Task main{thread.pid, main_thread(thread.pid)};
      // The main thread comes first, wanted or not: its record starts the process afresh.
      if (index == 0 || threads[index - 1].pid != thread.pid) {
        const auto status = read_task_status(main.tid);
        describe_thread(batches[batch], main, status ? status->parent : Pid{0}, details.forks,
                        trailer);
        if (details.code_mappings &&
            !describe_mappings(batches[batch], std::span(threads).subspan(index), details, trailer))
          ++cut_short;
      }
      if (thread != main)
        describe_thread(batches[batch], thread, thread.pid, details.forks, trailer);
      if (details.namespaces) describe_namespaces(batches[batch], thread, trailer);
    }
  });
  for (const ByteWriter& batch : batches) out.append(batch.bytes());
  return cut_short;
}

void describe_held_command(ByteWriter& out, Pid pid, Bytes trailer) {
  encode_comm(out, {pid, main_thread(pid), false, "perf-exec"}, trailer);
}

void describe_cgroups(ByteWriter& out, Bytes trailer) {
  describe_cgroup_tree(out, CgroupTree().root(), "", trailer);
}

void describe_mark(ByteWriter& out, Mark mark, Bytes trailer) {
  describe_kernel_symbol(out,
                         {.start = address_of(mark),
                          .length = 1,
                          .kind = PERF_RECORD_KSYMBOL_TYPE_OOL,
                          .name = mark_name(mark)},
                         trailer);
}

void describe_guests(ByteWriter& out, Features& features, const GuestOptions& options,
                     Bytes trailer) {
  for (const GuestFiles& guest : find_guest_files(options)) {
    const auto describe = [&](const std::string& name, Address start, u64 length, u64 offset) {
      encode_mmap(out,
                  {.extended = false,
                   .mode = CpuMode::guest_kernel,
                   .pid = guest.pid,
                   .tid = Tid{0},
                   .start = start,
                   .length = length,
                   .offset = FileOffset{offset},
                   .path = name},
                  trailer);
    };
    if (guest.vmlinux) open_vmlinux(*guest.vmlinux);
    features.add_build_id(
        {CpuMode::guest_kernel, guest.pid, guest.build_id, guest_kernel_name(guest.pid)});
    for (const KernelModule& module : guest.modules)
      describe(formatted("[{}]", module.name), module.start, module.size, 0);
    if (!guest.kallsyms) continue;
    const auto landmarks = read_named_kallsyms(*guest.kallsyms).landmarks;
    const auto start =
        landmarks.contains("_text") ? landmarks.find("_text") : landmarks.find("_stext");
    if (start == landmarks.end()) continue;
    const Address end = landmarks.contains("_etext") ? landmarks.at("_etext") : Address{~u64{0}};
    describe(guest_kernel_name(guest.pid) + start->first, start->second, end - start->second,
             raw(start->second));
  }
}

}  // namespace reperf
