#include "analysis/profile/fading_profile.h"

#include "analysis/profile/stacks/stack_table.h"
#include "analysis/profile/tidying.h"

namespace reperf {
namespace {

/// One sample of elapsed time can outweigh all others, so it shrinks until little is left.
void take_an_eighth_of_time(Weight& weight) {
  constexpr u64 kLeastNanos = 100'000;
  weight = weight.period < kLeastNanos
               ? Weight{}
               : Weight{weight.samples - weight.samples / 8, weight.period - weight.period / 8};
}

void take_an_eighth(Weight& weight, u64& debt) {
  debt += weight.samples;
  const u64 kept = weight.samples - debt / 8;
  debt %= 8;
  if (kept == weight.samples) return;
  weight = {kept, weight.period / weight.samples * kept +
                      weight.period % weight.samples * kept / weight.samples};
}

}  // namespace

void FadingProfile::fade() {
  debts_.resize(profile_.events.size());
  // What remains of a total without its stacks is the samples that filters dropped.
  for (const Stack& stack : profile_.stacks) {
    Weight& total = profile_.events[raw(stack.origin.event)].total;
    total = {total.samples - stack.weight.samples, total.period - stack.weight.period};
  }
  for (size_t event = 0; event < debts_.size(); ++event)
    profile_.events[event].is_wall_clock
        ? take_an_eighth_of_time(profile_.events[event].total)
        : take_an_eighth(profile_.events[event].total, debts_[event][2]);
  for (Stack& stack : profile_.stacks) {
    profile_.event(stack.origin.event).is_wall_clock
        ? take_an_eighth_of_time(stack.weight)
        : take_an_eighth(stack.weight, debts_[raw(stack.origin.event)][0]);
    profile_.events[raw(stack.origin.event)].total += stack.weight;
  }
  for (Hit& hit : profile_.hits) take_an_eighth(hit.weight, debts_[raw(hit.origin.event)][1]);
  drop_unused(profile_);
}

void FadingProfile::clear() { profile_ = {}; }

void FadingProfile::add(Profile recent) {
  StackTable sum;
  sum.absorb(std::move(profile_));
  sum.absorb(std::move(recent));
  profile_ = sum.take();
}

}  // namespace reperf
