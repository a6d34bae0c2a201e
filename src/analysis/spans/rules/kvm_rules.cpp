#include "analysis/spans/rules/kvm_rules.h"

#include <algorithm>
#include <array>
#include <cerrno>

#include "analysis/guests/interface_names.h"
#include "analysis/spans/rules/kvm_architectures.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "format/records/guests/vcpu_names.h"

namespace reperf {
namespace {

constexpr std::string_view kKvmMmio = "kvm:kvm_mmio";
constexpr std::string_view kKvmFastMmio = "kvm:kvm_fast_mmio";
constexpr std::string_view kKvmPort = "kvm:kvm_pio";
constexpr std::string_view kKvmMsr = "kvm:kvm_msr";
constexpr std::string_view kMonitorExit = "kvm:kvm_userspace_exit";

struct KvmEventKind {
  std::string_view name;
  std::string_view title;
  std::string_view meaning_title;
  /// Besides exits and entries. It cannot do without the first, unless it is about all exits.
  std::string_view tracepoints;
};

constexpr auto kKvmEvents = std::to_array<KvmEventKind>({
    {"vmexit", "VM-EXIT", "",
     "kvm:kvm_s390_intercept_instruction kvm:kvm_s390_handle_sigp kvm:kvm_s390_handle_diag "
     "kvm:kvm_s390_intercept_prog kvm:kvm_exit_gspr"},
    {"mmio", "MMIO Access", "Device", "kvm:kvm_mmio kvm:kvm_fast_mmio"},
    {"ioport", "IO Port Access", "Device", "kvm:kvm_pio"},
    {"msr", "MSR Access", "Register", "kvm:kvm_msr"},
    {"hcall", "HCALL-EVENT", "",
     "kvm_hv:kvm_hcall_enter kvm_hv:kvm_hcall_exit kvm:kvm_hypercall kvm:kvm_hv_hypercall "
     "kvm:kvm_hvc_arm64"},
});

/// Makes the steps for one question.
class KvmRuleMaker {
 public:
  KvmRuleMaker(SpanRuleBuilder& rules, const KvmArchitecture& architecture,
               const KvmQuestion& question)
      : rules_(rules),
        architecture_(architecture),
        question_(question),
        labeler_{
            .rows = question.rows, .machine = architecture.machine, .devices = question.devices} {}

  ExitLabeler add_steps() && {
    const bool handling = question_.timing == KvmTiming::handling;
    for (const std::string_view entry : split(architecture_.entries, " "))
      rules_.on(entry, {handling ? SpanAction::end : SpanAction::begin});
    rules_.on(architecture_.exit, {SpanAction::begin});
    switch (question_.event) {
      case KvmEvent::vmexit: add_exits(); break;
      case KvmEvent::mmio: add_mmio(); break;
      case KvmEvent::ioport: add_ports(); break;
      case KvmEvent::msr: add_registers(); break;
      case KvmEvent::hcall: add_hypercalls(); break;
    }
    if (question_.rows == KvmRows::guest_function) add_guest_code();
    if (handling) add_monitor();
    if (question_.breakdown) {
      for (const std::string_view name : {"switch", "waking", "wakeup", "migrate_task"})
        rules_.on(formatted("sched:sched_{}", name), {SpanAction::schedule});
    }
    return std::move(labeler_);
  }

 private:
  u8 add_namer(KvmKeyKind kind, std::string_view suffix = {}) {
    const u8 namer = rules_.add_namer(
        [suffix](u64 value) { return formatted("{}:{}", prefixed_hex(value), suffix); });
    labeler_.kinds[namer] = kind;
    return namer;
  }

  KeyReader field_key(u8 namer, std::string_view tracepoint, std::string_view field) {
    return [=, number = rules_.field(tracepoint, field)](Bytes data) {
      return SpanKey{namer, number(data)};
    };
  }

  void add_exits() {
    const bool handling = question_.timing == KvmTiming::handling;
    const u8 first_namer = rules_.next_namer();
    rules_.on(architecture_.exit,
              {handling ? SpanAction::begin : SpanAction::end,
               architecture_.exit_key != nullptr
                   ? architecture_.exit_key(rules_, architecture_.exit)
                   : table_key(rules_, architecture_.exit, architecture_.reason)});
    if (!handling) return;
    if (architecture_.add_details != nullptr) architecture_.add_details(rules_);
    for (u8 namer = first_namer; namer < rules_.next_namer(); ++namer)
      labeler_.kinds[namer] = KvmKeyKind::reason;
    if (question_.rows != KvmRows::guest_function) add_accesses();
  }

