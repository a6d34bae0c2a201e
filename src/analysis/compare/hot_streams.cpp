#include "analysis/compare/hot_streams.h"

#include <algorithm>

namespace reperf {
namespace {

constexpr size_t kHotStreams = 5;

struct StreamSum {
  u64 samples = 0;
  u64 cycles = 0;
};

/// Numbers the names of places, alike in both profiles.
using StreamNames = std::map<std::string_view, u32>;
using StreamSums = std::map<std::vector<u32>, std::array<StreamSum, 2>>;

/// Returns the samples that have a path.
u64 add_streams(const Profile& profile, size_t side, const StreamNames& names, StreamSums& sums) {
  std::vector<u32> numbers;
  numbers.reserve(profile.places.size());
  for (const Place& place : profile.places) numbers.push_back(names.at(profile.name(place)));
  u64 total = 0;
  for (const Stack& stack : profile.stacks) {
    std::vector<u32> path;
    u64 cycles = 0;
    // The first frame is the sampled address, which would split each path into many.
    for (u32 at = stack.first_frame + 1; at < stack.first_frame + stack.frame_count; ++at) {
      path.push_back(numbers[raw(profile.frames[at])]);
      cycles += profile.outcomes[at].cycles;
    }
    if (path.empty()) continue;
    StreamSum& sum = sums[std::move(path)][side];
    sum.samples += stack.weight.samples;
    sum.cycles += cycles * stack.weight.samples;
    total += stack.weight.samples;
  }
  return total;
}

std::vector<const StreamSums::value_type*> hottest_streams(const StreamSums& sums) {
  std::vector<const StreamSums::value_type*> hot;
  for (size_t side = 0; side < 2; ++side) {
    std::vector<const StreamSums::value_type*> own;
    for (const auto& entry : sums) {
      if (entry.second[side].samples > 0) own.push_back(&entry);
    }
    std::ranges::stable_sort(own, std::greater(),
                             [&](const auto* entry) { return entry->second[side].samples; });
    own.resize(std::min(own.size(), kHotStreams));
    for (const auto* entry : own) {
      if (std::ranges::find(hot, entry) == hot.end()) hot.push_back(entry);
    }
  }
  return hot;
}

}  // namespace

std::vector<HotStream> compare_streams(const Profile& older, const Profile& newer) {
  StreamNames names;
  for (const Profile* profile : {&older, &newer}) {
    for (const Place& place : profile->places) names[profile->name(place)];
  }
  std::vector<std::string_view> texts;
  for (auto& [text, number] : names) {
    number = static_cast<u32>(texts.size());
    texts.push_back(text);
  }
  StreamSums sums;
  const std::array totals{add_streams(older, 0, names, sums), add_streams(newer, 1, names, sums)};

  std::vector<HotStream> streams;
  for (const auto* entry : hottest_streams(sums)) {
    HotStream& stream = streams.emplace_back();
    for (const u32 number : entry->first) stream.path.emplace_back(texts[number]);
    for (size_t side = 0; side < 2; ++side) {
      const auto [samples, cycles] = entry->second[side];
      if (samples > 0)
        stream.sides[side] = {percent_of(samples, totals[side]), (cycles + samples / 2) / samples};
    }
  }
  return streams;
}

}  // namespace reperf
