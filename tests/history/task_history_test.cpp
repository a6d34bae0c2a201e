#include <gtest/gtest.h>

#include <array>
#include <map>
#include <random>
#include <set>

#include "base/strings/formatted.h"
#include "history/task_history.h"
#include "support/property.h"

namespace reperf {
namespace {

constexpr u64 kAddresses = 24;
constexpr i32 kProcesses = 5;

/// The obvious model: every process's bytes, copied at every step.
struct ModelProcess {
  bool alive = false;
  std::string comm;
  /// "PATH+OFFSET" for each address; empty where nothing is mapped.
  std::array<std::string, kAddresses> places;
  /// Mapped before the last exec, and so free to be forgotten.
  std::array<bool, kAddresses> leftover{};
};
using ModelMachine = std::array<ModelProcess, kProcesses + 1>;

/// A history, and the records to feed it with, each a nanosecond after the one before.
class FedHistory {
 public:
  explicit FedHistory(bool observes_new_tasks = true)
      : recording_(description(observes_new_tasks)), history(recording_, {}, WritesState::yes) {}

  void name(i32 pid, i32 tid, std::string_view comm, bool exec = false) {
    emit([&](ByteWriter& out, Bytes trailer) {
      encode_comm(out, {Pid{pid}, Tid{tid}, exec, comm}, trailer);
    });
  }
  void fork(i32 pid, i32 tid, i32 parent) { task(RecordType::fork, pid, tid, parent); }
  void exit(i32 pid, i32 tid) { task(RecordType::exit, pid, tid, pid); }
  void map(i32 pid, u64 start, u64 length, std::string_view path, u64 offset = 0) {
    emit([&](ByteWriter& out, Bytes trailer) {
      encode_mmap(out,
                  {.pid = Pid{pid},
                   .tid = Tid{pid},
                   .start = Address{start},
                   .length = length,
                   .offset = FileOffset{offset},
                   .path = path},
                  trailer);
    });
  }

  void add(Bytes records) {
    for_each_record(records, ByteOrder::native, [&](const Record& record, size_t) {
      history.add(record, {recording_.events.stamp_of(record).time, position_ = position_ + 1});
    });
  }

  /// After every record so far, and before the next.
  [[nodiscard]] RecordTime now() const { return {time_, kEndOfTime.position}; }

  [[nodiscard]] std::string state() const {
    ByteWriter out;
    history.write_state(out, recording_.events.front().layout);
    return out.bytes();
  }

  [[nodiscard]] std::string place(i32 pid, u64 address,
                                  RecordTime moment = {Timestamp{~u64{0} - 1}}) const {
    const Region* region = find_region(history.view(Pid{pid}, Tid{pid}, moment).user_regions,
                                       Address{address}, moment);
    if (region == nullptr) return "";
    return formatted("{}+{}", region->binary->long_name(),
                     region->offset + (Address{address} - region->start));
  }

  /// Leftovers may be missing if `exact` is false.
  void expect(const ModelMachine& machine, RecordTime moment, bool exact) const {
    for (i32 pid = 1; pid <= kProcesses; ++pid) {
      const ModelProcess& process = machine[pid];
      if (!process.alive) continue;
      const TaskView view = history.view(Pid{pid}, Tid{pid}, moment);
      ASSERT_TRUE(view.valid.contains(moment));
      ASSERT_EQ(history.name(view.comm), process.comm);
      for (u64 address = 0; address < kAddresses; ++address) {
        const std::string found = place(pid, address, moment);
        if (!exact && process.leftover[address] && found.empty()) continue;
        ASSERT_EQ(found, process.places[address]) << "process " << pid << " at " << address;
      }
    }
  }

 private:
  static Recording description(bool observes_new_tasks) {
    EventAttr attr{.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME};
    attr.set(AttrFlag::sample_id_all);
    Recording recording{.observes_new_tasks = observes_new_tasks};
    recording.events.add(RecordedEvent(attr, "clock", {}));
    return recording;
  }

  void task(RecordType type, i32 pid, i32 tid, i32 parent) {
    emit([&](ByteWriter& out, Bytes trailer) {
      encode_task(out, type, {Pid{pid}, Pid{parent}, Tid{tid}, Tid{parent}}, trailer);
    });
  }