  /// An exit's detail is its first access to a device.
  void add_accesses() {
    labeler_.sees_accesses = rules_.find(kKvmMmio) != nullptr;
    if (question_.rows != KvmRows::device && !question_.stacks) {
      // A frame buffer has a million addresses, and here they would only make as many sums.
      const SpanKey some{add_namer(KvmKeyKind::some_device)};
      for (const std::string_view tracepoint : {kKvmMmio, kKvmFastMmio})
        rules_.on(tracepoint, {SpanAction::detail, [some](Bytes) { return some; }});
      return;
    }
    const u8 memory = add_namer(KvmKeyKind::memory);
    for (const std::string_view tracepoint : {kKvmMmio, kKvmFastMmio})
      rules_.on(tracepoint, {SpanAction::detail, field_key(memory, tracepoint, "gpa")});
    rules_.on(kKvmPort,
              {SpanAction::detail, field_key(add_namer(KvmKeyKind::port), kKvmPort, "port")});
  }

  /// One exit may hold several accesses. A write is traced before its work and a read after it.
  void add_mmio() {
    constexpr u64 kAnsweredRead = 1;
    constexpr u64 kWrite = 2;
    const u8 reads = add_namer(KvmKeyKind::memory, "R");
    const u8 writes = add_namer(KvmKeyKind::memory, "W");
    const NumberField type = rules_.field(kKvmMmio, "type");
    rules_.on(kKvmMmio, {SpanAction::restart,
                         [=, address = rules_.field(kKvmMmio, "gpa")](Bytes data) {
                           return SpanKey{type(data) == kWrite ? writes : reads, address(data)};
                         },
                         [=](Bytes data) {
                           if (type(data) == kWrite) return SpanAction::restart;
                           return type(data) == kAnsweredRead ? SpanAction::split
                                                              : SpanAction::none;
                         }});
    rules_.on(kKvmFastMmio, {SpanAction::claim_or_restart, field_key(writes, kKvmFastMmio, "gpa")});
  }

  /// A read is traced after its work, so the first of an exit is timed from the exit.
  void add_ports() {
    const NumberField writes = rules_.field(kKvmPort, "rw");
    rules_.on(
        kKvmPort,
        {SpanAction::restart,
         [=, in = add_namer(KvmKeyKind::port, "PIN"), out = add_namer(KvmKeyKind::port, "POUT"),
          port = rules_.field(kKvmPort, "port")](Bytes data) {
           return SpanKey{writes(data) != 0 ? out : in, port(data)};
         },
         [=](Bytes data) {
           return writes(data) != 0 ? SpanAction::restart : SpanAction::claim_or_restart;
         }});
  }

  /// Both reads and writes are traced after their work.
  void add_registers() {
    rules_.on(kKvmMsr,
              {SpanAction::claim_or_restart,
               [read = add_namer(KvmKeyKind::msr, "R"), written = add_namer(KvmKeyKind::msr, "W"),
                number = rules_.field(kKvmMsr, "ecx"),
                writes = rules_.field(kKvmMsr, "write")](Bytes data) {
                 return SpanKey{writes(data) != 0 ? written : read, number(data)};
               }});
  }

  void add_hypercalls() {
    if (constexpr std::string_view kPowerCall = "kvm_hv:kvm_hcall_enter";
        architecture_.hypercall == kPowerCall) {
      // Its calls have an end of their own, and may come without an exit.
      for (const std::string_view ignored : {architecture_.exit, architecture_.entries})
        rules_.on(ignored, {SpanAction::none});
      rules_.on(kPowerCall, {SpanAction::begin, table_key(rules_, kPowerCall, "req")});
      rules_.on("kvm_hv:kvm_hcall_exit", {SpanAction::end});
      return;
    }
    const auto add = [&](std::string_view tracepoint, std::string_view field, NameTable names,
                         std::string prefix) {
      const u8 namer = rules_.add_names(std::move(names), std::move(prefix));
      rules_.on(tracepoint, {SpanAction::claim_or_restart, field_key(namer, tracepoint, field)});
    };
    add("kvm:kvm_hypercall", "nr", kvm_hypercall_names(), "");
    add("kvm:kvm_hv_hypercall", "code", hyperv_hypercall_names(), "Hyper-V ");
    add("kvm:kvm_hvc_arm64", "r0", arm_hypercall_names(), "");
  }

