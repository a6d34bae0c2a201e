#include "analysis/spans/span_marks.h"

#include <algorithm>
#include "base/text.h"
#include "format/records/task_records.h"
#include "history/resolver.h"
#include "reading/samples/sample_filter.h"

namespace reperf {
Vcpu vcpu_in_name(std::string_view thread_name) {
  for (const std::string_view prefix : {"CPU ", "fc_vcpu ", "vcpu", "crosvm_vcpu", "kvm-vcpu-"}) {
    if (!thread_name.starts_with(prefix)) continue;
    std::string_view rest = thread_name.substr(prefix.size());
    if (const auto number = parse_integer<u16>(take_until(rest, '/'))) return Vcpu{*number};
  }
  return Vcpu::unknown;
}

const SpanRule* MarkReader::rule_for(const RecordedEvent& event) const {
  // A stream may describe further events on its way.
  if (raw(event.index) >= rules_.of_event.size()) return nullptr;
  const SpanRule& rule = rules_.of_event[raw(event.index)];
  return rule.action != SpanAction::none ? &rule : nullptr;
}

RecordChoice MarkReader::choice() const {
  if (filter_.pids.empty() && filter_.tids.empty() && !filter_.vcpu) return {};
  return [this](const TimedRecord& timed) {
    const Record record = session_.record(timed);
    if (record.type != RecordType::sample) return true;
    const SpanRule* rule = rule_for(*timed.event);
    const SampleLayout& layout = timed.event->layout;
    return rule != nullptr && allows(filter_.pids, layout.pid_of(record)) &&
           allows(filter_.tids, layout.tid_of(record)) &&
           (!filter_.vcpu || !rule->vcpu ||
            rule->vcpu(layout.raw_data_of(record)) == static_cast<u64>(raw(*filter_.vcpu)));
  };
}

void MarkReader::read(std::span<const TimedRecord> records, std::vector<SpanMark>& marks) const {
  marks.resize(records.size());
  marks.resize(session_.recording().header.order == ByteOrder::native
                   ? read_in<ByteOrder::native>(records, marks.data())
                   : read_in<kForeignOrder>(records, marks.data()));
}

template <ByteOrder kOrder>
size_t MarkReader::read_in(std::span<const TimedRecord> records, SpanMark* marks) const {
  Resolver tasks(session_.history(), session_.binaries(), Naming::none);
  const bool by_name = wants_vcpus_ && !rules_.has_vcpu_field();
  CommId last_comm = CommId::none;
  Vcpu named_vcpu = Vcpu::unknown;
  SpanMark* mark = marks;
  for (const TimedRecord& timed : records) {
    const Record record = Record::at(timed.start, kOrder);
    if (record.type != RecordType::sample) [[unlikely]] {
      if (read_other(timed, *mark)) ++mark;
      continue;
    }
    const SpanRule* rule = rule_for(*timed.event);
    if (rule == nullptr) continue;
    const SampleLayout& layout = timed.event->layout;
    mark->time = layout.time_of(record);
    mark->pid = layout.pid_of(record);
    mark->tid = layout.tid_of(record);
    mark->cpu = layout.cpu_of(record);
    const Bytes data = layout.raw_data_of(record);
    mark->vcpu = rule->vcpu ? Vcpu{static_cast<i32>(rule->vcpu(data))} : Vcpu::unknown;
    if (by_name) {
      const CommId comm = tasks.enter(mark->pid, mark->tid, timed.moment).comm;
      if (std::exchange(last_comm, comm) != comm)
        named_vcpu = vcpu_in_name(session_.history().name(comm));
      mark->vcpu = named_vcpu;
      if (filter_.vcpu && named_vcpu != Vcpu::unknown && named_vcpu != filter_.vcpu) continue;
    }
    const SpanKey key = rule->read_key ? rule->read_key(data) : SpanKey{};
    mark->key = key.value;
    mark->namer = key.namer;
    mark->action = rule->read_action ? rule->read_action(data) : rule->action;
    ++mark;
  }
  return mark - marks;
}

bool MarkReader::read_other(const TimedRecord& timed, SpanMark& mark) const {
  const Record record = session_.record(timed);
  if (record.type != RecordType::lost && record.type != RecordType::exit &&
      record.type != RecordType::throttle)
    return false;
  bool whole = false;
  session_.guarded(timed, [&] {
    mark = {.time = timed.moment.time,
            .cpu = session_.recording().events.stamp_of(record).cpu,
            .action = SpanAction::loss};
    if (record.type == RecordType::lost) mark.key = decode_lost_count(record);
    if (record.type == RecordType::exit) {
      mark.tid = decode_task(record).tid;
      mark.action = SpanAction::thread_end;
    }
    whole = true;
  });
  return whole;
}

}  // namespace reperf
