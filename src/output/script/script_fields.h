#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "format/records/events/event_list.h"

namespace reperf {

enum class ScriptField : u8 {
  comm,
  pid,
  tid,
  cpu,
  time,
  period,
  event,
  trace,
  addr,
  addr_sym,
  data_src,
  weight,
  ins_lat,
  retire_lat,
  ip,
  sym,
  symoff,
  dso,
  srcline,
  iregs,
  uregs,
  brstack,
  brstacksym,
  brstackoff,
  phys_addr,
  data_page_size,
  code_page_size,
  dsoff,
  flags,
  misc,
  tod,
  cgroup,
  machine_pid,
  vcpu,
  insn,
  insnlen,
  disasm,
  brstackinsn,
  brstackinsnlen,
  brstackdisasm,
  brcntr,
  srccode,
  metric,
  bpf_output,
};

class FieldSet {
 public:
  constexpr FieldSet() = default;
  constexpr FieldSet(std::initializer_list<ScriptField> fields) {
    for (const ScriptField field : fields) set(field, true);
  }

  [[nodiscard]] constexpr bool has(ScriptField field) const {
    return ((bits_ >> raw(field)) & 1) != 0;
  }
  [[nodiscard]] constexpr bool has_any(FieldSet others) const {
    return (bits_ & others.bits_) != 0;
  }
  [[nodiscard]] constexpr bool empty() const { return bits_ == 0; }
  constexpr void set(ScriptField field, bool on) {
    bits_ = (bits_ & ~(u64{1} << raw(field))) | static_cast<u64>(on) << raw(field);
  }

 private:
  u64 bits_ = 0;
};

/// Each of these lists the instructions that ran between a sample's last branches.
constexpr FieldSet kPathFields{ScriptField::brstackinsn, ScriptField::brstackinsnlen,
                               ScriptField::brstackdisasm, ScriptField::brcntr};

/// Whether the raw data of its samples is what a BPF program wrote.
bool has_bpf_output(const RecordedEvent& event);

/// The fields that `script -F` asks for, by kind of event.
class FieldSelection {
 public:
  /// Takes in one -F: "[TYPE:]a,b" replaces the fields, "[TYPE:]+a,-b" adjusts them.
  void apply(std::string_view argument);

  /// Throws if the user named a field that the event did not record.
  [[nodiscard]] FieldSet fields_for(const RecordedEvent& event) const;

 private:
  struct Choice {
    /// Whether the defaults were replaced.
    bool replaced = false;
    FieldSet wanted;
    FieldSet unwanted;
  };

  /// Hardware, software, tracepoint, raw and breakpoint events.
  std::array<Choice, 5> choices_;
};

}  // namespace reperf
