#include "cli/shared/running/target_options.h"

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "base/threads/parallel.h"
#include "capture/guests/guest_kernel_maker.h"
#include "cli/shared/console/console.h"
#include "cli/shared/vm_options.h"
#include "kernel/events/event_parser.h"
#include "kernel/kvm/vm_search.h"
#include "kernel/machine/permissions.h"
#include "kernel/machine/procfs.h"

namespace reperf {
namespace {

constexpr unsigned kMaxOpeners = 1024;
/// More workers than this only wait for each other's locks in the kernel.
constexpr unsigned kMaxDefaultOpeners = 16;

std::string describe_processes(const std::vector<Pid>& pids) {
  std::vector<std::string> names;
  names.reserve(pids.size());
  for (const Pid pid : pids)
    names.push_back(formatted("{} ({})", raw(pid),
                              printable(read_comm({pid, main_thread(pid)}).value_or("ended"))));
  return formatted("The target is {}.", join(names, ", "));
}

std::vector<Pid> find_chosen_vms(const VmChoice& choice) {
  if (!choice.has_names()) return choice.plain_pids();
  std::vector<VmIdentity> vms = running_vms();
  for (VmIdentity& vm : vms) {
    if (vm.name.empty()) vm.name = read_comm({vm.pid, main_thread(vm.pid)}).value_or("");
  }
  return choice.resolve(
      vms, Permissions::current().privileged ? "running" : "running that this user may see");
}

void parse_delay(std::string_view text, Schedule& schedule) {
  const auto parse = [](std::string_view word) {
    return Milliseconds(parse_whole_number(word, 0, std::numeric_limits<i32>::max()));
  };
  if (text.starts_with('-') || text.find('-') == std::string_view::npos) {
    schedule.delay = text == "-1" ? Milliseconds(-1) : parse(text);
    return;
  }
  std::vector<Milliseconds> times;
  for (std::string_view range : split(text, ",")) {
    times.push_back(parse(take_until(range, '-')));
    times.push_back(parse(range));
  }
  if (std::ranges::adjacent_find(times, std::greater_equal()) != times.end())
    throw Error(formatted("the times in '{}' do not rise", printable(text)),
                "Write ranges of milliseconds as in 10-20,30-40.");
  schedule.delay = times.front();
  schedule.timeout = times.back() - times.front();
  schedule.toggles.assign(times.begin() + 1, times.end() - 1);
}

}  // namespace

OptionTable TargetOptions::event_options() {
  const auto only = [this](bool user) {
    return [this, user](std::string_view) {
      if (only_user_ == !user)
        throw Error("--all-user and --all-kernel exclude each other",
                    "Leave out both to see both.");
      only_user_ = user;
    };
  };
  return {
      valued("e,event", "EVENTS", "The events; 'reperf list' shows them",
             [this](std::string_view list) { add_events(list); }),
      valued("pfm-events", "EVENTS", "The same, since -e takes libpfm4's names too",
             [this](std::string_view list) { add_events(list); }),
      valued("filter", "EXPRESSION", "A condition on the fields of the preceding tracepoints",
             [this](std::string_view filter) { add_filter(filter); }),
      {"all-user", Takes::nothing, "", "Only user code, as if every event had :u", only(true)},
      {"all-kernel", Takes::nothing, "", "Only the kernel, as if every event had :k", only(false)},
  };
}

OptionTable TargetOptions::process_options() {
  if (!takes_vms_)
    return {ids_option("p,pid", "PIDS", "All threads of these processes", target_.pids)};
  return {pids_or_vms_option("p,pid", "These processes, or the VMs of these names", vms_),
          vm_option("These running VMs, by name or pid", vms_)};
}

OptionTable TargetOptions::target_options() {
  const auto set_cgroups = [this](std::string_view list) {
    if (events_with_cgroups_ == events_.size()) {
      cgroups_for_all_ = list;
      return;
    }
    EventSpecs latest(events_.begin() + static_cast<std::ptrdiff_t>(events_with_cgroups_),
                      events_.end());
    assign_cgroups(latest, list);
    for (EventSpec& event : latest) events_[events_with_cgroups_++] = std::move(event);
  };
  return process_options() +
         OptionTable{
             valued("name", "PATTERN",
                    "The processes whose name or command line matches this regular expression",
                    [this](std::string_view pattern) {
                      if (pattern.empty())
                        throw Error("the pattern is empty",
                                    "Give a part of a name or command line.");
                      name_patterns_.emplace_back(pattern);
                    }),
             {"tree", Takes::ids_if_any, "PIDS",
              "Also the running descendants of these processes, or of those of -p and --name",
              [this](std::string_view ids) {
                target_.with_descendants = true;
                if (ids.empty()) return;
                for (const i32 id : parse_ids(ids)) target_.pids.push_back(Pid{id});
              }},
             ids_option("t,tid", "TIDS", "These threads", target_.tids),
             valued(
                 "u,uid", "USER", "All threads of this user",
                 [this](std::string_view name) { target_.user = parse_user(std::string(name)); }),
             flag("a,all-cpus", "Everything on all CPUs", target_.all_cpus),
             cpus_option("C,cpu", "Only these CPUs, as in 0,2-5", target_.cpus),
             valued("G,cgroup", "NAMES",
                    "Only this cgroup; or one for each of the preceding events", set_cgroups),
             text_option("for-each-cgroup", "NAMES",
                         "Repeat the events for these cgroups or regular expressions",
                         each_cgroup_),
             flag("i,no-inherit", "Do not follow new threads and children", target_.inherit, false),
             valued("D,delay", "MS",
                    "Start after this long; -1: when --control says so; 10-20,30-40: only then",
                    [this](std::string_view text) { parse_delay(text, schedule_); }),
             text_option("control", "CHANNEL",
                         "Take enable, disable and stop from fifo:CTL[,ACK] or fd:CTL[,ACK]",
                         schedule_.control),
             number_option("jobs", "N",
                           "Threads for opening many events (default: one per CPU, up to 16)",
                           jobs_, 1, kMaxOpeners),
             flag("v,verbose", "Explain each fallback", verbose_),
         };
}

OptionTable TargetOptions::runtime_options() {
  return {flag("no-runtime-setup",
               "Do not make Python, node and .NET in the command announce their code",
               sets_up_runtimes_, false)};
}

void TargetOptions::add_events(std::string_view list) { add_events(parse_events(list, sources_)); }

void TargetOptions::add_events(const EventSpecs& events) {
  latest_events_ = events_.size();
  events_.insert(events_.end(), events.begin(), events.end());
}

void TargetOptions::add_default_sampling_event(bool guests) {
  // Precise sampling misses guests on some processors.
  add_events(guests ? "cycles" : "cycles:P");
  for (EventSpec& event : std::span(events_).subspan(latest_events_)) event.is_default = true;
}

void TargetOptions::add_filter(std::string_view filter) {
  bool applied = false;
  for (EventSpec& event : std::span(events_).subspan(latest_events_)) {
    if (event.attr.type != PERF_TYPE_TRACEPOINT) continue;
    narrow_filter(event, filter);
    applied = true;
  }
  if (!applied)
    throw Error("no tracepoint comes before it",
                "Write -e SYSTEM:NAME --filter EXPRESSION, in that order.");
}

Target TargetOptions::target(Arguments command, bool whole_machine_implied,
                             std::string_view command_name) const {
  Target target = target_;
  target.command = std::move(command);
  for (const Pid pid : find_chosen_vms(vms_)) target.pids.push_back(pid);
  if (target.with_descendants && target.pids.empty() && name_patterns_.empty()) {
    throw Error("--tree needs a running process to start from",
                "Write -p PID --tree or --name PATTERN --tree. A command's children are followed "
                "without it.");
  }
  if (const size_t left_out = add_found_processes(target, name_patterns_); left_out > 0) {
    print_note(
        formatted("Leaving out {} {} that this user may not observe. Run as root to include all.",
                  left_out, left_out == 1 ? "process" : "processes"));
  }
  if (verbose_ && target.has_found_pids) print_note(describe_processes(target.pids));
  const bool in_cgroups = cgroups_for_all_ || each_cgroup_ || events_with_cgroups_ > 0;
  if (in_cgroups && target.names_tasks()) {
    throw Error("the kernel confines an event to a cgroup or to a thread, never to both",
                "Leave out either the cgroups or -p, -t, -u and --name.");
  }
  if (target.cpus && target.cpus->empty())
    throw Error("-C names no CPU", "Write CPUs as in 0,2-5.");
  if (in_cgroups || (whole_machine_implied && target.is_command() && target.command.empty()))
    target.all_cpus = true;
  if (target.is_command() && target.command.empty()) {
    throw Error("there is no command to run, and no other target",
                formatted("Write 'reperf {} COMMAND', or use -p PID for a running process or -a "
                          "for the whole machine.",
                          command_name));
  }
  return target;
}

EventSpecs TargetOptions::events() const {
  EventSpecs events = events_;
  for (EventSpec& event : events) {
    if (!only_user_) break;
    event.levels_chosen = true;
    event.attr.set(AttrFlag::exclude_kernel, *only_user_);
    event.attr.set(AttrFlag::exclude_user, !*only_user_);
  }
  if (each_cgroup_ && (cgroups_for_all_ || events_with_cgroups_ > 0))
    throw Error("-G and --for-each-cgroup exclude each other", "Use one of them.");
  if (cgroups_for_all_ && events_with_cgroups_ > 0)
    throw Error("a -G has no events of its own", "Put each -G after the events that it is for.");
  if (cgroups_for_all_) assign_cgroups(events, *cgroups_for_all_);
  return each_cgroup_ ? for_each_cgroup(events, *each_cgroup_) : events;
}

bool TargetOptions::names_only_tasks() const {
  return !target_.user && name_patterns_.empty() && !target_.with_descendants &&
         !target_.all_cpus && !target_.cpus && !cgroups_for_all_ && !schedule_.starts_late() &&
         !schedule_.control;
}

OptionTable TargetOptions::guest_memory_options() {
  if (!takes_vms_) return {};
  return {flag(kGuestMemoryOption, kGuestMemoryHelp, reads_guest_memory_)};
}

CaptureOptions TargetOptions::capture(Target target, Provenance provenance,
                                      const SamplingOptions& sampling) const {
  target.sets_up_runtimes = sets_up_runtimes_ && sampling.tracking != Tracking::names;
  std::vector<GuestFileMaker> makers;
  if (reads_guest_memory_) makers.push_back(guest_kernel_maker());
  return {.events = events(),
          .target = std::move(target),
          .sampling = sampling,
          .sampler = {.opening = opening(),
                      .jobs = jobs(),

                      .notify = print_note},
          .provenance = std::move(provenance),
          .guest_file_makers = std::move(makers)};
}

Option ring_size_option(size_t& pages, size_t* aux_pages) {
  const auto parse = [](std::string_view text) {
    const u64 size = parse_size(text, page_size()).value_or(0);
    if (size > 0 && size <= 4096 * kMiB)
      return std::bit_ceil(round_up(size, page_size()) / page_size());
    throw Error(formatted("'{}' is not a buffer size", printable(text)),
                "Give a number of pages, or a size such as 512K or 16M, up to 4G.");
  };
  return valued("m,mmap-pages", "SIZE", "Each buffer's pages, or its size as in 16M",
                [&pages, aux_pages, parse](std::string_view text) {
                  const bool names_aux =
                      aux_pages != nullptr && text.find(',') != std::string_view::npos;
                  const std::string_view own = names_aux ? take_until(text, ',') : text;
                  if (!names_aux || !own.empty()) pages = parse(own);
                  if (names_aux) *aux_pages = parse(text);
                });
}

OpenOptions TargetOptions::opening() const {
  return {.explain = verbose_ ? Notify(print_note) : Notify(), .warn = print_note};
}

unsigned TargetOptions::jobs() const {
  return jobs_ != 0 ? jobs_ : std::min(available_cpus(), kMaxDefaultOpeners);
}

void set_ring_size(SamplerOptions& sampler, size_t chosen_pages, u64 usual_bytes) {
  sampler.pages = chosen_pages != 0 ? chosen_pages : usual_bytes / page_size();
  if (chosen_pages == 0) sampler.notify = nullptr;
}

void narrow_filter(EventSpec& event, std::string_view condition) {
  if (condition.empty() || event.attr.type != PERF_TYPE_TRACEPOINT) return;
  event.filter = event.filter.empty() ? std::string(condition)
                                      : formatted("({}) && ({})", event.filter, condition);
}

Provenance provenance(const Arguments& command_line) {
  Provenance result{"reperf " REPERF_VERSION, command_line};
  result.command_line[0] = "reperf";
  return result;
}

}  // namespace reperf
