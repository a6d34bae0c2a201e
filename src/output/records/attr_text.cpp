#include "output/records/attr_text.h"

#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {
namespace {

// Names by bit number. A dash stands for a bit without one.
constexpr std::string_view kSampleFields =
    "IP TID TIME ADDR READ CALLCHAIN ID CPU PERIOD STREAM_ID RAW BRANCH_STACK REGS_USER STACK_USER "
    "WEIGHT DATA_SRC "
    "IDENTIFIER TRANSACTION REGS_INTR PHYS_ADDR AUX CGROUP DATA_PAGE_SIZE CODE_PAGE_SIZE "
    "WEIGHT_STRUCT";
constexpr std::string_view kReadFields = "TOTAL_TIME_ENABLED TOTAL_TIME_RUNNING ID GROUP LOST";
constexpr std::string_view kBranchKinds =
    "USER KERNEL HV ANY ANY_CALL ANY_RETURN IND_CALL ABORT_TX IN_TX NO_TX COND CALL_STACK IND_JUMP "
    "CALL NO_FLAGS "
    "NO_CYCLES TYPE_SAVE HW_INDEX PRIV_SAVE COUNTERS";
constexpr std::string_view kFlags =
    "disabled inherit pinned exclusive exclude_user exclude_kernel exclude_hv exclude_idle mmap "
    "comm freq inherit_stat "
    "enable_on_exec task watermark precise_ip - mmap_data sample_id_all exclude_host exclude_guest "
    "exclude_callchain_kernel exclude_callchain_user mmap2 comm_exec use_clockid context_switch "
    "write_backward "
    "namespaces ksymbol bpf_event aux_output cgroup text_poke build_id inherit_thread "
    "remove_on_exec sigtrap "
    "defer_callchain defer_output";

std::string bit_names(u64 bits, std::string_view names) {
  std::vector<std::string_view> set;
  for (const std::string_view name : split(names, " ")) {
    if ((bits & 1) != 0) set.push_back(name);
    bits >>= 1;
  }
  return join(set, "|");
}

}  // namespace

std::string describe_attr(const EventAttr& attr, std::string_view relation, bool always_config) {
  std::vector<std::string> fields;
  const auto add = [&](std::string_view name, const std::string& value) {
    if (!value.empty()) fields.push_back(formatted("{}{}{}", name, relation, value));
  };
  const auto decimal = [&](std::string_view name, auto value) {
    add(name, value != 0 ? std::to_string(value) : "");
  };
  const auto hex = [&](std::string_view name, u64 value) {
    add(name, value != 0 ? formatted("{:#x}", value) : "");
  };

  decimal("type", attr.type);
  decimal("size", attr.size);
  attr.config == 0 && always_config ? add("config", "0") : hex("config", attr.config);
  decimal("{ sample_period, sample_freq }", attr.period);
  add("sample_type", bit_names(attr.sample_type, kSampleFields));
  add("read_format", bit_names(attr.read_format, kReadFields));
  u8 bit = 0;
  for (const std::string_view name : split(kFlags, " ")) {
    decimal(name,
            name == "precise_ip" ? attr.precise_ip : static_cast<u32>(attr.has(AttrFlag{bit})));
    ++bit;
  }
  decimal("{ wakeup_events, wakeup_watermark }", attr.wakeup);
  decimal("bp_type", attr.bp_type);
  hex("{ bp_addr, config1 }", attr.config1);
  hex("{ bp_len, config2 }", attr.config2);
  add("branch_sample_type", bit_names(attr.branch_sample_type, kBranchKinds));
  hex("sample_regs_user", attr.sample_regs_user);
  decimal("sample_stack_user", attr.sample_stack_user);
  decimal("clockid", attr.clockid);
  hex("sample_regs_intr", attr.sample_regs_intr);
  decimal("aux_watermark", attr.aux_watermark);
  decimal("sample_max_stack", attr.sample_max_stack);
  decimal("aux_sample_size", attr.aux_sample_size);
  decimal("sig_data", attr.sig_data);
  hex("config3", attr.config3);
  hex("config4", attr.config4);
  return join(fields, ", ");
}

}  // namespace reperf
