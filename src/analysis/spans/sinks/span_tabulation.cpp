#include "analysis/spans/sinks/span_tabulation.h"

namespace reperf {
namespace {

using SpanSum = SpanSums::Sum;

void complete_owners(std::vector<SpanSum>& sums, const SpanOwners& owners) {
  // A process that is renamed on the way stays one owner. Not every span knows its thread's tag.
  std::map<Pid, std::string> names;
  std::map<std::pair<Pid, Tid>, SpanTag> tags;
  for (const SpanSum& sum : sums) {
    names.try_emplace(sum.owner.pid, sum.owner.name);
    if (sum.owner.tag != SpanTag::none) tags[{sum.owner.pid, sum.owner.tid}] = sum.owner.tag;
  }
  for (SpanSum& sum : sums) {
    SpanOwner& owner = sum.owner;
    owner.name = names[owner.pid];
    if (const auto tag = tags.find({owner.pid, owner.tid});
        owner.tag == SpanTag::none && tag != tags.end())
      owner.tag = tag->second;
    owner = owners.numbered(std::move(owner));
  }
}

SpanRow row_for(SpanLabel label, Durations durations) {
  SpanRow row{std::move(label.name), label.flagged, std::move(durations)};
  if (!label.meaning.empty()) row.meanings[label.meaning] = row.durations.count();
  if (!label.device.empty()) row.devices[label.device] = row.durations.count();
  if (label.is_device_access)
    row.device_accesses = *label.is_device_access ? row.durations : Durations();
  return row;
}

/// Adds up the sums of each thread.
class ThreadBreakdowns {
 public:
  void add(const SpanSum& sum, const Breakdown& breakdown) {
    Total& total = totals_[sum.owner];
    total.waits.breakdown.merge(breakdown);
    total.waits.wakeups.merge(sum.insides->wakeups);
    total.first = std::min(total.first, sum.insides->first_start);
    total.last = std::max(total.last, sum.insides->last_end);
  }

  void move_to(std::vector<ThreadWaits>& threads) {
    for (auto& [owner, total] : totals_) {
      total.waits.owner = owner;
      total.waits.observed_nanos = total.last - total.first;
      threads.push_back(std::move(total.waits));
    }
  }

 private:
  struct Total {
    ThreadWaits waits;
    Timestamp first{~u64{0}};
    Timestamp last{};
  };
  std::map<SpanOwner, Total> totals_;
};

}  // namespace

void add_sums(SpanTable& table, std::vector<SpanSum> sums, const SpanRules& rules,
              const SpanOwners& owners, const SpanLayout& layout) {
  complete_owners(sums, owners);
  std::erase_if(sums,
                [&](const SpanSum& sum) { return layout.tag && sum.owner.tag != layout.tag; });
  std::vector<SpanSubject> subjects;
  subjects.reserve(sums.size());
  for (const SpanSum& sum : sums)
    subjects.push_back({sum.owner.pid, sum.key, sum.detail, sum.durations.count()});
  std::vector<SpanLabel> labels = rules.labels_of(owners.session(), subjects);

  ThreadBreakdowns threads;
  for (size_t index = 0; index < sums.size(); ++index) {
    SpanSum& sum = sums[index];
    SpanRow row = row_for(std::move(labels[index]), std::move(sum.durations));
    if (sum.insides) {
      row.breakdown.times = sum.insides->times;
      for (const CpuHolder& holder : sum.insides->holders.list())
        row.breakdown.merge({.holders = {owners.describe(holder)}});
      if (rules.covers_all_waits) threads.add(sum, row.breakdown);
    }
    SpanOwner& owner = sum.owner;
    if (layout.grouping == SpanGrouping::process) owner = {.pid = owner.pid, .name = owner.name};
    if (layout.grouping == SpanGrouping::none) owner = {};
    if (row.flagged && layout.hides_flagged) {
      table.hidden.merge(row.durations);
    } else {
      table.sections.push_back({std::move(owner), {std::move(row)}});
    }
  }
  threads.move_to(table.threads);
}

}  // namespace reperf
