#include "analysis/profile/stacks/stack_ledger.h"

#include <cassert>

#include "analysis/profile/tidying.h"

namespace reperf {

StackLedger::StackLedger(const Session& session, const ProfileOptions& options)
    : session_(session), options_(options), accounts_(session.jobs()) {
  assert(!options.keeps_hits);
  options.keys.check_against(session.recording());
  while (builders_.size() < session.jobs()) builders_.emplace_back(session, options);
}

HeldStack StackLedger::hold(SampleReader& reader, unsigned worker) {
  ProfileBuilder& builder = builders_[worker];
  builder.add(reader, EventIndex{0}, {});
  builder.finish_batch();
  return {worker, builder.table().absorbed_stacks()[0],
          options_.keeps_times ? reader.own_function().offset : 0};
}

void StackLedger::weigh(const HeldStack& stack, u64 period, Timestamp time) {
  Account& account = accounts_[stack.worker];
  if (stack.index >= account.weights.size()) account.weights.resize(stack.index + 1);
  account.weights[stack.index] += {1, period};
  if (options_.keeps_times) account.samples.push_back({time, period, stack.index, stack.offset});
}

void StackLedger::weigh_under(u32 root, const HeldStack& stack, u64 period, Timestamp time) {
  auto& rooted = accounts_[stack.worker].rooted;
  const u32 index = rooted.try_emplace({root, stack.index}, rooted.size()).first->second;
  weigh({stack.worker, index, stack.offset}, period, time);
}

void StackLedger::put_under_roots(Profile& part, const Account& account, const StackRoots& roots) {
  LargeVector<Stack> stacks(account.rooted.size());
  LargeVector<PlaceId> frames;
  for (const auto& [pair, index] : account.rooted) {
    const Stack& held = part.stacks[pair.second];
    const auto first = static_cast<u32>(frames.size());
    if (!roots.stand_alone) std::ranges::copy(part.chain(held), std::back_inserter(frames));
    const std::vector<SyntheticFrame>& root = roots.frames[pair.first];
    for (auto frame = root.rbegin(); frame != root.rend(); ++frame) {
      frames.push_back(PlaceId{static_cast<u32>(part.places.size())});
      part.places.push_back(part.synthetic_place(*frame));
    }
    stacks[index] = {held.origin, first, static_cast<u32>(frames.size() - first)};
    if (roots.stand_alone) stacks[index].origin.self = frames[first];
  }
  part.stacks = std::move(stacks);
  part.frames = std::move(frames);
}

void StackLedger::end_visit() {
  for (ProfileBuilder& builder : builders_) builder.end_visit();
}

Profile StackLedger::take(std::string event, WeightUnit unit, const StackRoots* roots) {
  StackTable sum;
  Weight total;
  for (size_t worker = 0; worker < builders_.size(); ++worker) {
    Account account = std::exchange(accounts_[worker], {});
    Profile part = builders_[worker].table().profile();
    if (roots != nullptr) put_under_roots(part, account, *roots);
    for (size_t stack = 0; stack < account.weights.size(); ++stack)
      total += part.stacks[stack].weight = account.weights[stack];
    part.samples = std::move(account.samples);
    drop_unused(part);
    sum.absorb(std::move(part));
  }
  Profile profile = sum.take();
  describe_profile(profile, session_, options_);
  profile.events = {{std::move(event), unit, total}};
  profile.groups = {EventSpan{}};
  return profile;
}

}  // namespace reperf
