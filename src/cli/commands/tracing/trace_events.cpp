#include "cli/commands/tracing/trace_events.h"

#include <sys/stat.h>
#include "analysis/syscalls/descriptors.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "base/threads/parallel.h"
#include "kernel/events/event_parser.h"
#include "kernel/machine/process_search.h"
#include "kernel/machine/procfs.h"

namespace reperf {
namespace {

/// Each event takes a descriptor for every thread on every CPU. Paths get no more than this many.
constexpr size_t kMostPathDescriptors = 16'384;

/// Whether no thread can use a traced thread's descriptors unseen.
bool sees_whole_processes(const CaptureOptions& capture, const TraceEventRequest& request) {
  const Target& target = capture.target;
  const auto is_thread = [](Pid id) {
    const auto status = read_task_status(main_thread(id));
    return !status || status->pid != id;
  };
  return target.tids.empty() && !target.cpus && target.inherit.value_or(true) &&
         !request.may_pause && !capture.sampling.per_thread && !capture.sampling.overwrite &&
         std::ranges::none_of(request.hidden, is_thread);
}

bool has_user_data(const Tracefs& tracefs, std::string_view call) {
  return tracefs.read(formatted("events/syscalls/sys_enter_{}/format", call)).find("__data_loc") !=
         std::string::npos;
}

/// The kernel's tracepoints that hold the paths of these calls.
std::vector<std::string> path_tracepoints(const CallSelection& calls, const SyscallCatalog& catalog,
                                          const Tracefs& tracefs) {
  std::vector<std::string> names;
  for (const Syscall& call : catalog.calls()) {
    if (call.abi != catalog.abis().native || !calls.has(call) || !call.takes(ValueKind::path))
      continue;
    // Tracepoints have the names of the kernel's functions.
    std::string name(call.name == "umount2" ? "umount" : call.name);
    if (is_one_of(name, "stat lstat")) name.insert(0, "new");
    if (!has_user_data(tracefs, name)) continue;
    // The opens matter most, should there be no room for all.
    names.insert(call.role == SyscallRole::open ? names.begin() : names.end(),
                 formatted("{}{}", kPathTracepoint, name));
  }
  return names;
}

size_t affordable_path_events(const Target& target) {
  const size_t threads =
      target.names_tasks() ? std::max<size_t>(1, current_threads(target).size()) : 1;
  return kMostPathDescriptors / (threads * available_cpus());
}

bool can_follow_descriptors(const CaptureOptions& capture, const TraceEventRequest& request,
                            const SyscallCatalog& catalog, const Tracefs& tracefs) {
  const auto shows_descriptor = [&](const Syscall& call) {
    return request.calls->has(call) &&
           (call.takes(ValueKind::descriptor) || call.takes(ValueKind::directory));
  };
  const auto misses_calls = [](const EventSpec& event) {
    return !event.cgroup.empty() ||
           (event.tracepoint.starts_with("raw_syscalls:") && !event.filter.empty());
  };
  return request.wants_paths && sees_whole_processes(capture, request) &&
         std::ranges::none_of(capture.events, misses_calls) &&
         std::ranges::any_of(catalog.calls(), shows_descriptor) && has_user_data(tracefs, "openat");
}

void narrow_to_calls(EventSpecs& events, const CallSelection& calls) {
  for (EventSpec& event : events) {
    if (event.tracepoint == kSyscallEntry || event.tracepoint == kSyscallExit)
      narrow_filter(event, calls.kernel_filter());
    // A call is shown with the stack at its entry, which exec and exit have too.
    if (event.tracepoint == kSyscallExit) event.terms.call_graph = CallGraph::none;
  }
}

/// Being first, a path comes just before its entry, so no other line can get between the two.
void put_tracepoints_first(EventSpecs& events, const std::vector<std::string>& names,
                           const EventSources& sources) {
  EventSpecs added;
  for (const std::string& name : names) {
    if (std::ranges::find(events, name, &EventSpec::tracepoint) != events.end()) continue;
    EventSpec& event = added.emplace_back(parse_events(name, sources).at(0));
    event.terms.call_graph = CallGraph::none;
    event.cgroup = events.back().cgroup;
  }
  events.insert(events.begin(), added.begin(), added.end());
}

void leave_out_threads(EventSpecs& events, const std::vector<Pid>& ids) {
  std::vector<std::string> terms;
  terms.reserve(ids.size());
  for (const Pid id : ids) terms.push_back(formatted("common_pid!={}", raw(id)));
  for (EventSpec& event : events) narrow_filter(event, join(terms, "&&"));
}

}  // namespace

std::string syscall_tracepoints(const Tracefs& tracefs) {
  if (tracefs.find("raw_syscalls", "sys_e*").size() < 2)
    throw Error("this kernel has no tracepoints for system calls (raw_syscalls)",
                "Boot one that was built with CONFIG_FTRACE_SYSCALLS, or use strace.");
  return formatted("{},{}", kSyscallEntry, kSyscallExit);
}

bool add_trace_events(CaptureOptions& capture, const TraceEventRequest& request,
                      const SyscallCatalog& catalog, const EventSources& sources) {
  const bool follows = request.calls != nullptr &&
                       can_follow_descriptors(capture, request, catalog, sources.tracefs);
  if (request.calls != nullptr) {
    CallSelection calls = *request.calls;
    for (const Syscall& call : catalog.calls()) {
      if (follows && changes_descriptors(call)) calls.add(call);
    }
    narrow_to_calls(capture.events, calls);
    std::vector<std::string> names;
    if (request.wants_paths) {
      names = path_tracepoints(calls, catalog, sources.tracefs);
      names.resize(std::min(names.size(), affordable_path_events(capture.target)));
      names.emplace_back(kExecTracepoint);
    }
    if (follows) names.emplace_back(kNewTaskTracepoint);
    put_tracepoints_first(capture.events, names, sources);
  }
  // Filters see the kernel's own ids.
  if (is_in_first_pid_namespace()) leave_out_threads(capture.events, request.hidden);
  return follows;
}

}  // namespace reperf
