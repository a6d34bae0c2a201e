#include "output/script/script_options.h"

namespace reperf {

bool ScriptOptions::shows(RecordType type) const {
  switch (type) {
    case RecordType::mmap:
    case RecordType::mmap2: return show_mmap_events;
    case RecordType::comm:
    case RecordType::fork:
    case RecordType::exit: return show_task_events;
    case RecordType::context_switch:
    case RecordType::switch_cpu_wide: return show_switch_events;
    case RecordType::namespaces: return show_namespace_events;
    case RecordType::cgroup: return show_cgroup_events;
    case RecordType::lost: return show_lost_events;
    case RecordType::bpf_event: return show_bpf_events;
    case RecordType::text_poke: return show_text_poke_events;
    case RecordType::ksymbol: return show_bpf_events || show_text_poke_events;
    case RecordType::finished_round: return show_round_events;
    case RecordType::callchain_deferred: return !merges_chains;
    default: return false;
  }
}

bool ScriptOptions::shows_any(FieldSet wanted, const EventList& events) const {
  return std::any_of(events.begin(), events.end(), [&](const RecordedEvent& event) {
    return fields.fields_for(event).has_any(wanted);
  });
}

bool ScriptOptions::needs_symbols(const EventList& events) const {
  using enum ScriptField;
  return !filter.symbols.empty() || !addresses.empty() || !last_functions.empty() ||
         show_text_poke_events || shows_any(kPathFields, events) ||
         shows_any({sym, srcline, srccode, addr_sym, brstacksym, disasm}, events);
}

}  // namespace reperf
