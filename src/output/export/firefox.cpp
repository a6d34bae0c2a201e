#include "output/export/firefox.h"

#include <absl/container/flat_hash_map.h>
#include <algorithm>
#include "analysis/compare/paired_differences.h"
#include "analysis/report/call_tree.h"
#include "analysis/report/threads/thread_list.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "output/text/json.h"
#include "output/text/numbers.h"

namespace reperf {
namespace {

constexpr int kGeckoVersion = 27;

/// A table's rows are arrays, and its schema says which column is where.
template <class WriteRows>
void write_gecko_table(JsonWriter& json, std::string_view name,
                       std::initializer_list<std::string_view> columns, WriteRows write_rows) {
  json.key(name).object([&] {
    json.key("schema").object([&] {
      for (const std::string_view& column : columns)
        json.key(column).value(&column - columns.begin());
    });
    json.key("data").array(write_rows);
  });
}

/// Each thread has tables of its own.
class GeckoThread {
 public:
  GeckoThread(const Profile& profile, const FlatTree& tree) : profile_(profile), tree_(tree) {}

  void write(JsonWriter& json, const ThreadList::Thread& thread,
             std::span<const TimedStack> samples, Timestamp start) {
    json.key("name").value(thread.full_name());
    json.key("processType").value("default");
    json.key("pid").value(raw(thread.pid));
    json.key("tid").value(raw(thread.tid));
    json.key("registerTime").value(0);
    json.key("unregisterTime").null();
    write_gecko_table(json, "markers",
                      {"name", "startTime", "endTime", "phase", "category", "data"}, [] {});
    write_gecko_table(json, "samples", {"stack", "time", "eventDelay"}, [&] {
      for (const TimedStack& sample : samples)
        json.values(stack_of(tree_.node_of_stack[sample.stack]), in_millis(sample.time - start), 0);
    });
    write_gecko_table(json, "stackTable", {"frame", "prefix"}, [&] {
      for (const auto& [frame, prefix] : stacks_)
        json.verbatim(prefix < 0 ? formatted("[{},null]", frame)
                                 : formatted("[{},{}]", frame, prefix));
    });
    write_gecko_table(
        json, "frameTable",
        {"location", "relevantForJS", "innerWindowID", "implementation", "line", "column",
         "category", "subcategory"},
        [&] {
          for (size_t frame = 0; frame < frames_.size(); ++frame)
            json.verbatim(formatted("[{},false,0,null,null,null,{},0]", frame,
                                    raw(profile_.kind(profile_.place(frames_[frame])))));
        });
    json.key("stringTable").array([&] {
      for (const PlaceId frame : frames_) {
        const Place& place = profile_.place(frame);
        const std::string_view module = profile_.module_name(place);
        json.value(profile_.name_or_address(place) +
                   (module.empty() ? "" : formatted(" (in {})", module)));
      }
    });
  }

 private:
  i64 stack_of(u32 node) {
    std::vector<u32> missing;
    for (; node != 0 && !stack_indexes_.contains(node); node = tree_.nodes[node].parent)
      missing.push_back(node);
    i64 index = node == 0 ? -1 : stack_indexes_[node];
    for (auto each = missing.rbegin(); each != missing.rend(); ++each) {
      const auto [frame, added] =
          frame_indexes_.try_emplace(tree_.nodes[*each].frame, frames_.size());
      if (added) frames_.push_back(frame->first);
      stacks_.emplace_back(frame->second, index);
      index = stack_indexes_[*each] = std::ssize(stacks_) - 1;
    }
    return index;
  }

  const Profile& profile_;
  const FlatTree& tree_;
  std::vector<PlaceId> frames_;
  std::vector<std::pair<size_t, i64>> stacks_;
  absl::flat_hash_map<PlaceId, size_t> frame_indexes_;
  absl::flat_hash_map<u32, i64> stack_indexes_;
};

/// In nanoseconds. Unless the event is a clock, it is the median gap between a thread's samples.
double sampling_interval(const ProfileEvent& event,
                         std::span<const std::vector<TimedStack>> threads) {
  if (event.unit == WeightUnit::nanoseconds && event.total.samples > 0)
    return static_cast<double>(event.total.period) / static_cast<double>(event.total.samples);
  std::vector<double> gaps;
  for (const std::vector<TimedStack>& samples : threads) {
    for (size_t at = 1; at < samples.size(); ++at) {
      if (const u64 gap = samples[at].time - samples[at - 1].time; gap > 0)
        gaps.push_back(static_cast<double>(gap));
    }
  }
  return gaps.empty() ? kNanosPerMilli : median(std::move(gaps));
}

void write_gecko_meta(JsonWriter& json, const std::string& title, double interval, u64 unix_nanos) {
  json.key("version").value(kGeckoVersion);
  json.key("product").value(title);
  json.key("interval").value(interval);
  json.key("startTime").value(in_millis(unix_nanos));
  json.key("shutdownTime").null();
  for (const char* name : {"processType", "debug", "gcpoison", "asyncstack"})
    json.key(name).value(0);
  json.key("stackwalk").value(1);
  json.key("presymbolicated").value(true);
  json.key("markerSchema").values();
  json.key("categories").array([&] {
    // In the order of CodeKind. The profiler needs a grey one as its default.
    for (const auto& category : {std::pair("User", "yellow"),
                                 {"Kernel", "orange"},
                                 {"Guest", "purple"},
                                 {"JIT", "green"},
                                 {"Inlined", "lightblue"},
                                 {"Other", "grey"}}) {
      json.object([&] {
        json.key("name").value(category.first);
        json.key("color").value(category.second);
        json.key("subcategories").values("Other");
      });
    }
  });
}

}  // namespace

void write_firefox(const Sink& sink, const Profile& profile, EventIndex event,
                   const std::string& title, u64 unix_nanos) {
  const FlatTree tree(profile);
  const ThreadList threads(profile);
  std::vector<std::vector<TimedStack>> of_thread(threads.threads.size());
  Timestamp start{~u64{0}};
  for (const TimedStack& sample : profile.samples) {
    const StackOrigin& origin = profile.stacks[sample.stack].origin;
    if (origin.event != event) continue;
    of_thread[threads.index_of(origin.labels)].push_back(sample);
    start = std::min(start, sample.time);
  }
  for (std::vector<TimedStack>& samples : of_thread) {
    std::sort(samples.begin(), samples.end(), [&](const TimedStack& a, const TimedStack& b) {
      return std::tie(a.time, tree.node_of_stack[a.stack]) <
             std::tie(b.time, tree.node_of_stack[b.stack]);
    });
  }
  const double interval = sampling_interval(profile.event(event), of_thread) / kNanosPerMilli;

  TextBuffer out;
  JsonWriter json(out);
  json.object([&] {
    // The format has no field for losses, and the viewer always shows the title.
    const u64 lost = profile.losses.samples;
    const std::string product =
        lost > 0 ? formatted("{} (lost {})", title, counted(lost, "sample")) : title;
    json.key("meta").object([&] { write_gecko_meta(json, product, interval, unix_nanos); });
    for (const char* name : {"libs", "pausedRanges", "processes"}) json.key(name).values();
    json.key("threads").array([&] {
      for (size_t thread = 0; thread < of_thread.size(); ++thread) {
        const std::vector<TimedStack>& samples = of_thread[thread];
        if (!samples.empty())
          json.object([&] {
            GeckoThread(profile, tree).write(json, threads.threads[thread], samples, start);
          });
        out.flush_to(sink);
      }
    });
  });
  out.put('\n');
  out.flush_to(sink);
}

}  // namespace reperf
