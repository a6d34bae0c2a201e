#include "reading/samples/chain_walker.h"

namespace reperf {
std::span<const Frame> ChainWalker::further_user_frames(Resolver& resolver, const Sample& sample,
                                                        u32 room) {
  frames_.clear();
  for (size_t i = 0; i < std::min<size_t>(sample.deferred_callchain.size(), room); ++i) {
    frames_.push_back(resolver.resolve(CpuMode::user, Address{sample.deferred_callchain[i]}));
    frames_.back().after_call = i > 0;
  }
  if (sample.branches_are_calls) {
    for (size_t word = 0; word < sample.branches.size() && frames_.size() < room;
         word += kWordsPerBranch)
      frames_.push_back(resolver.resolve(CpuMode::user, Address{sample.branches[word]}));
  } else if (Unwinder::applies_to(sample) && room > 0) {
    const UnwindResult result = unwinder_.unwind(resolver, sample, room, frames_);
    tally_.add(result, sample, frames_.empty() ? nullptr : frames_.back().binary);
  }
  return frames_;
}

std::span<const SourceFrame> ChainWalker::sources_of(const Frame& frame) {
  const SourceMap* map = frame.binary->source_map();
  if (map == nullptr) return {};
  const u64 offset = frame.offset - (frame.after_call ? 1 : 0);
  const auto [entry, added] = sources_.try_emplace(std::pair(frame.binary, offset));
  if (added) entry->second = map->frames_at(FileOffset{offset});
  return entry->second;
}

}  // namespace reperf
