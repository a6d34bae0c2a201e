#include "unwind/unwind_tally.h"

#include <algorithm>
#include <numeric>
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "format/event_spec.h"

namespace reperf {

void UnwindTally::count(StackEnd end, u64 copy_size, const Binary* last) {
  ++ends_[raw(end)];
  copy_size_ = std::max(copy_size_, copy_size);
  if (end == StackEnd::no_rules && last != nullptr) ++without_rules_[last->short_name()];
}

void UnwindTally::add_recorded(StackEnd end, const EventAttr& attr, const Binary* last) {
  unwound_by_recorder_ = true;
  count(end, attr.sample_stack_user, last);
}

void UnwindTally::add(const UnwindResult& result, const Sample& sample, const Binary* last) {
  constexpr unsigned kStackRegionBits = 26;
  count(result.end, sample.user_stack.size(), last);
  if (result.end != StackEnd::complete && result.end != StackEnd::copy_too_small) return;
  ThreadStack& stack = thread_stacks_[{sample.tid, raw(result.lowest) >> kStackRegionBits}];
  if (result.end == StackEnd::complete) stack.top = std::max(stack.top, result.highest);
  if (result.end == StackEnd::copy_too_small) ++stack.cut_at[raw(result.lowest) / kKiB];
}

void UnwindTally::merge(const UnwindTally& other) {
  const std::scoped_lock lock(mutex_);
  std::transform(ends_.begin(), ends_.end(), other.ends_.begin(), ends_.begin(), std::plus());
  copy_size_ = std::max(copy_size_, other.copy_size_);
  unwound_by_recorder_ = unwound_by_recorder_ || other.unwound_by_recorder_;
  for (const auto& [name, count] : other.without_rules_) without_rules_[name] += count;
  for (const auto& [key, stack] : other.thread_stacks_) {
    ThreadStack& own = thread_stacks_[key];
    own.top = std::max(own.top, stack.top);
    for (const auto& [place, count] : stack.cut_at) own.cut_at[place] += count;
  }
}

std::string UnwindTally::describe_sizes() const {
  u64 enough = 0;
  u64 served = 0;
  for (const auto& [key, stack] : thread_stacks_) {
    for (const auto& [place, count] : stack.cut_at) {
      const u64 needed = raw(stack.top) - place * kKiB;
      // A top within the copy's reach is that of some other stack, such as a fiber's.
      if (needed > kLargestStackCopy || needed <= copy_size_) continue;
      enough = std::max(enough, needed);
      served += count;
    }
  }
  if (served == 0 && copy_size_ >= kLargestStackCopy) return "the kernel copies no more";
  if (served == 0)
    return formatted("try --call-graph {},{}", unwound_by_recorder_ ? "auto" : "dwarf",
                     kLargestStackCopy);
  const u64 cut = ends_[raw(StackEnd::copy_too_small)];
  return formatted(
      "--call-graph dwarf,{} would have served {}",
      std::min<u64>(round_up(enough, kKiB), kLargestStackCopy),
      served == cut ? "them all" : formatted("at least {}% of those", 100 * served / cut));
}

std::string UnwindTally::describe() const {
  const u64 total = std::accumulate(ends_.begin(), ends_.end(), u64{0});
  const u64 cut = total - ends_[raw(StackEnd::complete)];
  const auto share = [&](u64 count) {
    return formatted("{:.1f}%", 100.0 * static_cast<double>(count) / static_cast<double>(total));
  };
  const auto shows = [&](u64 count) { return count > total / 2000; };
  if (!shows(cut)) return {};

  const auto worst =
      std::max_element(without_rules_.begin(), without_rules_.end(),
                       [](const auto& a, const auto& b) { return a.second < b.second; });
  std::string text = formatted("{} of the stacks were cut short.", share(cut));
  for (const auto& [end, cause] : std::initializer_list<std::pair<StackEnd, std::string>>{
           {StackEnd::copy_too_small,
            formatted("outgrew the copy of {} bytes; {}", copy_size_, describe_sizes())},
           {StackEnd::no_rules, formatted("reached code whose binary is missing or gives no way to "
                                          "its caller, most often in {}",
                                          worst != without_rules_.end() ? worst->first : "")},
           {StackEnd::lost_track, "led to nothing that was mapped"},
           {StackEnd::frame_limit, unwound_by_recorder_
                                       ? "had more frames than the recorder unwinds, or than "
                                         "kernel.perf_event_max_stack let the kernel follow"
                                       : "had more frames than --max-stack allows"},
           {StackEnd::alternate_stack,
            "were in a signal handler on an alternate signal stack (sigaltstack), and the kernel "
            "copies only that stack"},
           {StackEnd::unreadable_page,
            "led to a page of the stack that was not in memory, where the kernel's copy stops"},
           {StackEnd::unsupported,
            "are of a machine other than x86, 64-bit Arm and s390x, or lack the registers that "
            "unwinding needs"}}) {
    if (shows(ends_[raw(end)])) text += formatted("\n{} {}.", share(ends_[raw(end)]), cause);
  }
  return text;
}

}  // namespace reperf
