#include <gtest/gtest.h>

#include <map>
#include <set>

#include "analysis/profile/fading_profile.h"
#include "analysis/profile/projection.h"
#include "analysis/profile/stacks/profile_merger.h"
#include "analysis/profile/stacks/stack_table.h"
#include "analysis/report/table/histogram.h"
#include "base/threads/parallel.h"
#include "support/property.h"

namespace reperf {
namespace {

using Names = std::vector<std::string>;

Profile empty_profile() {
  Profile profile;
  profile.events = {{"event"}};
  profile.groups = {EventSpan{}};
  profile.label_keys = {&kCommKey};
  return profile;
}

/// The chain is innermost first.
void add_stack(Profile& profile, const std::string& thread, const Names& chain, u64 samples) {
  const auto first = static_cast<u32>(profile.frames.size());
  for (const std::string& name : chain) {
    profile.frames.push_back(PlaceId{static_cast<u32>(profile.places.size())});
    profile.places.push_back(profile.synthetic_place({name}));
  }
  profile.label_sets.push_back({{0, thread}});
  const LabelSetId labels{static_cast<u32>(profile.label_sets.size() - 1)};
  const Weight weight{samples, 1000 * samples};
  profile.stacks.push_back({{EventIndex{0}, labels, profile.frames[first]},
                            first,
                            static_cast<u32>(chain.size()),
                            weight});
  profile.events[0].total += weight;
}

Profile summed(Profile profile) {
  StackTable table;
  table.absorb(std::move(profile));
  return table.take();
}

Names names_of(const Profile& profile, const Stack& stack) {
  Names names;
  for (const PlaceId frame : profile.chain(stack))
    names.emplace_back(profile.name(profile.place(frame)));
  return names;
}

Profile random_profile(Choices& choose) {
  Profile profile = empty_profile();
  do {
    Names chain(1 + choose.below(5));
    for (std::string& name : chain)
      name = std::string(1, static_cast<char>('a' + choose.below(12)));
    add_stack(profile, choose.below(2) == 0 ? "one" : "two", chain, 1 + choose.below(9));
  } while (!choose.exhausted());
  return profile;
}

void add_periods(const Profile& profile, std::map<Names, u64>& sums) {
  for (const Stack& stack : profile.stacks) {
    Names key = names_of(profile, stack);
    key.push_back(profile.label_sets[raw(stack.origin.labels)][0].text);
    sums[key] += stack.weight.period;
  }
}

TEST(ProfileMerger, KeepsEachStackAndEachChainOnce) {
  check_property([](Choices& choose) {
    const Profile listed = random_profile(choose);
    std::vector<Profile> parts(5, listed);
    std::map<Names, u64> expected;
    for (size_t number = 0; number < parts.size(); ++number) {
      parts[number].stacks.resize(listed.stacks.size() / (number + 1));
      parts[number].label_sets[0][0].text = std::to_string(number);
      add_periods(parts[number], expected);
    }
    ProfileMerger merger(3);
    parallel_for(parts.size(), 3,
                 [&](size_t number, unsigned) { merger.absorb(summed(parts[number])); });
    std::set<Names> chains;
    for (const auto& [key, period] : expected) chains.emplace(key.begin(), key.end() - 1);
    size_t frames = 0;
    for (const Names& chain : chains) frames += chain.size();
    for (const Profile& merged : {merger.copy(), merger.take()}) {
      std::map<Names, u64> found;
      add_periods(merged, found);
      EXPECT_EQ(found, expected);
      EXPECT_EQ(merged.stacks.size(), expected.size());
      EXPECT_EQ(merged.frames.size(), frames);
      EXPECT_TRUE(std::ranges::is_sorted(merged.label_sets));
    }
  });
}

TEST(Histogram, IsTheSameWhenWorkersShareItsThreads) {
  Profile listed = empty_profile();
  listed.events.push_back({"other"});
  listed.groups = {{EventIndex{0}, 2}};
  add_stack(listed, "seed", {"a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l"}, 1);
  for (const char* thread : {"one", "two"}) listed.label_sets.push_back({{0, thread}});
  for (u64 index = 1; index < 12'000; ++index) {
    const auto first = static_cast<u32>(listed.frames.size());
    const u64 bits = index * kOddMixer;
    for (u32 at = 0; at < 14; ++at)
      listed.frames.push_back(PlaceId{static_cast<u32>(bits >> 4 * at) % 12});
    listed.stacks.push_back({{EventIndex{index % 4 == 0 ? 1U : 0U},
                              LabelSetId{index % 7 == 0 ? 1U : 2U}, listed.frames[first]},
                             first,
                             14,
                             {1, index}});
    listed.events[raw(listed.stacks.back().origin.event)].total += {1, index};
  }
  const Profile profile = summed(listed);
  const auto figures = [&](unsigned jobs) {
    const Histogram histogram = build_histograms(profile, {.keys = {{&kCommKey, &kSymbolKey}},
                                                           .children = true,
                                                           .by_mode = true,
                                                           .call_trees = true,
                                                           .min_branch_percent = 5,
                                                           .jobs = jobs})
                                    .at(0);
    std::vector<u64> all;
    for (const Row& row : histogram.rows) {
      all.insert(all.end(), {raw(row.labels), raw(row.group), row.depth, row.figures.total_period,
                             row.figures.self.period, histogram.figures(row, 1).total_period});
      for (const CallNode& node : histogram.trees[row.tree]) all.push_back(node.total.period);
    }
    return all;
  };
  EXPECT_EQ(figures(4), figures(1));
}

TEST(Histogram, HasTheSumsOfAPlainCount) {
  check_property([](Choices& choose) {
    const Profile listed = random_profile(choose);
    // For each thread and function, its own period and that with its callees.
    std::map<Names, std::pair<u64, u64>> expected;
    for (const Stack& stack : listed.stacks) {
      const std::string& thread = listed.label(stack.origin.labels, kCommKey).text;
      const Names chain = names_of(listed, stack);
      expected[{thread, chain[0]}].first += stack.weight.period;
      for (const std::string& name : std::set(chain.begin(), chain.end()))
        expected[{thread, name}].second += stack.weight.period;
    }
    const Profile profile = summed(listed);
    const auto histograms =
        build_histograms(profile, {.keys = {{&kCommKey, &kSymbolKey}}, .children = true});
    decltype(expected) found;
    for (const Row& row : histograms.at(0).rows)
      found[{profile.label(row.labels, kCommKey).text, std::string(profile.name(row.place))}] = {
          row.figures.self.period, row.figures.total_period};
    ASSERT_EQ(found, expected);
    ASSERT_EQ(histograms[0].rows.size(), expected.size());
    ASSERT_TRUE(std::ranges::is_sorted(histograms[0].rows, std::greater(),
                                       [](const Row& row) { return row.figures.total_period; }));
  });
}

TEST(FlatTree, LeadsFromEachStackBackThroughItsChain) {
  check_property([](Choices& choose) {
    const Profile profile = summed(random_profile(choose));
    const FlatTree tree(profile);
    for (size_t stack = 0; stack < profile.stacks.size(); ++stack) {
      std::vector<PlaceId> path;
      for (u32 node = tree.node_of_stack[stack]; node != 0; node = tree.nodes[node].parent)
        path.push_back(tree.nodes[node].frame);
      ASSERT_TRUE(std::ranges::equal(path, profile.chain(profile.stacks[stack])));
    }
    std::set<std::pair<u32, PlaceId>> edges;
    for (const FlatTree::Node& node : std::span(tree.nodes).subspan(1))
      ASSERT_TRUE(edges.emplace(node.parent, node.frame).second);
  });
}

TEST(CallTree, LeavesOutLightBranchesButNotTheirWeight) {
  Profile listed = empty_profile();
  add_stack(listed, "t", {"heavy", "run", "main"}, 90);
  add_stack(listed, "t", {"light", "run", "main"}, 1);
  add_stack(listed, "t", {"run", "main"}, 9);
  const Profile profile = summed(listed);
  const std::vector<StackPart> tails{{0, 0}, {1, 0}, {2, 0}};
  const std::vector<CallNode> roots = heavy_branches(profile, tails, ChainOrder::caller, 5000);
  ASSERT_EQ(roots.size(), 1);
  EXPECT_EQ(roots[0].frames.size(), 2);
  EXPECT_EQ(roots[0].total.samples, 100);
  EXPECT_EQ(roots[0].own.samples, 9);
  ASSERT_EQ(roots[0].children.size(), 1);
  EXPECT_EQ(profile.name(profile.place(roots[0].children[0].frames[0])), "heavy");
}

TEST(FadingProfile, IsFairToWeightThatIsSpreadOverManyStacks) {
  FadingProfile fading;
  for (int refresh = 0; refresh < 60; ++refresh) {
    Profile recent = empty_profile();
    add_stack(recent, "narrow", {"only"}, 100);
    for (int stack = 0; stack < 100; ++stack) add_stack(recent, "wide", {std::to_string(stack)}, 1);
    fading.fade();
    fading.add(std::move(recent));
  }
  const auto histograms = build_histograms(fading.profile(), {.keys = {{&kCommKey}}});
  ASSERT_EQ(histograms.at(0).rows.size(), 2);
  for (const Row& row : histograms[0].rows)
    EXPECT_NEAR(percent_of(row.figures.self.period, histograms[0].totals[0].period), 50, 0.5);
}

TEST(FadingProfile, ForgetsAllInTheEnd) {
  Profile profile = empty_profile();
  add_stack(profile, "t", {"once"}, 3);
  FadingProfile fading;
  fading.add(std::move(profile));
  for (int refresh = 0; refresh < 24; ++refresh) fading.fade();
  EXPECT_TRUE(fading.profile().stacks.empty() && fading.profile().places.empty() &&
              fading.profile().label_sets.empty());
  EXPECT_EQ(fading.profile().events[0].total, Weight());
}

TEST(Projection, PutsTheKeysOfSamplesAtTheRoot) {
  Profile profile = empty_profile();
  add_stack(profile, "thread", {"inner", "outer"}, 1);
  project(profile, {.keys = {{&kCommKey, &kSymbolKey}}});
  EXPECT_EQ(names_of(profile, profile.stacks[0]), (Names{"inner", "outer", "thread"}));
}

TEST(SortKeys, TakeAbbreviationsAdditionsAndThePlaceOfTheWeight) {
  EXPECT_EQ(parse_sort_keys("sym, tid", {}).list, (std::vector{&kSymbolKey, &kThreadKey}));
  EXPECT_EQ(parse_sort_keys("+tgid,comm", {{&kCommKey}}).list,
            (std::vector{&kCommKey, &kProcessKey}));
  EXPECT_EQ(parse_sort_keys("time,overhead,sym", {}).before_weight, 1);
  EXPECT_THROW(parse_sort_keys("overhead", {}), Error);
}

}  // namespace
}  // namespace reperf
