#include "analysis/spans/sinks/span_sums.h"

#include <utility>

namespace reperf {

[[gnu::always_inline]] inline u32 SpanSums::index_of(const Span& span, SpanKey key,
                                                     SpanKey detail) {
  const i32 group = grouping_ == SpanGrouping::thread    ? raw(span.tid)
                    : grouping_ == SpanGrouping::process ? raw(span.pid)
                                                         : 0;
  const u64 mixed = (key.value + detail.value * kOddMixer) * kOddMixer +
                    (u64{static_cast<u32>(group)} << 8 | key.namer);
  const auto hash = static_cast<u32>((mixed ^ mixed >> 32) * kOddMixer >> 32);
  const u32 index = indexes_.find(hash, [&](u32 known) {
    const Sum& sum = sums_[known];
    return sum.key == key && sum.detail == detail && sum.group == group;
  });
  if (index == IndexTable::kNone) [[unlikely]] {
    return add_sum(span, key, detail, group, hash);
  }
  sums_[index].owner.tag = span.tag;
  return index;
}

[[gnu::noinline]] u32 SpanSums::add_sum(const Span& span, SpanKey key, SpanKey detail, i32 group,
                                        u32 hash) {
  if (detail && detail.value != kOtherDetails && sums_.size() >= kMostSums / 2)
    return index_of(span, key, {detail.namer, kOtherDetails});
  if (key && sums_.size() >= kMostSums) return index_of(span, {}, {});
  Sum& sum = sums_.emplace_back(Sum{key, detail, group});
  sum.owner = {span.pid, span.tag, span.tid};
  sum.owner.name = name_owner_(span);
  if (breaks_down_) sum.insides = std::make_unique<Insides>();
  return indexes_.find_or_add(hash, static_cast<u32>(sums_.size() - 1), [](u32) { return false; });
}

[[gnu::flatten]] void SpanSums::add(std::span<const Span> spans) {
  for (const Span& span : spans) {
    const u32 index = index_of(span, span.key, span.detail);
    if (distributions_) {
      pending_.emplace_back(index, span.nanos());
    } else {
      sums_[index].durations.add(span.nanos());
    }
    if (breaks_down_) add_inside(*sums_[index].insides, span);
  }
  if (pending_.size() >= kMostPending) add_pending();
}

[[gnu::noinline]] void SpanSums::add_inside(Insides& sum, const Span& span) {
  sum.first_start = std::min(sum.first_start, span.start);
  sum.last_end = std::max(sum.last_end, span.end);
  if (span.inside == nullptr) return;
  sum.times += span.inside->times;
  sum.holders.add(span.inside->holders);
  if (span.inside->wakeup_nanos) sum.wakeups.add(*span.inside->wakeup_nanos);
}

void SpanSums::add_pending() {
  for (const auto& [index, nanos] : pending_) sums_[index].durations.add_to_distribution(nanos);
  pending_.clear();
}

std::vector<SpanSums::Sum> SpanSums::take() {
  add_pending();
  indexes_ = {};
  return std::exchange(sums_, {});
}

}  // namespace reperf
