#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "analysis/spans/span_pairer.h"

namespace reperf {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

/// A span's start and end.
using Times = std::pair<u64, u64>;

class Pairing {
 public:
  explicit Pairing(SpanPairer::Options options = {}) : pairer_(std::move(options)) {}

  void step(SpanAction action, u64 time, i32 cpu, i32 tid, i32 pid = 1) {
    const bool keyed = action != SpanAction::end;
    pairer_.apply({{SpanStep{.time = Timestamp{time},
                             .identity = thread_identity(Tid{tid}, Cpu{cpu}),
                             .pid = Pid{pid},
                             .tid = Tid{tid},
                             .cpu = Cpu{cpu},
                             .stack = SpanStackId{static_cast<u32>(time)},
                             .namer = keyed ? u8{0} : SpanKey::kNoNamer,
                             .action = action}}});
  }
  void begin(u64 time, i32 cpu = 0, i32 tid = 1) { step(SpanAction::begin, time, cpu, tid); }
  void end(u64 time, i32 cpu = 0, i32 tid = 1) { step(SpanAction::end, time, cpu, tid); }
  void lose(i32 cpu, SpanAction action = SpanAction::loss) {
    pairer_.apply({{SpanStep{.key = 5, .cpu = Cpu{cpu}, .action = action}}});
  }

  std::vector<Times> settle() {
    losses = pairer_.settle();
    std::vector<Times> times;
    for (const Span& span : std::exchange(pairer_.finished(), {})) {
      EXPECT_EQ(raw(span.stack), raw(span.start));
      times.emplace_back(raw(span.start), raw(span.end));
    }
    return times;
  }

  SpanLosses losses;

 private:
  SpanPairer pairer_;
};

TEST(SpanPairer, ABeginningReplacesAnUnfinishedSpan) {
  Pairing pairing;
  pairing.end(1);
  pairing.begin(2);
  pairing.begin(3);
  pairing.end(4);
  pairing.end(5);
  EXPECT_THAT(pairing.settle(), ElementsAre(Times(3, 4)));
}

TEST(SpanPairer, NestedSpansEndInnermostFirst) {
  Pairing pairing({.nests = true});
  pairing.begin(1);
  pairing.begin(2);
  pairing.end(3);
  pairing.begin(4);
  pairing.end(5);
  pairing.end(6);
  pairing.end(7);
  EXPECT_THAT(pairing.settle(), ElementsAre(Times(2, 3), Times(4, 5), Times(1, 6)));
}

TEST(SpanPairer, OpenSpansOutlastSettling) {
  Pairing pairing;
  pairing.begin(1);
  EXPECT_THAT(pairing.settle(), IsEmpty());
  pairing.step(SpanAction::restart, 2, 0, 1);
  pairing.end(3);
  EXPECT_THAT(pairing.settle(), ElementsAre(Times(1, 2), Times(2, 3)));
}

TEST(SpanPairer, IdleAndReapedTasksAreToldApartByCpu) {
  Pairing pairing;
  pairing.begin(1, 0, 0);
  pairing.begin(2, 1, 0);
  pairing.begin(3, 0, -1);
  pairing.end(4, 1, -1);
  pairing.end(5, 0, 0);
  pairing.end(6, 1, 0);
  pairing.end(7, 0, -1);
  EXPECT_THAT(pairing.settle(), ElementsAre(Times(1, 5), Times(2, 6), Times(3, 7)));
}

TEST(SpanPairer, AReusedTidEndsNoSpanOfItsFormerThread) {
  Pairing pairing;
  pairing.begin(1);
  pairing.step(SpanAction::end, 2, 0, 1, 99);
  pairing.begin(3, 0, 2);
  pairing.step(SpanAction::thread_exit, 4, 0, 2);
  pairing.end(5, 0, 2);
  EXPECT_THAT(pairing.settle(), IsEmpty());
}

TEST(SpanPairer, ALossVoidsOnlySpansThatBeginOrEndOnItsCpu) {
  Pairing pairing;
  pairing.begin(1, 0, 1);
  pairing.begin(2, 1, 2);
  pairing.begin(3, 1, 3);
  pairing.begin(4, 0, 4);
  pairing.lose(0);
  pairing.begin(5, 0, 5);
  pairing.end(6, 1, 1);
  pairing.end(7, 0, 2);
  pairing.end(8, 1, 3);
  pairing.end(9, 0, 5);
  EXPECT_THAT(pairing.settle(), ElementsAre(Times(3, 8), Times(5, 9)));
  EXPECT_EQ(pairing.losses.lost_events, 5);
  // The one that never ended is among them, and is counted only once.
  EXPECT_EQ(pairing.losses.voided_spans, 3);
  pairing.end(10, 0, 4);
  EXPECT_THAT(pairing.settle(), IsEmpty());
  EXPECT_EQ(pairing.losses.voided_spans, 0);
}

TEST(SpanPairer, ALossOnAnUnknownCpuVoidsAll) {
  Pairing pairing;
  pairing.begin(1, 0, 1);
  pairing.begin(2, 1, 2);
  pairing.end(3, 2, 2);
  pairing.lose(raw(Cpu::any));
  pairing.end(4, 0, 1);
  EXPECT_THAT(pairing.settle(), IsEmpty());
  EXPECT_EQ(pairing.losses.voided_spans, 2);
}

TEST(SpanPairer, AMovedSpanWaitsUntilItsFirstCpuHasWrittenAgain) {
  for (const SpanAction loss : {SpanAction::loss, SpanAction::final_loss}) {
    Pairing pairing;
    pairing.begin(1, 0, 1);
    pairing.end(2, 1, 1);
    pairing.begin(3, 0, 2);
    pairing.end(4, 1, 2);
    pairing.lose(0, loss);
    EXPECT_THAT(pairing.settle(), ElementsAre(Times(1, 2)));
    EXPECT_EQ(pairing.losses.voided_spans, 1);
  }
}

TEST(SpanPairer, ALossVoidsAWholeNest) {
  Pairing pairing({.nests = true});
  pairing.begin(1, 0);
  pairing.begin(2, 1);
  pairing.lose(1);
  pairing.end(3, 0);
  pairing.end(4, 0);
  EXPECT_THAT(pairing.settle(), IsEmpty());
  EXPECT_EQ(pairing.losses.voided_spans, 2);
}

}  // namespace
}  // namespace reperf