  void emit(const std::function<void(ByteWriter&, Bytes)>& encode) {
    ByteWriter trailer;
    recording_.events.front().layout.encode_trailer(trailer, {.time = time_ = time_ + 1});
    ByteWriter out;
    encode(out, trailer.bytes());
    add(out.bytes());
  }

  Recording recording_;
  Timestamp time_{};
  Position position_{};

 public:
  TaskHistory history;
};

/// Process 1 never ends, so there is always a parent.
void take_random_step(Choices& choose, FedHistory& fed, ModelMachine& machine) {
  const auto pid = static_cast<i32>(1 + choose.below(kProcesses));
  ModelProcess& process = machine[pid];
  const u64 kind = choose.below(12);
  if (!process.alive) {
    const auto wanted = static_cast<i32>(1 + choose.below(kProcesses));
    const i32 parent = machine[wanted].alive ? wanted : 1;
    process = machine[parent];
    fed.fork(pid, pid, parent);
  } else if (kind < 2 && pid != 1) {
    process.alive = false;
    fed.exit(pid, pid);
  } else if (kind < 4) {
    const bool exec = choose.flip();
    if (exec) process.leftover.fill(true);
    fed.name(pid, pid, process.comm = formatted("name{}", choose.below(20)), exec);
  } else {
    const u64 start = choose.below(kAddresses);
    const u64 end = std::min(kAddresses, start + 1 + choose.below(choose.flip() ? 3 : 12));
    const std::string path = formatted("/lib{}", choose.below(20));
    const u64 offset = 100 * choose.below(3);
    for (u64 address = start; address < end; ++address) {
      process.places[address] = formatted("{}+{}", path, offset + address - start);
      process.leftover[address] = false;
    }
    fed.map(pid, start, end - start, path, offset);
  }
}

ModelMachine start_machine(FedHistory& fed) {
  ModelMachine machine;
  machine[1] = {true, "init"};
  fed.name(1, 1, "init");
  return machine;
}

std::map<RecordType, int> count_records(Bytes records) {
  std::map<RecordType, int> counts;
  for_each_record(records, ByteOrder::native,
                  [&](const Record& record, size_t) { ++counts[record.type]; });
  return counts;
}

TEST(TaskHistory, AnswersForEveryMomentAsAReplayWould) {
  check_property([](Choices& choose) {
    FedHistory fed;
    std::map<RecordTime, ModelMachine> replayed;
    for (ModelMachine machine = start_machine(fed); !choose.exhausted();) {
      take_random_step(choose, fed, machine);
      replayed[fed.now()] = machine;
    }
    fed.history.advance(kEndOfTime);
    for (const auto& [moment, then] : replayed) fed.expect(then, moment, true);
  });
}

TEST(TaskHistory, ForgettingChangesNoLaterAnswerAndItsStateReadsBack) {
  check_property([](Choices& choose) {
    FedHistory fed;
    ModelMachine machine = start_machine(fed);
    std::map<RecordTime, ModelMachine> replayed{{fed.now(), machine}};
    // RapidCheck's trials are too short to reach forks of forks that have been forgotten.
    std::mt19937_64 random(choose.any());
    std::vector<u64> words(300);
    std::generate(words.begin(), words.end(), std::ref(random));
    for (Choices steps(words); !steps.exhausted();) {
      take_random_step(steps, fed, machine);
      replayed[fed.now()] = machine;
      if (steps.below(10) != 0) continue;
      replayed.erase(replayed.begin(),
                     std::next(replayed.begin(), static_cast<i64>(steps.below(replayed.size()))));
      // Some changes stay queued.
      fed.history.advance(
          std::next(replayed.begin(), static_cast<i64>(steps.below(replayed.size())))->first);
      if (steps.flip()) fed.history.forget_before(replayed.begin()->first);
      FedHistory next_file;
      next_file.add(fed.state());
      next_file.history.advance(kEndOfTime);
      next_file.expect(machine, fed.now(), false);
    }
    fed.history.advance(kEndOfTime);
    for (const auto& [moment, then] : replayed) fed.expect(then, moment, false);
  });
}

TEST(TaskHistory, ItsStateHasWhatIsLeftOfAMappingAndNothingFromBeforeAnExec) {
  FedHistory fed;
  fed.map(1, 0, 4, "/shell");
  fed.name(1, 1, "program", true);
  fed.map(1, 10, 8, "/library", 100);
  fed.map(1, 10, 1, "/library", 100);
  fed.history.advance(kEndOfTime);
  FedHistory next_file;
  next_file.add(fed.state());
  next_file.history.advance(kEndOfTime);
  EXPECT_EQ(next_file.place(1, 15), "/library+105");
  EXPECT_EQ(next_file.place(1, 0), "");
}

TEST(TaskHistory, ChildrenShareTheirParentsMappingsInItsStateEvenOnceItHasEnded) {
  FedHistory fed;
  fed.map(1, 5000, 1, "/shell");
  fed.name(1, 1, "server", true);
  for (u64 address = 0; address < 300; ++address) fed.map(1, address, 1, "/library");
  for (i32 child = 2; child < 32; ++child) fed.fork(child, child, 1);
  fed.exit(1, 1);
  fed.history.advance(kEndOfTime);
  fed.history.forget_before(fed.now());
  using enum RecordType;
  EXPECT_EQ(count_records(fed.state()),
            (std::map<RecordType, int>{{mmap2, 300}, {fork, 30}, {comm, 31}, {exit, 1}}));
  const auto tree = [&](i32 pid) {
    return fed.history.view(Pid{pid}, Tid{pid}, fed.now()).user_regions;
  };
  EXPECT_TRUE(tree(2) != nullptr && tree(2) == tree(31));
}

TEST(TaskHistory, ForgetsEndedTasksWithTheirNamesAndTheBinariesThatNobodyHolds) {
  FedHistory fed;
  start_machine(fed);
  std::shared_ptr<const Binary> held;
  std::set<CommId> comms;
  for (i32 pid = 2; pid < 500; ++pid) {
    fed.fork(pid, pid, 1);
    fed.name(pid, pid, formatted("job{}", pid), true);
    fed.map(pid, 0, 1, formatted("/job{}", pid));
    fed.history.advance(kEndOfTime);
    const TaskView view = fed.history.view(Pid{pid}, Tid{pid}, fed.now());
    ASSERT_EQ(fed.history.name(view.comm), formatted("job{}", pid));
    comms.insert(view.comm);
    if (!held) held = view.user_regions->region.binary->shared_from_this();
    fed.exit(pid, pid);
    fed.history.advance(kEndOfTime);
    fed.history.forget_before(fed.now());
  }
  EXPECT_EQ(comms.size(), 1U);
  EXPECT_LT(fed.history.binaries().size(), 20U);
  EXPECT_EQ(&fed.history.binaries()[held->id()], held.get());
  EXPECT_EQ(fed.history.generation(), 498U);
  EXPECT_EQ(count_records(fed.state()), (std::map<RecordType, int>{{RecordType::comm, 1}}));
}

TEST(TaskHistory, AProcessLivesUntilItsLastThreadEndsAndAnExecEndsTheOthers) {
  FedHistory fed;
  start_machine(fed);
  fed.map(1, 0, 1, "/program");
  fed.fork(1, 2, 1);
  fed.exit(1, 1);
  fed.history.advance(kEndOfTime);
  fed.history.forget_before(fed.now());
  EXPECT_EQ(fed.place(1, 0), "/program+0");
  fed.name(1, 1, "next", true);
  fed.exit(1, 1);
  fed.history.advance(kEndOfTime);
  EXPECT_EQ(fed.state(), "");
}

TEST(TaskHistory, KeepsNoChildWhoseExitItWouldNeverSee) {
  FedHistory fed(false);
  start_machine(fed);
  fed.fork(2, 2, 1);
  fed.history.advance(kEndOfTime);
  EXPECT_EQ(count_records(fed.state()), (std::map<RecordType, int>{{RecordType::comm, 1}}));
}

}  // namespace
}  // namespace reperf
