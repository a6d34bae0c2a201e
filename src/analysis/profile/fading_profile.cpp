#include "analysis/profile/fading_profile.h"

#include "analysis/profile/stack_table.h"
#include "analysis/profile/tidying.h"

namespace reperf {
namespace {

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
    take_an_eighth(profile_.events[event].total, debts_[event][2]);
  for (Stack& stack : profile_.stacks) {
    take_an_eighth(stack.weight, debts_[raw(stack.origin.event)][0]);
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
