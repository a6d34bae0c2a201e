#include "kernel/opening/grid_opening.h"

#include <gmock/gmock.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <latch>
#include <thread>

#include "kernel/events/event_parser.h"
#include "kernel/machine/topology.h"
#include "support/scratch.h"

namespace reperf {
namespace {

using enum AttrFlag;

size_t open_descriptors() { return list_directory("/proc/self/fd").size(); }

size_t open_cells(const EventGrid& grid) {
  size_t count = 0;
  for (size_t at = 0; at < grid.size(); ++at) count += grid.fd(at) >= 0 ? 1 : 0;
  return count;
}

EventSpec event_named(std::string_view name) {
  return parse_events(name, {PmuCatalog("/nonexistent")})[0];
}

/// Real events on threads of this process, with faults injected between them and the kernel.
class GridOpening : public testing::Test {
 protected:
  void SetUp() override {
    perf_event_attr clock{
        .type = PERF_TYPE_SOFTWARE, .size = sizeof clock, .exclude_kernel = 1, .exclude_hv = 1};
    if (!UniqueFd(static_cast<int>(::syscall(SYS_perf_event_open, &clock, 0, -1, -1, 0)))) {
      GTEST_SKIP() << "this user may not open events";
    }
  }

  void TearDown() override { finished_.count_down(); }

  EventGrid make_grid(std::string_view events, size_t thread_count, unsigned jobs = 1) {
    while (tasks_.size() < thread_count) {
      std::atomic<Tid> tid = Tid::none;
      threads_.emplace_back([&tid, this] {
        tid = Tid{::gettid()};
        finished_.wait();
      });
      while (tid == Tid::none) std::this_thread::yield();
      tasks_.push_back({Pid{::getpid()}, tid});
    }
    CpuList cpus = Topology().online();
    cpus.resize(std::min<size_t>(cpus.size(), 2));
    return {parse_events(events, {}),
            cpus,
            {tasks_.begin(), tasks_.begin() + static_cast<std::ptrdiff_t>(thread_count)},
            jobs};
  }

  /// Fails with `error` whenever that cell is opened, up to `times` times.
  static EventOpener failing_at(const EventGrid& grid, Cell cell, int error, int times) {
    return [&grid, cell, error,
            left = std::make_shared<std::atomic<int>>(times)](const OpenRequest& request) {
      const bool here = request.target == raw(grid.threads()[cell.thread].tid) &&
                        request.cpu == grid.cpus()[cell.cpu] &&
                        request.attr.config == grid.events()[cell.event].attr.config;
      return here && (*left)-- > 0 ? -error : open_kernel_event(request);
    };
  }

  /// Checks the outcome of an error that persists in one cell.
  void expect_policy(Purpose purpose, size_t position, int error) {
    constexpr size_t kThreads = 3;
    EventGrid grid = make_grid("{task-clock,faults}:uH,cs:uH", kThreads);
    const Cell cell = grid.cell(position);
    DroppedEvents dropped;
    const std::string failure = error_of([&] {
      dropped = open_grid(
          grid,
          {.purpose = purpose, .opener = failing_at(grid, cell, error, 1000), .kernel = {{6, 1}}});
    });
    const bool unsupported = testing::Value(
        error, testing::AnyOf(EINVAL, EOPNOTSUPP, ENOENT, ENXIO, ENODEV, EBADF, E2BIG, ENOSPC));
    if (error == ESRCH) {
      EXPECT_TRUE(failure.empty() && grid.has_lost_thread(cell.thread));
      EXPECT_EQ(open_cells(grid), grid.size() / kThreads * (kThreads - 1));
    } else if (unsupported && purpose == Purpose::counting) {
      EXPECT_TRUE(failure.empty() && dropped.size() == 1 && dropped.contains(cell.event));
      EXPECT_EQ(open_cells(grid), grid.size() / 3 * 2);
    } else {
      EXPECT_THAT(failure, testing::StartsWith("cannot open '" + grid.events()[cell.event].name));
    }
  }