  void add_guest_code() {
    const std::string_view exit = architecture_.exit;
    const StepRule code{SpanAction::detail, field_key(add_namer(KvmKeyKind::guest_code), exit,
                                                      architecture_.guest_code)};
    // The detail must follow a beginning, and precede an end.
    question_.timing == KvmTiming::handling ? rules_.also_on(exit, code)
                                            : rules_.first_on(exit, code);
  }

  /// A monitor stops a vCPU with a signal, which ends KVM_RUN.
  void add_monitor() {
    const NumberField loads = rules_.field(kGuestFpuTracepoint, "load");
    const NumberField request = rules_.field(kIoctlTracepoint, "cmd");
    // On x86 a halt goes on after a pause, with no entry to tell that the pause has ended.
    const bool sees_pauses = loads || request || architecture_.machine != GuestMachine::pc;
    const SpanKey pause = question_.event == KvmEvent::vmexit
                              ? SpanKey{rules_.add_names({{0, std::string(kPauseName)}})}
                              : SpanKey{};
    const auto pause_key = [pause](Bytes) { return pause; };
    rules_.on(kMonitorExit,
              {SpanAction::call_out, pause_key,
               [sees_pauses, reason = rules_.field(kMonitorExit, "reason"),
                error = rules_.field(kMonitorExit, "errno")](Bytes data) {
                 constexpr u64 kInterruptedReason = 10;
                 const bool signalled = static_cast<i32>(error(data)) == -EINTR ||
                                        (reason(data) == kInterruptedReason && error(data) == 0);
                 return signalled && sees_pauses ? SpanAction::suspend : SpanAction::call_out;
               }});
    if (loads) {
      // Some other requests also load the guest's registers, and at once unload them.
      rules_.on(kGuestFpuTracepoint, {SpanAction::come_back, pause_key, [loads](Bytes data) {
                                        return loads(data) != 0 ? SpanAction::come_back
                                                                : SpanAction::suspend_again;
                                      }});
    } else if (request) {
      rules_.on(kIoctlTracepoint, {SpanAction::come_back, {}, [request](Bytes data) {
                                     return static_cast<u32>(request(data)) == kKvmRunRequest
                                                ? SpanAction::come_back
                                                : SpanAction::ignore;
                                   }});
    }
  }

