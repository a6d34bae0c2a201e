// The key table's rows for what lies around a sample: its callers, and what other records say.

#include <absl/container/flat_hash_set.h>

#include "analysis/keys/address_labels.h"
#include "analysis/keys/cgroup_owners.h"
#include "analysis/keys/label_reader.h"
#include "base/strings/formatted.h"
#include "format/records/samples/wall_samples.h"
#include "reading/samples/sample_reader.h"

namespace reperf {
namespace {

/// The function in a sample's call chain that a pattern fits.
class ParentReader : public LabelReader {
 public:
  ParentReader(const Key&, const SortKeys& keys, const Session&)
      : pattern_(keys.parent ? *keys.parent : Pattern("^sys_|^do_page_fault")),
        takes_outermost_(keys.outermost_parent) {}

  u64 read(SampleReader& reader) override {
    u64 parent = kNoParent;
    if (!reader.has_chain()) return parent;
    reader.for_each_frame([&](Frame frame) {
      if (parent != kNoParent && !takes_outermost_) return;
      reader.resolver().name(frame);
      if (!frame.named()) return;
      const auto [entry, added] = by_symbol_.try_emplace({frame.table, frame.symbol}, kNoParent);
      if (added && pattern_.matches(frame.name())) entry->second = names_.number_of(frame.name());
      if (entry->second != kNoParent) parent = entry->second;
    });
    return parent;
  }
  [[nodiscard]] Label describe(u64 parent) const override {
    return parent == kNoParent ? Label{0, "[other]"} : Label{1, names_[parent]};
  }
  void forget() override { by_symbol_.clear(); }

 private:
  static constexpr u64 kNoParent = ~u64{0};

  Pattern pattern_;
  bool takes_outermost_;
  LabelTexts names_;
  absl::flat_hash_map<std::pair<const SymbolTable*, SymbolIndex>, u64> by_symbol_;
};

/// Keeps a state that records change, as far back as the run whose samples are being read.
class RecordFollower : public LabelReader {
 public:
  RecordFollower(const Key& key, const SortKeys&, const Session& session)
      : key_(key), session_(session) {}

  void follow(std::span<const TimedRecord> records) override {
    if (!records.empty()) run_start_ = records[0].moment;
    for (const TimedRecord& timed : records)
      session_.guarded(timed, [&] { add(session_, timed, session_.record(timed)); });
  }

 protected:
  virtual void add(const Session& session, const TimedRecord& timed, const Record& record) = 0;

  template <class T>
  void change(History<T>& history, RecordTime moment, T value) const {
    if (history.latest() != nullptr && *history.latest() == value) return;
    history.forget_before(run_start_.value_or(RecordTime{}));
    history.set(moment, value);
  }

  template <class T>
  [[nodiscard]] T at_sample(const History<T>& history, const SampleReader& reader) const {
    if (!run_start_)
      throw Error(formatted("this view cannot group by {}", key_.name), "Use another key.");
    Interval valid;
    const T* value = history.at({reader.head().time, kEndOfTime.position}, valid);
    return value != nullptr ? *value : T{};
  }

 private:
  const Key& key_;
  const Session& session_;
  std::optional<RecordTime> run_start_;
};

/// The number of recorded threads that were on a CPU. It keeps the set of them and not a count, so
/// that a lost switch misleads only until that thread's next one.
class ParallelismReader : public RecordFollower {
 public:
  using RecordFollower::RecordFollower;

  u64 read(SampleReader& reader) override { return std::max<u64>(1, at_sample(counts_, reader)); }

 private:
  void add(const Session& session, const TimedRecord& timed, const Record& record) override {
    const auto stamp = [&] { return session.recording().events.stamp_of(record); };
    switch (record.type) {
      case RecordType::switch_cpu_wide:
        if (!std::exchange(by_cpu_, true)) running_.clear();
        [[fallthrough]];
      case RecordType::context_switch:
        note(stamp(), (record.misc & PERF_RECORD_MISC_SWITCH_OUT) == 0);
        break;
      // A command's first thread is never switched in, and no thread is switched out at its end.
      case RecordType::comm:
        if (decode_comm(record).exec && timed.moment.time != Timestamp{}) note(stamp(), true);
        break;
      case RecordType::exit:
        if (!by_cpu_) running_.erase(raw(decode_task(record).tid));
        break;
      case RecordType::sample: {
        Sample sample;
        session.decode_head(timed, sample);
        if (state_of(*timed.counted_event, sample.ip) == ThreadState::running) note(sample, true);
        break;
      }
      default: return;
    }
    change(counts_, timed.moment, u64{running_.size()});
  }

