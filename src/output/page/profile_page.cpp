#include "output/page/profile_page.h"

#include <absl/strings/escaping.h>
#include <protozero/buffer_string.hpp>
#include <protozero/varint.hpp>

#include <future>
#include <map>
#include <numeric>

#include "analysis/report/page/page_listings.h"
#include "output/report/annotation_text.h"

namespace reperf {
namespace {

/// Numbers as varints in Base64, which take half the room of JSON. model.js reads them.
class PackedNumbers {
 public:
  void add(u64 number) { protozero::add_varint_to_buffer(&bytes_, number); }
  void write(JsonWriter& json) const { json.value(absl::Base64Escape(bytes_)); }

 private:
  std::string bytes_;
};

/// How an event's periods are written: in multiples of a unit, and not at all if each sample has
/// one.
struct PeriodScale {
  u64 unit = 0;
  bool uniform = true;
};

template <class Visit>
void for_each_series(const PageProfile::Weights& weights, Visit visit) {
  for (size_t index = 0; index < weights.series.size(); ++index) {
    const size_t start = index > 0 ? weights.ends[index - 1] : 0;
    visit(weights.series[index],
          std::span(weights.cells).subspan(start, weights.ends[index] - start));
  }
}

std::vector<PeriodScale> period_scales(const Profile& profile, const PageProfile& page) {
  std::vector<PeriodScale> scales(profile.events.size());
  for (const PageProfile::Weights* weights : {&page.stacks, &page.instructions}) {
    for_each_series(
        *weights, [&](const PageProfile::Series& series, std::span<const PageProfile::Cell> cells) {
          PeriodScale& scale = scales[raw(series.event)];
          for (const auto& [slot, weight] : cells) {
            if (scale.uniform && scale.unit == 0 && weight.samples > 0)
              scale.unit = weight.period / weight.samples;
            if (scale.uniform && scale.unit > 0 && weight.period == weight.samples * scale.unit)
              continue;
            scale = {std::gcd(scale.unit, weight.period), false};
          }
        });
  }
  for (PeriodScale& scale : scales) scale.unit = std::max<u64>(scale.unit, 1);
  return scales;
}

/// Each series is its position less the last one's, its function, event, thread, state and number
/// of cells. Each cell is its slot, its samples, and its period unless that is uniform.
void write_weights(JsonWriter& json, const PageProfile::Weights& weights,
                   std::span<const PeriodScale> scales) {
  PackedNumbers numbers;
  u32 position = 0;
  for_each_series(
      weights, [&](const PageProfile::Series& series, std::span<const PageProfile::Cell> cells) {
        numbers.add(series.position - std::exchange(position, series.position));
        for (const u32 number : {raw(series.function), raw(series.event), series.thread})
          numbers.add(number);
        numbers.add(raw(series.state));
        numbers.add(cells.size());
        const PeriodScale& scale = scales[raw(series.event)];
        for (const auto& [slot, weight] : cells) {
          numbers.add(slot);
          numbers.add(weight.samples);
          if (!scale.uniform) numbers.add(weight.period / scale.unit);
        }
      });
  numbers.write(json);
}

/// Each node but the root is the distance to its parent, and its function.
void write_nodes(JsonWriter& json, const FlatTree& tree) {
  PackedNumbers numbers;
  for (u32 index = 1; index < tree.nodes.size(); ++index) {
    numbers.add(index - tree.nodes[index].parent);
    numbers.add(raw(tree.nodes[index].frame));
  }
  numbers.write(json);
}

void write_functions(JsonWriter& json, const Profile& profile) {
  std::map<std::string_view, size_t> module_numbers;
  std::vector<std::string_view> modules;
  json.key("functions").array([&] {
    for (const Place& place : profile.places) {
      const auto [module, added] =
          module_numbers.try_emplace(profile.module_name(place), modules.size());
      if (added) modules.push_back(module->first);
      json.values(profile.name_or_address(place), module->second, raw(profile.kind(place)));
    }
  });
  json.key("modules").array([&] {
    for (const std::string_view module : modules) json.value(module);
  });
}

void write_threads(JsonWriter& json, const PageProfile& page) {
  json.key("singleThreads").value(page.single_threads);
  json.key("threads").array([&] {
    for (const ThreadList::Thread& thread : page.threads)
      json.values(thread.full_name(), raw(thread.pid), raw(thread.tid));
  });
}

/// Each set of labels takes the place of a thread.
void write_store(JsonWriter& json, const PageProfile& page, const PageOfStore& store) {
  json.key("labels").array([&] {
    for (const Key* key : page.label_keys) json.value(key->name);
  });
  json.key("threads").array([&] {
    for (const std::vector<std::string_view>& texts : page.label_texts) {
      json.array([&] {
        for (const std::string_view text : texts) json.value(text);
      });
    }
  });
  if (store.hosts.empty()) return;
  json.key("coverage").object([&] {
    json.key("start").value(raw(store.periods.axis.first) / kNanosPerSecond);
    json.key("seconds").value(store.periods.axis.nanos / kNanosPerSecond);
    json.key("slots").value(store.periods.slots);
    json.key("hosts").array([&] {
      for (const std::string& host : store.hosts) json.value(host);
    });
    PackedNumbers numbers;
    for (const u8 percent : store.watched) numbers.add(percent);
    numbers.write(json.key("watched"));
  });
}

/// A track is its thread and its runs. Each run is its number of bins, and each state's share.
void write_tracks(JsonWriter& json, const PageProfile& page) {
  // By id, which keeps a process's threads together. The track of all the others stays last.
  std::vector<u32> order(page.tracks.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.begin() + page.single_threads, [&](u32 a, u32 b) {
    const ThreadList::Thread& first = page.threads[a];
    const ThreadList::Thread& second = page.threads[b];
    return std::pair(first.pid, first.tid) < std::pair(second.pid, second.tid);
  });
  json.key("event").value(raw(page.tracked_event.value_or(EventIndex{})));
  json.key("bins").value(StateTrack::kBins);
  json.key("whole").value(u32{StateTrack::kWhole});
  json.key("list").array([&] {
    for (const u32 thread : order) {
      PackedNumbers numbers;
      for (const StateTrack::Run& run : page.tracks[thread].runs) {
        numbers.add(run.bins);
        for (const u8 share : run.shares) numbers.add(share);
      }
      json.array([&] {
        json.value(thread);
        numbers.write(json);
      });
    }
  });
}

/// A line is its text, and then the instruction's offset unless it is source.
void write_listing(JsonWriter& json, PlaceId function, const Annotation& code) {
  json.key("function").value(raw(function));
  json.key("lines").array([&] {
    for (const AnnotatedInstruction& each : code.instructions) {
      if (!each.location.empty()) json.values(source_text(each));
      json.values(instruction_text(each), each.address - code.instructions[0].address);
    }
  });
}

void write_page_comparison(JsonWriter& json, const PageComparison& comparison) {
  json.key("nameHeading").value(comparison.name_heading);
  json.key("moduleHeading").value(comparison.module_heading);
  json.key("baselineOnly").value(comparison.baseline_only);
  json.key("byRatio").value(comparison.measure == DiffMeasure::ratio);
  json.key("byShare").value(comparison.measure == DiffMeasure::delta);
  json.key("pairs").array([&] {
    for (const PageComparison::Pair& pair : comparison.pairs) {
      json.object([&] {
        json.key("name").value(pair.name);
        json.key("hasAmounts").value(pair.has_amounts);
        json.key("lasts").value(pair.lasts);
        json.key("leftOut").array([&] {
          for (const Weight& weight : pair.left_out) json.values(weight.period, weight.samples);
        });
      });
    }
  });
}

}  // namespace

void write_profile_page(const Sink& sink, const PageFrame& frame, const Profile& profile,
                        PageStyle style) {
  const std::vector<PlaceId> hottest = hottest_functions(profile);
  // Reading the debug information takes as long as the rest of the page.
  auto listings = std::async(std::launch::async | std::launch::deferred, [&] {
    return PageListings(profile, hottest,
                        style.with_source ? CodeSources::all : CodeSources::binaries);
  });
  const PageProfile page = style.store != nullptr ? PageProfile(profile, style.store->periods)
                                                  : PageProfile(profile, hottest);
  const std::vector<PeriodScale> scales = period_scales(profile, page);
  write_page(sink, frame, [&](JsonWriter& json) {
    json.key("kind").value(style.comparison != nullptr ? "comparison" : "profile");
    if (style.comparison != nullptr) write_page_comparison(json, *style.comparison);
    json.key("withSource").value(style.with_source);
    json.key("slots").value(page.slots);
    json.key("nanos").value(page.axis.nanos);
    // In two parts, since JavaScript's numbers cannot hold every time.
    json.key("start").values(raw(page.axis.first) / kNanosPerSecond,
                             raw(page.axis.first) % kNanosPerSecond);
    style.store != nullptr ? write_store(json, page, *style.store) : write_threads(json, page);
    json.key("events").array([&] {
      for (size_t index = 0; index < scales.size(); ++index) {
        const ProfileEvent& event = profile.events[index];
        json.object([&] {
          json.key("name").value(event.name);
          json.key("samples").value(event.total.samples);
          json.key("isWall").value(event.is_wall_clock);
          json.key("isTime").value(event.unit == WeightUnit::nanoseconds);
          json.key("unit").value(scales[index].unit);
          json.key("uniform").value(scales[index].uniform);
        });
      }
    });
    if (page.tracked_event) json.key("tracks").object([&] { write_tracks(json, page); });
    write_functions(json, profile);
    write_nodes(json.key("nodes"), page.tree);
    write_weights(json.key("stacks"), page.stacks, scales);
    write_weights(json.key("instructions"), page.instructions, scales);
    const PageListings code = listings.get();
    json.key("listings").array([&] {
      for (const auto& listing : code.listed)
        json.object([&] { write_listing(json, listing.first, listing.second); });
    });
    json.key("unlisted").array([&] {
      for (const auto& [function, error] : code.unlisted)
        json.values(raw(function), std::string_view(error.what()), error.fix());
    });
  });
}

}  // namespace reperf