  SpanRuleBuilder& rules_;
  const KvmArchitecture& architecture_;
  const KvmQuestion& question_;
  ExitLabeler labeler_;
};

/// The first that a breakdown needs and the recording lacks; empty if there is none.
std::string_view missing_for_breakdown(const SpanRuleBuilder& rules) {
  for (const std::string_view needed : {std::string_view("sched:sched_switch"), kMonitorExit}) {
    if (rules.find(needed) == nullptr) return needed;
  }
  const bool has_wakeups =
      rules.find("sched:sched_waking") != nullptr || rules.find("sched:sched_wakeup") != nullptr;
  return has_wakeups ? "" : "sched:sched_waking";
}

void check_question(const SpanRuleBuilder& rules, const KvmArchitecture& architecture,
                    const KvmQuestion& question, const std::string& file) {
  const auto require = [&](std::string_view option, std::string_view tracepoint,
                           std::string_view fix) {
    if (!tracepoint.empty() && rules.find(tracepoint) == nullptr)
      throw Error(
          formatted("{} needs the tracepoint {}, which '{}' lacks", option, tracepoint, file),
          std::string(fix));
  };
  const std::string usual_fix =
      formatted("'reperf kvm stat record' takes it if the {} kernel has it.", architecture.name);
  const std::string option = formatted("--event={}", kvm_event_name(question.event));
  if (question.event == KvmEvent::hcall) {
    if (architecture.hypercall.empty())
      throw Error(formatted("KVM on {} does not trace hypercalls", architecture.name),
                  "Leave out --event: they are among the exits.");
    require(option, architecture.hypercall, usual_fix);
  } else if (question.event != KvmEvent::vmexit) {
    require(option, split(kKvmEvents[raw(question.event)].tracepoints, " ")[0], usual_fix);
  } else if (question.rows == KvmRows::device) {
    require("--by device", kKvmMmio, usual_fix);
  }
  if (question.breakdown)
    require("--breakdown", missing_for_breakdown(rules),
            "Record with 'reperf kvm stat record --breakdown'.");
  if (question.rows == KvmRows::guest_function &&
      !rules.field(architecture.exit, architecture.guest_code))
    throw Error(formatted("the exits in '{}' do not tell where the guest was", file),
                "--by guest-function works for x86 and arm64.");
}

void name_columns(SpanRules& rules, const KvmQuestion& question) {
  const KvmEventKind& kind = kKvmEvents[raw(question.event)];
  rules.title = question.rows == KvmRows::keys     ? kind.title
                : question.rows == KvmRows::device ? "Device"
                                                   : "Guest Function";
  rules.meaning_title = question.rows == KvmRows::keys       ? kind.meaning_title
                        : question.event == KvmEvent::vmexit ? "Exits"
                                                             : "Accesses";
}

}  // namespace

KvmEvent parse_kvm_event(std::string_view name) {
  std::vector<std::string_view> names;
  for (const KvmEventKind& kind : kKvmEvents) {
    if (kind.name == name) return static_cast<KvmEvent>(names.size());
    names.push_back(kind.name);
  }
  throw Error(formatted("there is no KVM event '{}'", printable(name)),
              formatted("The events are {}.", join(names, ", ")));
}

std::string_view kvm_event_name(KvmEvent event) { return kKvmEvents[raw(event)].name; }

std::vector<std::string_view> kvm_tracepoints(const KvmQuestion& question) {
  std::vector<std::string_view> names;
  const auto add = [&](std::string_view list) {
    for (const std::string_view name : split(list, " ")) {
      if (std::find(names.begin(), names.end(), name) == names.end()) names.push_back(name);
    }
  };
  for (const KvmArchitecture& architecture : kvm_architectures()) {
    add(architecture.entries);
    add(architecture.exit);
  }
  add(kKvmEvents[raw(question.event)].tracepoints);
  if (question.timing == KvmTiming::guest) return names;
  for (const std::string_view name : {kMonitorExit, kGuestFpuTracepoint}) add(name);
  if (question.event != KvmEvent::vmexit || question.rows == KvmRows::guest_function) return names;
  for (const std::string_view name : {kKvmMmio, kKvmFastMmio}) add(name);
  if (question.rows == KvmRows::device || question.stacks) add(kKvmPort);
  return names;
}

SpanTag vcpu_in_name(std::string_view thread_name) {
  const std::optional<VcpuId> vcpu = vcpu_in_thread_name(thread_name);
  return vcpu ? SpanTag{static_cast<i32>(raw(*vcpu))} : SpanTag::none;
}

bool is_kvm_exit(std::string_view tracepoint) {
  return std::ranges::find(kvm_architectures(), tracepoint, &KvmArchitecture::exit) !=
         kvm_architectures().end();
}

bool has_kvm_exits(const Recording& recording) {
  return find_kvm_architecture(SpanRuleBuilder(recording)) != nullptr;
}

bool has_kvm_breakdown(const Recording& recording) {
  return missing_for_breakdown(SpanRuleBuilder(recording)).empty();
}

bool has_monitor_exits(const Recording& recording) {
  return SpanRuleBuilder(recording).find(kMonitorExit) != nullptr;
}

SpanRules kvm_rules(const Recording& recording, const KvmQuestion& question) {
  SpanRuleBuilder rules(recording);
  const KvmArchitecture* architecture = find_kvm_architecture(rules);
  if (architecture == nullptr) {
    throw Error(formatted("'{}' does not have KVM's exit and entry tracepoints", recording.name),
                "Make a recording with 'reperf kvm stat record'.");
  }
  check_question(rules, *architecture, question, recording.name);
  ExitLabeler labeler = KvmRuleMaker(rules, *architecture, question).add_steps();
  rules.take_tag_from(architecture->vcpu);
  const bool has_samples = question.stacks && rules.take_samples();

  SpanRules result = rules.finish({});
  name_columns(result, question);
  result.labeler = std::move(labeler);
  result.labels_by_process = question.rows != KvmRows::keys || question.event == KvmEvent::mmio ||
                             question.event == KvmEvent::ioport;
  result.looks_inside = question.breakdown || question.timeline || has_samples;
  result.covers_all_waits = question.event == KvmEvent::vmexit;
  result.labels_stacks = true;
  result.tag_in_name = vcpu_in_name;
  result.numbers_threads = true;
  // The exits in which a guest is idle, on every architecture.
  if (question.timing == KvmTiming::handling)
    result.flagged_names = {"HLT",        "hlt",  "idle-halt", "WFx",
                            "Wait state", "IDLE", "Idle",      "H_CEDE"};
  if (!architecture->tried)
    result.caveat =
        formatted("Support for KVM on {} is untried: it was tested only on constructed files.",
                  architecture->name);
  return result;
}

}  // namespace reperf
