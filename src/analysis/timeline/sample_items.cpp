#include "analysis/timeline/sample_items.h"

#include "analysis/report/threads/thread_list.h"
#include "analysis/timeline/timeline_feed.h"
#include "base/strings/text.h"
#include "format/records/samples/wall_samples.h"

namespace reperf {
namespace {

/// Workers turn runs of samples into items, and each hands its own over when its turn has come.
class SampleItems {
 public:
  SampleItems(Timeline& timeline, const Session& session, const ProfileOptions& options,
              const std::vector<bool>& paired)
      : timeline_(timeline), paired_(paired), feed_(timeline, session, options.filter) {
    while (workers_.size() < session.jobs()) workers_.emplace_back(session, options);
  }

  void read(SampleReader& reader, unsigned worker) {
    const RecordedEvent& event = reader.event();
    const Sample& sample = reader.head();
    const bool is_hit = event.attr.type == PERF_TYPE_TRACEPOINT && !reader.has_chain();
    if (is_hit && raw(event.index) < paired_.size() && paired_[raw(event.index)]) return;
    Worker& own = workers_[worker];
    if (!is_real_time(sample.time)) {
      ++own.timeless;
      return;
    }
    Pending& next = own.run.emplace_back();
    next.event = &event;
    next.thread_name = reader.session().history().name(reader.task().comm);
    next.item = {.kind = is_hit ? TimelineItem::Kind::instant : TimelineItem::Kind::sample,
                 .task = {sample.pid, sample.tid},
                 .start = sample.time,
                 .cpu = sample.cpu,
                 .mode = sample.mode};
    if (is_hit) return;
    if (is_wall_clock(event.attr) || is_off_cpu(event)) make_wait(reader, next.item);
    own.builder.add(reader, event.index, {});
    own.builder.finish_batch();
    next.stack = own.builder.table().absorbed_stacks()[0];
  }

  void hand_over(unsigned worker) {
    Worker& own = workers_[worker];
    const Profile& profile = own.builder.table().profile();
    own.stacks.resize(profile.stacks.size());
    for (auto& [item, event, thread_name, stack] : own.run) {
      const auto [entry, added] = sources_.try_emplace(event->index);
      Source& source = entry->second;
      if (added) {
        source.name = printable(event->name);
        source.id = timeline_.add_source(source.name);
      }
      item.source = source.id;
      if (item.kind == TimelineItem::Kind::instant) {
        item.name = source.name;
      } else {
        if (own.stacks[stack] == TimelineStack::none)
          own.stacks[stack] = timeline_.intern(source.id, profile, profile.stacks[stack]);
        item.stack = own.stacks[stack];
      }
      feed_.add(item, thread_name);
    }
    own.run.clear();
    timeless_ += std::exchange(own.timeless, 0);
  }

  [[nodiscard]] u64 timeless() const { return timeless_; }

 private:
  struct Pending {
    TimelineItem item;
    const RecordedEvent* event = nullptr;
    std::string_view thread_name;
    /// In the worker's table.
    u32 stack = 0;
  };
  struct Worker {
    Worker(const Session& session, const ProfileOptions& options) : builder(session, options) {}

    ProfileBuilder builder;
    std::vector<Pending> run;
    /// By the table's stacks, each of which is of one event.
    std::vector<TimelineStack> stacks;
    u64 timeless = 0;
  };
  struct Source {
    TimelineSource id{};
    std::string name;
  };

  /// A tick of a running thread stays a sample.
  static void make_wait(SampleReader& reader, TimelineItem& item) {
    const ThreadState state = state_of(reader.event(), reader.head().ip);
    if (state == ThreadState::running) return;
    item.kind = TimelineItem::Kind::slice;
    item.nanos = std::min(reader.head().period, raw(item.start));
    item.start = Timestamp{raw(item.start) - item.nanos};
    item.name = is_sum(reader) ? "sum of short waits" : state_name(state);
  }

  /// Whether the sample adds up short waits, which lay anywhere before its time.
  static bool is_sum(SampleReader& reader) {
    const Record record = reader.record();
    if (!is_wall_clock(reader.attr()))
      return !reader.event().embeds_sample && (record.misc & kSingleWait) == 0;
    const Bytes note = reader.whole().raw_data;
    return note.size() >= sizeof(WallNote) &&
           load<i32>(note.data(), record.order) == raw(WallNote::scattered);
  }

  Timeline& timeline_;
  const std::vector<bool>& paired_;
  TimelineFeed feed_;
  std::deque<Worker> workers_;
  absl::flat_hash_map<EventIndex, Source> sources_;
  u64 timeless_ = 0;
};

}  // namespace

u64 add_samples(Timeline& timeline, Session& session, const SampleFilter& filter,
                const ChainOptions& chains, const std::vector<bool>& paired) {
  const ProfileOptions options{.filter = filter,
                               .by_address = false,
                               .call_chains = true,
                               .whole_chains = true,
                               .chains = chains};
  SampleItems items(timeline, session, options, paired);
  read_in_time_order(
      session, filter, chains,
      [&](SampleReader& reader, unsigned worker) { items.read(reader, worker); },
      [&](unsigned worker) { items.hand_over(worker); });
  return items.timeless();
}

void add_lasting_samples(Timeline& timeline, const Session& session, const Profile& profile) {
  const ThreadList threads(profile);
  const SampleFilter all;
  TimelineFeed feed(timeline, session, all);
  std::vector<TimelineSource> sources;
  sources.reserve(profile.events.size());
  for (const ProfileEvent& event : profile.events)
    sources.push_back(timeline.add_source(event.name));
  std::vector<TimedStack> samples(profile.samples.begin(), profile.samples.end());
  std::ranges::sort(samples, {}, [&](const TimedStack& sample) {
    return std::tuple(sample.time + sample.period, sample.period,
                      profile.stacks[sample.stack].origin.labels);
  });
  std::vector<TimelineStack> stacks(profile.stacks.size());
  for (const TimedStack& sample : samples) {
    const Stack& stack = profile.stacks[sample.stack];
    const TimelineSource source = sources[raw(stack.origin.event)];
    if (stacks[sample.stack] == TimelineStack::none)
      stacks[sample.stack] = timeline.intern(source, profile, stack);
    const ProfileEvent& event = profile.event(stack.origin.event);
    const ThreadList::Thread& thread = threads[stack.origin.labels];
    feed.add({.source = source,
              .task = {thread.pid, thread.tid},
              .start = sample.time,
              .nanos = sample.period,
              .stack = stacks[sample.stack],
              .name = event.is_wall_clock ? profile.label(stack.origin.labels, kStateKey).text
                                          : event.name},
             thread.name);
  }
}

}  // namespace reperf
