#include "agent/collection/brief_threads.h"

#include "analysis/profile/tidying.h"

namespace reperf {
namespace {

void add_unsampled_row(Profile& profile, EventIndex event, Weight weight) {
  const PlaceId place{static_cast<u32>(profile.places.size())};
  profile.places.push_back(profile.synthetic_place({"[not sampled]", "[not sampled]"}));
  const LabelSetId labels{static_cast<u32>(profile.label_sets.size())};
  profile.label_sets.emplace_back(profile.label_keys.size())[0].text = "[brief threads]";
  profile.stacks.push_back(
      {{event, labels, place}, static_cast<u32>(profile.frames.size()), 1, weight});
  profile.frames.push_back(place);
  profile.events[raw(event)].total += weight;
  sort_labels(profile);
}

}  // namespace

void BriefThreads::add_to(Profile& profile, const Sampler& sampler, u64 exits) {
  explained_.resize(sampler.events().size());
  for (u32 index = 0; index < std::min(explained_.size(), profile.events.size()); ++index) {
    const EventIndex event{index};
    u64& explained = explained_[index];
    explained += profile.event(event).total.period;
    // Threads that live on will still get their samples.
    if (exits == 0) continue;
    const u64 counted = sampler.read_clock(event);
    if (counted <= explained) continue;
    const u64 period = sampler.events()[event].attr.clock_period();
    // A difference of one sample is within the error of sampling.
    const u64 samples = (counted - explained) / period;
    if (samples < 2) continue;
    add_unsampled_row(profile, event, {samples, samples * period});
    explained += samples * period;
  }
}

void BriefThreads::skip_to_now(const Sampler& sampler) {
  explained_.resize(sampler.events().size());
  for (u32 index = 0; index < explained_.size(); ++index)
    explained_[index] = sampler.read_clock(EventIndex{index});
}

}  // namespace reperf
