#include "analysis/spans/rules/kvm_architectures.h"

#include <array>

#include "base/strings/text.h"

namespace reperf {
namespace {

constexpr std::string_view kKvmExit = "kvm:kvm_exit";

KeyReader x86_exit_key(SpanRuleBuilder& rules, std::string_view exit) {
  constexpr u64 kIsaVmx = 1;
  constexpr u64 kVmxReason = 0xffff;
  constexpr u64 kVmxFailedEntry = u64{1} << 31;
  const NumberField reason = rules.field(exit, "exit_reason");
  const NumberField isa = rules.field(exit, "isa");
  const u8 svm = rules.add_names(rules.names(exit, 1, reason.mask()));
  const u8 vmx = rules.add_namer([names = rules.names(exit, 0, kVmxReason)](u64 value) {
    const auto known = names.find(value & kVmxReason);
    return (known != names.end() ? known->second : prefixed_hex(value & kVmxReason)) +
           ((value & kVmxFailedEntry) != 0 ? " FAILED_VMENTRY" : "");
  });
  return [=](Bytes data) {
    return isa(data) == kIsaVmx ? SpanKey{vmx, reason(data) & (kVmxReason | kVmxFailedEntry)}
                                : SpanKey{svm, reason(data)};
  };
}

KeyReader arm64_exit_key(SpanRuleBuilder& rules, std::string_view exit) {
  constexpr u64 kTrap = 2;
  constexpr u64 kIllegal = 3;
  const NumberField kind = rules.field(exit, "ret");
  const NumberField exception_class = rules.field(exit, "esr_ec");
  NameTable kind_names = rules.names(exit, 0, kind.mask());
  kind_names.emplace(kIllegal, "ILLEGAL");
  const u8 kinds = rules.add_names(std::move(kind_names));
  const u8 classes = rules.add_names(rules.names(exit, 1, exception_class.mask()), "TRAP ");
  return [=](Bytes data) {
    return kind(data) == kTrap ? SpanKey{classes, exception_class(data)}
                               : SpanKey{kinds, kind(data)};
  };
}

/// Its format has no names, so these are the causes in the privileged architecture's manual.
KeyReader riscv_exit_key(SpanRuleBuilder& rules, std::string_view exit) {
  const NumberField cause = rules.field(exit, "scause");
  const u8 interrupts = rules.add_names({}, "INTERRUPT ");
  const u8 exceptions = rules.add_names({{0, "INST_MISALIGNED"},
                                         {1, "INST_ACCESS"},
                                         {2, "INST_ILLEGAL"},
                                         {3, "BREAKPOINT"},
                                         {4, "LOAD_MISALIGNED"},
                                         {5, "LOAD_ACCESS"},
                                         {6, "STORE_MISALIGNED"},
                                         {7, "STORE_ACCESS"},
                                         {10, "SUPERVISOR_SYSCALL"},
                                         {20, "INST_GUEST_PAGE_FAULT"},
                                         {21, "LOAD_GUEST_PAGE_FAULT"},
                                         {22, "VIRTUAL_INST_FAULT"},
                                         {23, "STORE_GUEST_PAGE_FAULT"}});
  return [=, code = cause.mask() / 2](Bytes data) {
    return SpanKey{cause(data) > code ? interrupts : exceptions, cause(data) & code};
  };
}

/// An instruction's opcode, whose second part lies in a place that depends on the first.
u64 s390_opcode(u64 instruction) {
  const u64 first = instruction >> 56;
  switch (first) {
    case 0x01:
    case 0xb2:
    case 0xb9:
    case 0xe3:
    case 0xe5: return instruction >> 48;
    case 0xaa:
    case 0xc8: return first << 8 | ((instruction >> 48) & 0xf);
    case 0xeb: return first << 8 | ((instruction >> 16) & 0xff);
    default: return first;
  }
}

void add_s390_details(SpanRuleBuilder& rules) {
  constexpr std::string_view kInstruction = "kvm:kvm_s390_intercept_instruction";
  const KeyReader whole = table_key(rules, kInstruction, "instruction", "instruction ");
  rules.on(kInstruction, {SpanAction::rekey, [whole](Bytes data) {
                            const SpanKey key = whole(data);
                            return SpanKey{key.namer, s390_opcode(key.value)};
                          }});
  for (const auto& [tracepoint, field, prefix] :
       {std::tuple("kvm:kvm_s390_handle_sigp", "order_code", "sigp "),
        std::tuple("kvm:kvm_s390_handle_diag", "code", "diagnose "),
        std::tuple("kvm:kvm_s390_intercept_prog", "code", "program interruption ")}) {
    rules.on(tracepoint, {SpanAction::rekey, table_key(rules, tracepoint, field, prefix)});
  }
}

void add_loongarch_details(SpanRuleBuilder& rules) {
  constexpr std::string_view kPrivileged = "kvm:kvm_exit_gspr";
  const NumberField instruction = rules.field(kPrivileged, "inst_word");
  const u8 namer =
      rules.add_names({{0, "Others"}, {1, "CPUCFG"}, {2, "CSR"}, {3, "IOCSR"}, {4, "Idle"}});
  rules.on(kPrivileged,
           {SpanAction::rekey, [=](Bytes data) {
              const u64 word = instruction(data);
              if (word >> 10 == 0x1b) return SpanKey{namer, 1};
              if (word >> 24 == 4) return SpanKey{namer, 2};
              return SpanKey{namer, word >> 15 == 0xc90 ? 3U : word >> 15 == 0xc91 ? 4U : 0U};
            }});
}

constexpr auto kKvmArchitectures = std::to_array<KvmArchitecture>({
    {"x86", kKvmExit, "exit_reason", "kvm:kvm_entry", "vcpu_id", x86_exit_key, nullptr, true,
     "guest_rip", "kvm:kvm_hypercall", GuestMachine::pc},
    {"arm64", kKvmExit, "esr_ec", "kvm:kvm_entry", "vcpu_id", arm64_exit_key, nullptr, true,
     "vcpu_pc", "kvm:kvm_hvc_arm64", GuestMachine::arm_virt},
    {"s390", "kvm:kvm_s390_sie_exit", "icptcode", "kvm:kvm_s390_sie_enter", "id", nullptr,
     add_s390_details},
    {"powerpc", "kvm_hv:kvm_guest_exit", "trap", "kvm_hv:kvm_guest_enter", "vcpu_id", nullptr,
     nullptr, false, "", "kvm_hv:kvm_hcall_enter"},
    {"riscv", kKvmExit, "scause", "kvm:kvm_entry", "vcpu_id", riscv_exit_key, nullptr},
    {"loongarch", kKvmExit, "reason", "kvm:kvm_enter kvm:kvm_reenter", "vcpu_id", nullptr,
     add_loongarch_details},
});

}  // namespace

std::span<const KvmArchitecture> kvm_architectures() { return kKvmArchitectures; }

const KvmArchitecture* find_kvm_architecture(const SpanRuleBuilder& rules) {
  for (const KvmArchitecture& architecture : kKvmArchitectures) {
    const auto entries = split(architecture.entries, " ");
    if (rules.field(architecture.exit, architecture.reason) && rules.find(entries[0]) != nullptr)
      return &architecture;
  }
  return nullptr;
}

KeyReader table_key(SpanRuleBuilder& rules, std::string_view tracepoint, std::string_view field,
                    std::string prefix) {
  const NumberField number = rules.field(tracepoint, field);
  const u8 namer = rules.add_names(rules.names(tracepoint, 0, number.mask()), std::move(prefix));
  return [=](Bytes data) { return SpanKey{namer, number(data)}; };
}

}  // namespace reperf
