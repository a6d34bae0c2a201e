#include "analysis/sched/sched_reader.h"

#include <absl/container/node_hash_set.h>
#include <bit>
#include <cstring>
#include "analysis/spans/step_reader.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "format/records/task_records.h"
#include "format/tracepoints/trace_expression.h"
#include "reading/samples/sample_reader.h"

namespace reperf {
namespace {

constexpr std::string_view kSwitchTracepoint = "sched:sched_switch";
/// Every chain of a switch starts with up to this many frames of the scheduler's own.
constexpr u32 kSchedulerFrames = 2;

bool is_real_cpu(Cpu cpu) { return static_cast<u32>(raw(cpu)) < kMaxCpus; }

const TraceExpression* find_flags(std::span<const TraceExpression> expressions) {
  for (const TraceExpression& expression : expressions) {
    if (expression.kind == TraceExpression::Kind::flags) return &expression;
    if (const TraceExpression* inner = find_flags(expression.operands)) return inner;
  }
  return nullptr;
}

/// The bits of prev_state changed in Linux 4.14, so their letters come from the print format. A bit
/// without a letter marks a preemption.
std::array<char, 65> read_state_letters(const TracepointFormat& format) {
  constexpr std::string_view kCurrentLetters = "SDTtXZPI";
  std::array<char, 65> letters{};
  letters.fill(SchedEvent::kRunnable);
  const auto parsed = parse_print_format(format, sizeof(u64));
  const TraceExpression* flags = parsed ? find_flags(*parsed) : nullptr;
  if (flags == nullptr || flags->names.empty()) {
    std::ranges::copy(kCurrentLetters, letters.begin());
    return letters;
  }
  for (const auto& [bit, name] : flags->names) {
    if (std::has_single_bit(bit) && !name.empty() && name[0] >= 'A' && name[0] <= 'z')
      letters[std::countr_zero(bit)] = name[0];
  }
  return letters;
}

void copy_comm(std::string_view name, RawComm& comm) {
  comm = {};
  std::ranges::copy(name.substr(0, comm.size()), comm.begin());
}

[[gnu::always_inline]] inline void read_comm(const TraceField* field, Bytes data, ByteOrder order,
                                             RawComm& comm) {
  if (field != nullptr && field->size == comm.size() &&
      u64{field->offset} + comm.size() <= data.size()) {
    std::memcpy(comm.data(), &data[field->offset], comm.size());
  } else {
    copy_comm(field != nullptr ? as_text(field->bytes_in(data, order)) : "", comm);
  }
}

std::vector<const RecordedEvent*> events_of(const Recording& recording,
                                            const TracepointFormat* format) {
  std::vector<const RecordedEvent*> found;
  for (const RecordedEvent& event : recording.events) {
    if (format != nullptr && event.attr.type == PERF_TYPE_TRACEPOINT &&
        event.attr.config == format->id && event.attr.samples(PERF_SAMPLE_RAW))
      found.push_back(&event);
  }
  return found;
}

}  // namespace

struct alignas(64) SchedReader::Worker {
  std::vector<SchedEvent> events;
  SampleFilter all;
  std::optional<SampleReader> samples;
  ChainText chain;
  absl::node_hash_set<ChainText> chains;
};

SchedReader::SchedReader(const Session& session, std::optional<u32> most_frames)
    : session_(session),
      order_(session.recording().header.order),
      most_frames_(most_frames),
      tracepoints_(session.recording()),
      fields_(session.recording().events.size()) {
  if (!tracepoints_.field(kSwitchTracepoint, "prev_pid") ||
      !tracepoints_.field(kSwitchTracepoint, "next_pid")) {
    throw Error(
        formatted("'{}' has no {} events", printable(session.recording().name), kSwitchTracepoint),
        "Record them with 'reperf sched record COMMAND'.");
  }
  state_letters_ = read_state_letters(*tracepoints_.find(kSwitchTracepoint));
  add_tracepoint(kSwitchTracepoint, SchedEventKind::context_switch);
  // Both report the same wake-ups, and sched_waking is the earlier.
  add_tracepoint(tracepoints_.find("sched:sched_waking") != nullptr ? "sched:sched_waking"
                                                                    : "sched:sched_wakeup",
                 SchedEventKind::wakeup);
  add_tracepoint("sched:sched_wakeup_new", SchedEventKind::first_wakeup);
  add_tracepoint("sched:sched_stat_runtime", SchedEventKind::runtime);
  add_tracepoint("sched:sched_migrate_task", SchedEventKind::migration);
  while (workers_.size() < session.jobs()) {
    Worker& worker = *workers_.emplace_back(std::make_unique<Worker>());
    if (most_frames)
      worker.samples.emplace(session, worker.all,
                             ChainOptions{.max_stack = *most_frames + kSchedulerFrames});
  }
}

SchedReader::~SchedReader() = default;

void SchedReader::add_tracepoint(std::string_view name, SchedEventKind kind) {
  const TracepointFormat* format = tracepoints_.find(name);
  const auto field = [&](std::string_view field_name) {
    return tracepoints_.field(name, field_name);
  };
  const bool is_switch = kind == SchedEventKind::context_switch;
  // An event that was recorded twice would show everything twice, so only the first counts.
  const std::vector<const RecordedEvent*> events = events_of(session_.recording(), format);
  if (events.empty()) return;
  const EventAttr& attr = events[0]->attr;
  if (!attr.samples(PERF_SAMPLE_TIME) || !attr.samples(PERF_SAMPLE_TID) ||
      !attr.samples(PERF_SAMPLE_CPU)) {
    throw Error(formatted("samples of '{}' have no time, no thread or no CPU", name),
                "Record again with 'reperf sched record', or with -T --sample-cpu.");
  }
  fields_[raw(events[0]->index)] = {.kind = kind,
                                    .subject = field(is_switch ? "prev_pid" : "pid"),
                                    .other = field("next_pid"),
                                    .state = field("prev_state"),
                                    .priority = field("prev_prio"),
                                    .from = field("orig_cpu"),
                                    .to = field("dest_cpu"),
                                    .nanos = field("runtime"),
                                    .subject_comm = format->find(is_switch ? "prev_comm" : "comm"),
                                    .other_comm = format->find("next_comm")};
}

[[gnu::always_inline]] inline void SchedReader::read_fields(const TimedRecord& timed,
                                                            const Fields& fields,
                                                            SchedEvent& event) const {
  const Record record = Record::at(timed.start, order_);
  const SampleLayout& layout = timed.event->layout;
  const Bytes data = layout.raw_data_of(record);
  event.time = timed.moment.time;
  event.kind = fields.kind;
  event.gap_follows = false;
  event.cpu = layout.cpu_of(record);
  event.writer = {layout.pid_of(record), layout.tid_of(record)};
  event.subject = Tid{static_cast<i32>(fields.subject(data))};
  if (fields.kind == SchedEventKind::runtime) {
    event.nanos = fields.nanos(data);
    return;
  }
  read_comm(fields.subject_comm, data, order_, event.subject_comm);
  if (fields.kind == SchedEventKind::context_switch) {
    event.other = Tid{static_cast<i32>(fields.other(data))};
    event.state = state_letters_[std::countr_zero(fields.state(data))];
    event.priority = static_cast<i32>(fields.priority(data));
    event.chain = nullptr;
    read_comm(fields.other_comm, data, order_, event.other_comm);
  } else if (fields.kind == SchedEventKind::migration) {
    event.from = Cpu{static_cast<i32>(fields.from(data))};
    event.to = Cpu{static_cast<i32>(fields.to(data))};
  }
}

bool SchedReader::read_sample(const TimedRecord& timed, SchedEvent& event) const {
  // A stream may describe further events later.
  const size_t index = raw(timed.event->index);
  if (index >= fields_.size() || !fields_[index].subject) return false;
  read_fields(timed, fields_[index], event);
  return is_real_cpu(event.cpu);
}

std::span<SchedEvent> SchedReader::read(std::span<const TimedRecord> records, unsigned worker) {
  Worker& own = *workers_[worker];
  if (own.events.size() < records.size()) own.events.resize(records.size());
  if (own.samples) own.samples->start_run(Naming::at_once);
  SchedEvent* event = own.events.data();
  for (const TimedRecord& timed : records) {
    if (session_.record(timed).type != RecordType::sample) [[unlikely]] {
      event += read_other(timed, *event) ? 1 : 0;
      continue;
    }
    if (!read_sample(timed, *event)) continue;
    if (most_frames_ && event->kind == SchedEventKind::context_switch && event->subject != Tid{0})
      event->chain = read_chain(timed, *most_frames_, own);
    ++event;
  }
  return {own.events.data(), event};
}

bool SchedReader::read_other(const TimedRecord& timed, SchedEvent& event) const {
  const Record record = session_.record(timed);
  if (const auto loss = read_loss(session_, timed)) {
    event = {.time = loss->time,
             .kind = loss->action == SpanAction::loss ? SchedEventKind::loss
                                                      : SchedEventKind::final_loss,
             .cpu = is_real_cpu(loss->cpu) ? loss->cpu : Cpu::any};
    return true;
  }
  bool found = false;
  session_.guarded(timed, [&] {
    const Stamp stamp = session_.recording().events.stamp_of(record);
    event = {.time = timed.moment.time,
             .cpu = is_real_cpu(stamp.cpu) ? stamp.cpu : Cpu::any,
             .writer = {stamp.pid, stamp.tid}};
    if (record.type == RecordType::comm) {
      const CommRecord comm = decode_comm(record);
      event.kind = SchedEventKind::rename;
      event.writer = {comm.pid, comm.tid};
      copy_comm(comm.name, event.subject_comm);
    } else if (record.type == RecordType::fork || record.type == RecordType::exit) {
      const TaskRecord task = decode_task(record);
      event.kind = record.type == RecordType::fork ? SchedEventKind::fork : SchedEventKind::exit;
      event.writer = {task.pid, task.tid};
      event.other = task.parent_tid;
    } else if (record.type == RecordType::context_switch && is_real_cpu(stamp.cpu) &&
               (record.misc & PERF_RECORD_MISC_SWITCH_OUT) == 0) {
      event.kind = SchedEventKind::switch_in;
    } else {
      return;
    }
    found = raw(event.writer.tid) > 0;
  });
  return found;
}

const ChainText* SchedReader::read_chain(const TimedRecord& timed, u32 most_frames,
                                         Worker& worker) {
  SampleReader& reader = worker.samples.value();
  if (!reader.seek(timed)) return nullptr;
  worker.chain.clear();
  u32 frames = 0;
  reader.for_each_frame([&](const Frame& frame) {
    const std::string_view name = frame.named() ? frame.name() : "[unknown]";
    const bool is_scheduler =
        name == "schedule" || name == "__schedule" || name == "preempt_schedule";
    if (!is_scheduler && ++frames <= most_frames) worker.chain.append(name).push_back('\n');
  });
  return worker.chain.empty() ? nullptr : &*worker.chains.insert(worker.chain).first;
}

bool has_switch_chains(const Recording& recording) {
  const auto events = events_of(recording, SpanRuleBuilder(recording).find(kSwitchTracepoint));
  return !events.empty() && events[0]->attr.samples(PERF_SAMPLE_CALLCHAIN);
}

}  // namespace reperf
