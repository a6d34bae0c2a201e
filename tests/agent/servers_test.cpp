#include <gtest/gtest.h>

#include <future>

#include "agent/receivers/profile_parts.h"
#include "agent/serving/agent_metrics.h"
#include "agent/serving/profile_windows.h"
#include "analysis/keys/cgroup_owners.h"

namespace reperf {
namespace {

using namespace std::chrono_literals;

/// In which each of the units "u0", "u1" and so on has one sample, of a second.
IntervalProfile interval_of_units(u32 units, std::chrono::milliseconds length) {
  IntervalProfile interval{.length = length};
  Profile& profile = interval.profile;
  profile.events.push_back({"cpu-clock:u", WeightUnit::nanoseconds});
  profile.label_keys = {&kUnitKey};
  profile.places.push_back(profile.synthetic_place({"main", "program"}));
  profile.frames.push_back(PlaceId{0});
  for (u32 unit = 0; unit < units; ++unit) {
    profile.label_sets.emplace_back(1)[0].text = "u" + std::to_string(unit);
    profile.stacks.push_back({{.labels = LabelSetId{unit}}, 0, 1, {1, kNanosPerSecond}});
  }
  return interval;
}

TEST(AgentMetrics, SeriesAreBoundedAndForgotten) {
  AgentMetrics metrics;
  const auto has = [&](const std::string& unit, const std::string& seconds) {
    const std::string series = "{unit=\"" + unit + R"(",container="",pod="",vm=""} )" + seconds;
    return metrics.text({}).find(series) != std::string::npos;
  };
  metrics.add(interval_of_units(1007, 1min));
  metrics.add(interval_of_units(1, 15min));
  EXPECT_TRUE(has("u0", "2\n") && has("u999", "1\n") && has("[other]", "7\n"));
  EXPECT_FALSE(has("u1000", ""));
  metrics.add(interval_of_units(1, 1min));
  EXPECT_TRUE(has("u0", "3\n"));
  EXPECT_FALSE(has("u999", "") || has("[other]", ""));
}

TEST(ProfileWindows, SkipsWhatWasSampledLongBeforeTheRequest) {
  ProfileWindows windows;
  auto window =
      std::async(std::launch::async, [&] { return windows.collect(2s, [] { return false; }); });
  while (!windows.is_wanted()) std::this_thread::yield();
  windows.add(interval_of_units(5, 1h));
  for (const u32 units : {1, 2, 3}) windows.add(interval_of_units(units, 1s));
  const IntervalProfile sum = window.get();
  EXPECT_EQ(sum.length, 2s);
  EXPECT_EQ(sum.profile.stacks.size(), 2U);
  EXPECT_FALSE(windows.is_wanted());
}

TEST(ProfileParts, HoldNoMoreStacksThanPyroscopeTakes) {
  const IntervalProfile interval = interval_of_units(15'001, 1min);
  std::vector<size_t> sizes;
  cut_into_parts(interval, row_labels(interval.profile),
                 [&](const ProfilePart& part) { sizes.push_back(part.profile.stacks.size()); });
  EXPECT_EQ(sizes, (std::vector<size_t>{15'000, 1}));
}

TEST(ServerNames, ALongLabelIsCutBetweenCharacters) {
  IntervalProfile interval = interval_of_units(1, 1min);
  interval.profile.label_sets[0][0].text = std::string(2047, 'x') + "é";
  EXPECT_EQ(row_labels(interval.profile)[0][0].second, std::string(2047, 'x'));
}

TEST(ServerNames, ContainersAndPodsFollowTheConventions) {
  const auto renamed = [](const char* name, const char* value) {
    NamedLabels labels;
    labels.emplace_back(name, value);
    use_conventional_names(labels);
    std::string text;
    for (const auto& label : labels) text += label.first + "=" + label.second + " ";
    return text;
  };
  EXPECT_EQ(renamed("container", "0123456789ab"), "container.id=0123456789ab ");
  EXPECT_EQ(renamed("container", "nginx-proxy1"), "container.name=nginx-proxy1 ");
  EXPECT_EQ(renamed("pod", "shop/cart"), "k8s.pod.name=cart k8s.namespace.name=shop ");
  EXPECT_EQ(renamed("pod", "72f7f152-440c"), "k8s.pod.uid=72f7f152-440c ");
  EXPECT_EQ(renamed("unit", "a.service"), "unit=a.service ");
}

}  // namespace
}  // namespace reperf
