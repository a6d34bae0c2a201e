#include "analysis/pair_marks.h"

#include <algorithm>
#include "analysis/resolver.h"
#include "analysis/sample_filter.h"
#include "base/text.h"
#include "format/task_records.h"

namespace reperf {
Vcpu vcpu_in_name(std::string_view thread_name) {
  for (const std::string_view prefix : {"CPU ", "fc_vcpu ", "vcpu", "crosvm_vcpu", "kvm-vcpu-"}) {
    if (!thread_name.starts_with(prefix)) continue;
    std::string_view rest = thread_name.substr(prefix.size());
    if (const auto number = parse_integer<u16>(take_until(rest, '/'))) return Vcpu{*number};
  }
  return Vcpu::unknown;
}

const PairRule* MarkReader::rule_for(const RecordedEvent& event) const {
  // A stream may describe further events on its way.
  if (raw(event.index) >= rules_.of_event.size()) return nullptr;
  const PairRule& rule = rules_.of_event[raw(event.index)];
  return rule.step ? &rule : nullptr;
}

RecordChoice MarkReader::choice() const {
  if (filter_.pids.empty() && filter_.tids.empty() && !filter_.vcpu) return {};
  return [this](const TimedRecord& timed) {
    const Record record = session_.record(timed);
    if (record.type != RecordType::sample) return true;
    const PairRule* rule = rule_for(*timed.event);
    const SampleLayout& layout = timed.event->layout;
    return rule != nullptr && allows(filter_.pids, layout.pid_of(record)) &&
           allows(filter_.tids, layout.tid_of(record)) &&
           (!filter_.vcpu || !rule->vcpu ||
            rule->vcpu(layout.raw_data_of(record)) == static_cast<u64>(raw(*filter_.vcpu)));
  };
}

void MarkReader::read(std::span<const TimedRecord> records, std::vector<PairMark>& marks) const {
  Resolver tasks(session_.timeline(), session_.binaries(), Naming::none);
  const bool by_name = wants_vcpus_ && !rules_.has_vcpu_field();
  CommId last_comm = CommId::none;
  Vcpu named_vcpu = Vcpu::unknown;
  marks.clear();
  for (const TimedRecord& timed : records) {
    const Record record = session_.record(timed);
    if (record.type != RecordType::sample) [[unlikely]] {
      session_.guarded(timed, [&] { read_other(timed, record, marks); });
      continue;
    }
    const PairRule* rule = rule_for(*timed.event);
    if (rule == nullptr) continue;
    const SampleLayout& layout = timed.event->layout;
    const Pid pid = layout.pid_of(record);
    const Tid tid = layout.tid_of(record);
    const Bytes data = layout.raw_data_of(record);
    Vcpu vcpu = rule->vcpu ? Vcpu{static_cast<i32>(rule->vcpu(data))} : Vcpu::unknown;
    if (by_name) {
      const CommId comm = tasks.enter(pid, tid, timed.moment).comm;
      if (std::exchange(last_comm, comm) != comm)
        named_vcpu = vcpu_in_name(session_.timeline().name(comm));
      vcpu = named_vcpu;
      if (filter_.vcpu && vcpu != Vcpu::unknown && vcpu != filter_.vcpu) continue;
    }
    const PairStep step = rule->step(data);
    marks.push_back({layout.time_of(record), step.key.value, pid, tid, layout.cpu_of(record), vcpu,
                     step.key.namer, step.action});
  }
}

void MarkReader::read_other(const TimedRecord& timed, const Record& record,
                            std::vector<PairMark>& marks) const {
  if (record.type != RecordType::lost && record.type != RecordType::exit &&
      record.type != RecordType::throttle)
    return;
  PairMark mark{.time = timed.moment.time,
                .cpu = session_.recording().events.stamp_of(record).cpu,
                .action = PairAction::loss};
  if (record.type == RecordType::lost) mark.key = decode_lost_count(record);
  if (record.type == RecordType::exit) {
    mark.tid = decode_task(record).tid;
    mark.action = PairAction::thread_end;
  }
  marks.push_back(mark);
}

}  // namespace reperf