 private:
  std::latch finished_{1};
  std::vector<Task> tasks_;
  std::vector<std::jthread> threads_;
};

TEST_F(GridOpening, AnyErrnoInAnyCellFollowsThePolicyAndLeaksNothing) {
  const size_t cells = make_grid("{task-clock,faults}:uH,cs:uH", 3).size();
  const size_t before = open_descriptors();
  for (const Purpose purpose : {Purpose::counting, Purpose::sampling}) {
    for (size_t position = 0; position < cells; ++position) {
      for (int error = 1; error <= EHWPOISON; ++error) {
        SCOPED_TRACE(testing::Message() << "errno " << error << " at cell " << position);
        expect_policy(purpose, position, error);
        ASSERT_EQ(open_descriptors(), before);
      }
    }
  }
}

TEST_F(GridOpening, TheLowerLayerStopsAtAFailureAndResumesThere) {
  EventGrid grid = make_grid("task-clock:u,faults:u", 3);
  const size_t position = grid.position({1, 0, 1});
  const EventOpener opener = failing_at(grid, grid.cell(position), EIO, 1);
  const OpenFailure failure = grid.open_range(0, grid.size(), opener).value_or(OpenFailure{});
  EXPECT_EQ(std::pair(failure.position, failure.error), std::pair(position, EIO));
  EXPECT_EQ(open_cells(grid), position);
  EXPECT_FALSE(grid.open_range(position, grid.size(), opener));
  EXPECT_EQ(open_cells(grid), grid.size());
}

TEST_F(GridOpening, PassingFaultsCostNothingEvenAmongWorkers) {
  for (const int error : {EINVAL, ENODEV, EMFILE}) {
    EventGrid grid = make_grid("{task-clock,faults,cs,migrations}:u", 140, 4);
    EXPECT_TRUE(open_grid(grid, {.opener = failing_at(grid, {100, 0, 2}, error, 1)}).empty());
    EXPECT_EQ(open_cells(grid), grid.size());
  }
}

TEST_F(GridOpening, AFatalFaultAmongWorkersLeaksNothing) {
  make_grid("cs:u", 140);
  const size_t before = open_descriptors();
  {
    EventGrid grid = make_grid("{task-clock,faults,cs,migrations}:u", 140, 4);
    EXPECT_THROW(open_grid(grid, {.opener = failing_at(grid, {70, 0, 3}, EBUSY, 1)}), Error);
  }
  EXPECT_EQ(open_descriptors(), before);
}

TEST_F(GridOpening, AWeakGroupIsBrokenUp) {
  EventGrid grid = make_grid("{task-clock,faults,cs}:uW", 2);
  std::vector<std::string> explained;
  open_grid(grid, {.opener =
                       [](const OpenRequest& request) {
                         return request.group_fd >= 0 ? -EINVAL : open_kernel_event(request);
                       },
                   .explain = [&](std::string_view text) { explained.emplace_back(text); }});
  EXPECT_EQ(open_cells(grid), grid.size());
  EXPECT_EQ(grid.leader_of(2), 2U);
  EXPECT_THAT(explained, testing::Contains(testing::HasSubstr("weak group")));
}

/// Follows the policy until the event opens on a kernel that `refusal` describes.
EventSpec settle(EventSpec event, FailureContext context,
                 const std::function<int(const EventAttr&)>& refusal) {
  while (const int error = refusal(event.attr)) {
    Fallback fallback = choose_fallback(event, error, context);
    if (fallback.remedy != Remedy::change_event) return {};
    event = std::move(fallback.changed);
  }
  return event;
}

TEST(FallbackPolicy, StepsPrecisionDownOnlyWhenAskedTo) {
  const auto up_to_one = [](const EventAttr& attr) { return attr.precise_ip > 1 ? EOPNOTSUPP : 0; };
  const EventSpec best = settle(event_named("instructions:P"), {Purpose::sampling}, up_to_one);
  EXPECT_EQ(std::pair(best.name, best.attr.precise_ip),
            std::pair(std::string("instructions:P"), 1U));
  EXPECT_EQ(settle(event_named("instructions:ppp"), {Purpose::sampling}, up_to_one).name, "");
}

TEST(FallbackPolicy, GivesAnOrdinaryUserWithoutAPmuAClockWithUserChains) {
  EventSpec cycles = event_named("cycles:P");
  cycles.attr.sample_type = PERF_SAMPLE_CALLCHAIN;
  const auto kernel = [](const EventAttr& attr) {
    if (!attr.has(exclude_kernel) || !attr.has(exclude_callchain_kernel)) return EACCES;
    return attr.type == PERF_TYPE_HARDWARE ? ENOENT : 0;
  };
  EXPECT_EQ(settle(cycles, {Purpose::sampling}, kernel).name, "cpu-clock:u");
  EXPECT_EQ(choose_fallback(event_named("cycles:k"), EACCES, {}).remedy, Remedy::give_up);
}

TEST(FallbackPolicy, DropsOnlyWhatTheKernelIsTooOldFor) {
  EventSpec event = event_named("cpu-clock");
  event.attr.read_format = PERF_FORMAT_ID | PERF_FORMAT_LOST;
  for (const AttrFlag flag : {ksymbol, mmap2}) event.attr.set(flag);
  const auto linux_4_19 = [](const EventAttr& attr) {
    return (attr.read_format & PERF_FORMAT_LOST) != 0 || attr.has(ksymbol) ? EINVAL : 0;
  };
  const EventAttr attr = settle(event, {Purpose::sampling, {4, 19}}, linux_4_19).attr;
  EXPECT_EQ(attr.read_format, u64{PERF_FORMAT_ID});
  EXPECT_TRUE(attr.has(mmap2) && attr.has(exclude_guest));
  EXPECT_EQ(settle(event, {Purpose::sampling, {6, 1}}, linux_4_19).name, "");
}

}  // namespace
}  // namespace reperf
