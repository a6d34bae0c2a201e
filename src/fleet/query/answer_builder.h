#pragma once

#include <set>
#include <span>

#include "base/error.h"
#include "fleet/query/question.h"
#include "fleet/query/stack_chains.h"
#include "fleet/sql/engine.h"

namespace reperf {

/// The question is past a limit. No file is to blame.
class AnswerTooLarge : public Error {
 public:
  AnswerTooLarge();
};

/// Makes a profile of the rows of QuestionSql::sums. It is the same in whatever order they come.
class AnswerBuilder {
 public:
  explicit AnswerBuilder(const Question& question);

  void add(std::span<const SqlValue> row);
  /// Whether the question asks for this row of sums.
  [[nodiscard]] bool wants(std::span<const SqlValue> row) const;
  /// For rows that were checked apart from their sums. `events` are those not asked for.
  void add_checked(u64 checksum, std::span<const std::string> events);
  /// Call it after each statement, since the next may have the same stacks.
  void merge();

  /// Whether the rows have that checksum and possible values, and each stack has its text.
  [[nodiscard]] bool is_whole(u64 checksum) const;
  /// Only if it is whole. Throws if the question names an event that is not there.
  Answer take();

 private:
  using WideWeight = __uint128_t;
  /// Orders events as a profile lists them: clocks first.
  using EventKey = std::tuple<bool, std::string, WeightUnit>;

  struct Sum {
    WideWeight weight;
    u64 samples;
    i64 stack_id;
    /// Its event and labels: an index into `events_` and the profile's label sets.
    u32 origin;
  };

  u32 origin_of(std::span<const SqlValue> row);
  void check_events() const;
  /// Returns for each origin its event.
  std::vector<EventIndex> list_events();
  /// Returns for each event what its weights are divided by.
  std::vector<u64> choose_scales(std::span<const EventIndex> events);

  const Question& question_;
  const bool needs_stacks_;
  Answer answer_;
  StackChains texts_;
  LargeVector<Sum> sums_;
  /// So many of the sums are in order, and distinct.
  size_t merged_ = 0;
  /// By their packed columns.
  absl::flat_hash_map<std::string, u32> origins_;
  std::string packed_;
  std::vector<EventKey> events_;
  /// With those that the question does not ask for.
  std::set<std::string, std::less<>> event_names_;
  u64 checksum_ = 0;
  bool has_impossible_row_ = false;
};

}  // namespace reperf
