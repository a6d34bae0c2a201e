#include "analysis/guests/interface_names.h"

#include <algorithm>
#include <array>

#include "base/strings/formatted.h"

namespace reperf {
namespace {

struct NamedRegister {
  u32 number;
  std::string_view name;
};

// clang-format off
constexpr auto kRegisters = std::to_array<NamedRegister>({
    {0x10, "TSC"}, {0x11, "KVM_WALL_CLOCK"}, {0x12, "KVM_SYSTEM_TIME"}, {0x17, "PLATFORM_ID"},
    {0x1b, "APIC_BASE"}, {0x34, "SMI_COUNT"}, {0x3a, "FEATURE_CONTROL"}, {0x3b, "TSC_ADJUST"},
    {0x48, "SPEC_CTRL"}, {0x49, "PRED_CMD"}, {0x79, "UCODE_WRITE"}, {0x8b, "UCODE_REV"},
    {0xce, "PLATFORM_INFO"}, {0xcf, "CORE_CAPABILITIES"}, {0xe1, "UMWAIT_CONTROL"}, {0xe7, "MPERF"},
    {0xe8, "APERF"}, {0xfe, "MTRR_CAP"}, {0x10a, "ARCH_CAPABILITIES"}, {0x10b, "FLUSH_CMD"},
    {0x122, "TSX_CTRL"}, {0x140, "MISC_FEATURES_ENABLES"}, {0x174, "SYSENTER_CS"},
    {0x175, "SYSENTER_ESP"}, {0x176, "SYSENTER_EIP"}, {0x179, "MCG_CAP"}, {0x17a, "MCG_STATUS"},
    {0x17b, "MCG_CTL"}, {0x198, "PERF_STATUS"}, {0x199, "PERF_CTL"}, {0x19c, "THERM_STATUS"},
    {0x1a0, "MISC_ENABLE"}, {0x1c4, "XFD"}, {0x1c5, "XFD_ERR"}, {0x1c8, "LBR_SELECT"},
    {0x1c9, "LBR_TOS"}, {0x1d9, "DEBUGCTL"}, {0x277, "PAT"}, {0x2ff, "MTRR_DEF_TYPE"},
    {0x345, "PERF_CAPABILITIES"}, {0x38d, "FIXED_CTR_CTRL"}, {0x38e, "PERF_GLOBAL_STATUS"},
    {0x38f, "PERF_GLOBAL_CTRL"}, {0x390, "PERF_GLOBAL_OVF_CTRL"}, {0x3f1, "PEBS_ENABLE"},
    {0x600, "DS_AREA"}, {0x6a0, "U_CET"}, {0x6a2, "S_CET"}, {0x6e0, "TSC_DEADLINE"},
    {0x802, "X2APIC_ID"}, {0x803, "X2APIC_VERSION"}, {0x808, "X2APIC_TPR"}, {0x80a, "X2APIC_PPR"},
    {0x80b, "X2APIC_EOI"}, {0x80d, "X2APIC_LDR"}, {0x80f, "X2APIC_SPURIOUS"}, {0x828, "X2APIC_ESR"},
    {0x82f, "X2APIC_LVT_CMCI"}, {0x830, "X2APIC_ICR"}, {0x832, "X2APIC_LVT_TIMER"},
    {0x833, "X2APIC_LVT_THERMAL"}, {0x834, "X2APIC_LVT_PMI"}, {0x835, "X2APIC_LVT_LINT0"},
    {0x836, "X2APIC_LVT_LINT1"}, {0x837, "X2APIC_LVT_ERROR"}, {0x838, "X2APIC_TIMER_INITIAL"},
    {0x839, "X2APIC_TIMER_CURRENT"}, {0x83e, "X2APIC_TIMER_DIVIDE"}, {0x83f, "X2APIC_SELF_IPI"},
    {0xda0, "XSS"}, {0x40000000, "HV_GUEST_OS_ID"}, {0x40000001, "HV_HYPERCALL"},
    {0x40000002, "HV_VP_INDEX"}, {0x40000010, "HV_VP_RUNTIME"}, {0x40000020, "HV_TIME_REF_COUNT"},
    {0x40000021, "HV_REFERENCE_TSC"}, {0x40000022, "HV_TSC_FREQUENCY"},
    {0x40000023, "HV_APIC_FREQUENCY"}, {0x40000070, "HV_EOI"}, {0x40000071, "HV_ICR"},
    {0x40000072, "HV_TPR"}, {0x40000073, "HV_VP_ASSIST_PAGE"}, {0x40000084, "HV_EOM"},
    {0x400000f0, "HV_GUEST_IDLE"}, {0x4b564d00, "KVM_WALL_CLOCK_NEW"},
    {0x4b564d01, "KVM_SYSTEM_TIME_NEW"}, {0x4b564d02, "KVM_ASYNC_PF_EN"},
    {0x4b564d03, "KVM_STEAL_TIME"}, {0x4b564d04, "KVM_PV_EOI_EN"}, {0x4b564d05, "KVM_POLL_CONTROL"},
    {0x4b564d06, "KVM_ASYNC_PF_INT"}, {0x4b564d07, "KVM_ASYNC_PF_ACK"},
    {0x4b564d08, "KVM_MIGRATION_CONTROL"}, {0xc0000080, "EFER"}, {0xc0000081, "STAR"},
    {0xc0000082, "LSTAR"}, {0xc0000083, "CSTAR"}, {0xc0000084, "SYSCALL_MASK"},
    {0xc0000100, "FS_BASE"}, {0xc0000101, "GS_BASE"}, {0xc0000102, "KERNEL_GS_BASE"},
    {0xc0000103, "TSC_AUX"}, {0xc0000104, "TSC_RATIO"}, {0xc0000300, "PERF_CNTR_GLOBAL_STATUS"},
    {0xc0000301, "PERF_CNTR_GLOBAL_CTL"}, {0xc0000302, "PERF_CNTR_GLOBAL_STATUS_CLR"},
    {0xc0010010, "SYSCFG"}, {0xc0010015, "HWCR"}, {0xc001001f, "NB_CFG"}, {0xc0010114, "VM_CR"},
    {0xc0010117, "VM_HSAVE_PA"}, {0xc001011f, "VIRT_SPEC_CTRL"}, {0xc0010130, "SEV_ES_GHCB"},
    {0xc0010131, "SEV"}, {0xc0010140, "OSVW_ID_LENGTH"}, {0xc0010141, "OSVW_STATUS"},
    {0xc0011020, "LS_CFG"}, {0xc0011029, "DE_CFG"}});
// clang-format on

/// Registers whose names differ in an index, which stands between `before` and `after`.
struct RegisterSeries {
  u32 first;
  u32 count;
  u32 stride;
  std::string_view before;
  std::string_view after;
};

constexpr auto kRegisterSeries = std::to_array<RegisterSeries>({
    {0xc1, 8, 1, "PMC", ""},
    {0x186, 8, 1, "PERFEVTSEL", ""},
    {0x200, 10, 2, "MTRR_PHYSBASE", ""},
    {0x201, 10, 2, "MTRR_PHYSMASK", ""},
    {0x309, 4, 1, "FIXED_CTR", ""},
    {0x400, 32, 4, "MC", "_CTL"},
    {0x401, 32, 4, "MC", "_STATUS"},
    {0x402, 32, 4, "MC", "_ADDR"},
    {0x403, 32, 4, "MC", "_MISC"},
    {0x4c1, 8, 1, "A_PMC", ""},
    {0x810, 8, 1, "X2APIC_ISR", ""},
    {0x818, 8, 1, "X2APIC_TMR", ""},
    {0x820, 8, 1, "X2APIC_IRR", ""},
    {0x40000090, 16, 1, "HV_SINT", ""},
    {0x400000b0, 4, 2, "HV_STIMER", "_CONFIG"},
    {0x400000b1, 4, 2, "HV_STIMER", "_COUNT"},
    {0xc0010000, 4, 1, "K7_EVNTSEL", ""},
    {0xc0010004, 4, 1, "K7_PERFCTR", ""},
    {0xc0010200, 6, 2, "PERF_CTL", ""},
    {0xc0010201, 6, 2, "PERF_CTR", ""},
});

}  // namespace

std::string msr_name(u64 number) {
  const auto* const known = std::ranges::find(kRegisters, number, &NamedRegister::number);
  if (known != kRegisters.end()) return std::string(known->name);
  for (const auto& [first, count, stride, before, after] : kRegisterSeries) {
    const u64 distance = number - first;
    if (distance < u64{count} * stride && distance % stride == 0)
      return formatted("{}{}{}", before, distance / stride, after);
  }
  return {};
}

NameTable kvm_hypercall_names() {
  return {{1, "KVM_HC_VAPIC_POLL_IRQ"}, {2, "KVM_HC_MMU_OP"},    {5, "KVM_HC_KICK_CPU"},
          {9, "KVM_HC_CLOCK_PAIRING"},  {10, "KVM_HC_SEND_IPI"}, {11, "KVM_HC_SCHED_YIELD"},
          {12, "KVM_HC_MAP_GPA_RANGE"}};
}

NameTable hyperv_hypercall_names() {
  return {{0x2, "HvFlushVirtualAddressSpace"},
          {0x3, "HvFlushVirtualAddressList"},
          {0x8, "HvNotifyLongSpinWait"},
          {0xb, "HvSendSyntheticClusterIpi"},
          {0x13, "HvFlushVirtualAddressSpaceEx"},
          {0x14, "HvFlushVirtualAddressListEx"},
          {0x15, "HvSendSyntheticClusterIpiEx"},
          {0x5c, "HvPostMessage"},
          {0x5d, "HvSignalEvent"}};
}

NameTable arm_hypercall_names() {
  NameTable names{{0x80000000, "SMCCC_VERSION"},
                  {0x80000001, "SMCCC_ARCH_FEATURES"},
                  {0x80000002, "SMCCC_ARCH_SOC_ID"},
                  {0x80003fff, "SMCCC_ARCH_WORKAROUND_3"},
                  {0x80007fff, "SMCCC_ARCH_WORKAROUND_2"},
                  {0x80008000, "SMCCC_ARCH_WORKAROUND_1"},
                  {0x84000050, "TRNG_VERSION"},
                  {0x84000051, "TRNG_FEATURES"},
                  {0x84000053, "TRNG_RND32"},
                  {0xc4000053, "TRNG_RND64"},
                  {0x86000000, "KVM_FEATURES"},
                  {0x86000001, "KVM_PTP"},
                  {0x8600ff01, "VENDOR_HYP_CALL_UID"},
                  {0xc5000020, "PV_TIME_FEATURES"},
                  {0xc5000021, "PV_TIME_ST"}};
  constexpr auto kPsciCalls = std::to_array(
      {"VERSION", "CPU_SUSPEND", "CPU_OFF", "CPU_ON", "AFFINITY_INFO", "MIGRATE",
       "MIGRATE_INFO_TYPE", "MIGRATE_INFO_UP_CPU", "SYSTEM_OFF", "SYSTEM_RESET", "FEATURES",
       "CPU_FREEZE", "CPU_DEFAULT_SUSPEND", "NODE_HW_STATE", "SYSTEM_SUSPEND"});
  // The second range is for calls with 64-bit arguments.
  for (const u64 first : {0x84000000, 0xc4000000}) {
    for (size_t call = 0; call < kPsciCalls.size(); ++call)
      names[first + call] = formatted("PSCI_{}", kPsciCalls[call]);
  }
  return names;
}

}  // namespace reperf
