#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>

#include "analysis/spans/span_engine.h"
#include "base/strings/formatted.h"
#include "format/files/sources/round_source.h"

namespace reperf {
namespace {

/// The total time of each owner, by tid.
using TimeByThread = std::map<i32, u64>;

/// A recording of the tracepoints t:first and t:second, each with the number fields `a` and `b`.
class TwoTracepoints {
 public:
  TwoTracepoints() {
    TracingData tracing{.page_size = 4096};
    for (const auto& [id, name] : {std::pair(1U, "first"), {2U, "second"}}) {
      tracing.formats["t"].push_back(
          formatted("name: {}\nID: {}\nformat:\n\tfield:u32 a;\toffset:0;\tsize:4;\tsigned:0;\n"
                    "\tfield:u32 b;\toffset:4;\tsize:4;\tsigned:0;\n\nprint fmt: \"\"\n",
                    name, id));
      EventAttr attr{.type = PERF_TYPE_TRACEPOINT,
                     .config = id,
                     .period = 1,
                     .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                                    PERF_SAMPLE_CPU | PERF_SAMPLE_RAW};
      attr.set(AttrFlag::sample_id_all);
      recording_.events.add(RecordedEvent(attr, name, {EventId{id}}));
    }
    recording_.features.tracing_data = encode_tracing_data(tracing);
  }

  [[nodiscard]] const Recording& recording() const { return recording_; }

  void hit(u32 event, u64 time, i32 cpu, i32 tid, u32 a = 0, u32 b = 0) {
    ByteWriter data;
    data.write_all(a, b, u32{0});
    Sample sample;
    static_cast<Stamp&>(sample) = {Pid{tid},           Tid{tid}, Timestamp{time},
                                   EventId{event + 1}, {},       Cpu{cpu}};
    sample.raw_data = data.bytes();
    recording_.events[EventIndex{event}].layout.encode(records_, sample);
  }

  TimeByThread run(const SpanRules& rules, SpanFilter filter = {}) {
    recording_.source =
        std::make_unique<RoundSource>([this, given = false](std::string& records) mutable {
          if (!given) records.append(records_.bytes());
          return std::exchange(given, true) ? RoundSource::Supply::end : RoundSource::Supply::round;
        });
    Session session(std::move(recording_), {.wants_symbols = false});
    SpanEngine engine({.filter = std::move(filter), .grouping = SpanGrouping::thread});
    engine.consume(session, rules);
    TimeByThread times;
    for (const SpanSection& section : engine.take(rules).sections)
      times[raw(section.owner.tid)] += section.sum().total();
    return times;
  }

 private:
  Recording recording_;
  ByteWriter records_;
};

KeyReader only_key(SpanRuleBuilder& rules) {
  return [namer = rules.add_names({})](Bytes) { return SpanKey{namer}; };
}

/// As with sched_switch: `first` begins a wait of thread `a`, and ends that of thread `b`.
TimeByThread waits_between_switches(SpanFilter filter) {
  TwoTracepoints trace;
  SpanRuleBuilder rules(trace.recording());
  rules.on("t:first", {SpanAction::begin, only_key(rules), {}, rules.field("t:first", "a")});
  rules.also_on("t:first", {SpanAction::end, {}, {}, rules.field("t:first", "b")});
  trace.hit(0, 10, 0, 5, 5, 6);
  trace.hit(0, 20, 0, 6, 6, 0);
  trace.hit(0, 50, 0, 0, 0, 5);
  trace.hit(0, 90, 0, 5, 5, 6);
  trace.hit(0, 95, 0, 6, 6, 0);
  return trace.run(rules.finish(""), std::move(filter));
}

TEST(SpanEngine, OneEventEndsASpanAndBeginsAnothers) {
  EXPECT_EQ(waits_between_switches({}), (TimeByThread{{0, 45}, {5, 40}, {6, 70}}));
}

TEST(SpanEngine, AFilterKeepsSpansThatOtherThreadsEnd) {
  EXPECT_EQ(waits_between_switches({.tids = {Tid{5}}}), (TimeByThread{{5, 40}}));
}

TimeByThread times_paired_by(PairedBy paired_by) {
  TwoTracepoints trace;
  SpanRuleBuilder builder(trace.recording());
  const IdentityReader request =
      paired_by == PairedBy::value ? builder.field("t:first", "a") : IdentityReader();
  builder.on("t:first", {SpanAction::begin, only_key(builder), {}, request});
  builder.on("t:second", {SpanAction::end, {}, {}, request});
  SpanRules rules = builder.finish("");
  rules.paired_by = paired_by;
  trace.hit(0, 10, 0, 5, 77);
  trace.hit(1, 11, 0, 0, 1);
  trace.hit(1, 12, 1, 6, 77);
  trace.hit(1, 13, 2, 5, 2);
  return trace.run(rules);
}

TEST(SpanEngine, TheRulesChooseTheIdentity) {
  EXPECT_EQ(times_paired_by(PairedBy::cpu), (TimeByThread{{5, 1}}));
  EXPECT_EQ(times_paired_by(PairedBy::value), (TimeByThread{{5, 2}}));
  EXPECT_EQ(times_paired_by(PairedBy::thread), (TimeByThread{{5, 3}}));
}

}  // namespace
}  // namespace reperf
