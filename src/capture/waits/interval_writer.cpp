#include "capture/waits/interval_writer.h"

#include "capture/draining/native_records.h"
#include "unwind/stack_end.h"

namespace reperf {
namespace {

std::span<const u64> user_words(const SharedChain& chain) {
  if (!chain) return {};
  return {std::ranges::find(chain->words, u64{PERF_CONTEXT_USER}), chain->words.end()};
}

}  // namespace

IntervalWriter::IntervalWriter(const WaitPlan& plan, const EventList& events, EventIndex switches)
    : plan_(plan), wall_(events.front()), off_cpu_(events[switches]) {}

void IntervalWriter::add(const LifeInterval& interval) {
  if (plan_.wall && interval.nanos > 0) write_wall(interval);
  if (plan_.off_cpu && interval.is_voluntary) add_off_cpu(interval);
}

void IntervalWriter::write(const RecordedEvent& event, const LifeInterval& interval, Sample& sample,
                           u16 flags) {
  sample.id = sample.stream_id = event.ids.front();
  sample.pid = interval.task.pid;
  sample.tid = interval.task.tid;
  sample.time = std::max(interval.end, earliest_);
  sample.cpu = interval.cpu;
  sample.period = interval.nanos;
  sample.cgroup = interval.cgroup;
  sample.callchain = native_words(chain_);
  const size_t start = out_.size();
  event.layout.encode(out_, sample);
  if (interval.chain) flags |= static_cast<u16>(interval.chain->misc & kStackEndBits);
  out_.patch(start + sizeof(RecordType), static_cast<u16>(raw(sample.mode) | flags));
}

void IntervalWriter::write_wall(const LifeInterval& interval) {
  Sample sample;
  std::span<const u64> words =
      interval.chain ? std::span(interval.chain->words) : std::span<const u64>();
  chain_.clear();
  if (interval.mark) {
    sample.mode = CpuMode::kernel;
    sample.ip = address_of(*interval.mark);
    chain_ = {u64{PERF_CONTEXT_KERNEL}, raw(sample.ip)};
    if (!words.empty() && words[0] == u64{PERF_CONTEXT_KERNEL}) words = words.subspan(1);
  } else {
    sample.mode = static_cast<CpuMode>(interval.chain->misc & PERF_RECORD_MISC_CPUMODE_MASK);
    sample.ip = interval.chain->ip;
  }
  chain_.insert(chain_.end(), words.begin(), words.end());
  sample.raw_data = {reinterpret_cast<const char*>(&interval.note), sizeof interval.note};
  write(wall_, interval, sample);
}

void IntervalWriter::write_off_cpu(const LifeInterval& interval, u16 flags) {
  if (interval.nanos == 0) return;
  const std::span<const u64> words = user_words(interval.chain);
  chain_.assign(words.begin(), words.end());
  Sample sample;
  sample.mode = CpuMode::user;
  sample.ip = Address{words.size() > 1 ? words[1] : 0};
  write(off_cpu_, interval, sample, flags);
}

void IntervalWriter::add_off_cpu(const LifeInterval& interval) {
  LifeInterval whole = interval;
  if (interval.note != WallNote::scattered) {
    LifeInterval& open = open_waits_[interval.task.tid];
    whole.nanos += open.nanos;
    open = whole;
    if (!interval.ends_wait) return;
    open_waits_.erase(interval.task.tid);
    if (whole.nanos >= plan_.off_cpu_threshold_nanos) return write_off_cpu(whole, kSingleWait);
  }
  const std::span<const u64> words = user_words(whole.chain);
  LifeInterval& sum = short_waits_[whole.task][{words.begin(), words.end()}];
  whole.nanos += sum.nanos;
  sum = whole;
}

void IntervalWriter::flush_thread(Task task) {
  const auto sums = short_waits_.extract(task);
  if (sums.empty()) return;
  for (const auto& [words, sum] : sums.mapped()) write_off_cpu(sum);
}

void IntervalWriter::flush(bool all) {
  while (!short_waits_.empty()) flush_thread(short_waits_.begin()->first);
  if (!all) return;
  for (const auto& [tid, wait] : open_waits_) write_off_cpu(wait, kSingleWait);
  open_waits_.clear();
}

void IntervalWriter::take(std::string& records) {
  records.append(out_.bytes());
  out_.truncate(0);
}

}  // namespace reperf