  void note(const Stamp& stamp, bool runs) {
    const i32 seat = by_cpu_ ? raw(stamp.cpu) : raw(stamp.tid);
    if (runs && raw(stamp.tid) > 0) {
      running_.insert(seat);
    } else {
      running_.erase(seat);
    }
  }

  /// A thread that has ended has no id in its last switch, so busy CPUs are counted if possible.
  bool by_cpu_ = false;
  absl::flat_hash_set<i32> running_;
  History<u64> counts_;
};

/// The device and inode of a thread's cgroup namespace, from PERF_RECORD_NAMESPACES.
class CgroupNamespaceReader : public RecordFollower {
 public:
  CgroupNamespaceReader(const Key& key, const SortKeys& keys, const Session& session)
      : RecordFollower(key, keys, session) {
    texts_.number_of("0/0x0");
  }

  u64 read(SampleReader& reader) override {
    return at_sample(by_thread_[reader.head().tid], reader);
  }
  [[nodiscard]] Label describe(u64 number) const override { return {.text = texts_[number]}; }

 private:
  void add(const Session&, const TimedRecord& timed, const Record& record) override {
    if (record.type != RecordType::namespaces) return;
    ByteCursor in = record.cursor();
    in.read<Pid>();
    const auto tid = in.read<Tid>();
    const Words links = in.read_words(in.read<u64>(), 2);
    constexpr size_t kDevice = size_t{2} * CGROUP_NS_INDEX;
    if (links.size() <= kDevice) return;
    change(by_thread_[tid], timed.moment,
           texts_.number_of(formatted("{}/{:#x}", links[kDevice], links[kDevice + 1])));
  }

  LabelTexts texts_;
  absl::flat_hash_map<Tid, History<u64>> by_thread_;
};

template <std::string CgroupOwners::*Owner>
constexpr Key cgroup_owner_key(std::string_view name, std::string_view heading) {
  return needing(
      PERF_SAMPLE_CGROUP, "which cgroup its samples are from", "--all-cgroups",
      {.name = name,
       .heading = heading,
       .read = [](SampleReader& reader, const SortKeys&) { return reader.whole().cgroup; },
       .describe =
           [](const Session& session, u64 id) {
             const TaskHistory& history = session.history();
             return Label{.text = owners_of_cgroup(history.name(history.cgroup(id))).*Owner};
           },
       .print =
           [](const KeyCell& cell, const KeyValue& value) {
             cell.name(value.text.empty() ? "[none]" : value.text);
           },
       .text_field = name});
}

constexpr std::array kContextKeys{
    needing(PERF_SAMPLE_CALLCHAIN, "what called its samples", "-g",
            text_key({.name = "parent",
                      .heading = "Parent symbol",
                      .make_reader = make_label_reader<ParentReader>})),
    Key{.name = "parallelism",
        .heading = "Parallelism",
        .make_reader = make_label_reader<ParallelismReader>,
        .is_final = true,
        .follows = AttrFlag::context_switch,
        .tells = "how many threads ran at once",
        .recorded_by = "--latency",
        .print = print_number,
        .aligns_right = true,
        .number_field = "parallelism"},
    text_key({.name = "cgroup_id",
              .heading = "cgroup id (dev/inode)",
              .make_reader = make_label_reader<CgroupNamespaceReader>,
              .follows = AttrFlag::namespaces,
              .tells = "which namespaces its threads were in",
              .recorded_by = "--namespaces"}),
    cgroup_owner_key<&CgroupOwners::unit>("unit", "Unit"),
    cgroup_owner_key<&CgroupOwners::container>("container", "Container"),
    cgroup_owner_key<&CgroupOwners::pod>("pod", "Pod"),
};

}  // namespace

std::span<const Key> context_key_table() { return kContextKeys; }

constinit const Key& kParentKey = kContextKeys[0];
constinit const Key& kParallelismKey = kContextKeys[1];
constinit const Key& kUnitKey = kContextKeys[3];
constinit const Key& kContainerKey = kContextKeys[4];
constinit const Key& kPodKey = kContextKeys[5];

}  // namespace reperf
