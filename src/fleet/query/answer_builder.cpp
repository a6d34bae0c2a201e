#include "fleet/query/answer_builder.h"

#include <map>

#include "analysis/profile/tidying.h"
#include "base/strings/formatted.h"
#include "fleet/query/question_sql.h"
#include "fleet/query/store_keys.h"
#include "fleet/store/layout.h"
#include "format/records/samples/wall_samples.h"

namespace reperf {
namespace {

constexpr size_t kMostAnswerFrames = 500'000'000;
constexpr u64 kLargeWeightScale = 1'000'000;

Label stored_label(const Key& key, const SqlValue& value) {
  if (&key == &kUtcTimeKey) {
    const UtcTime time{std::chrono::milliseconds(value.number)};
    return {static_cast<i64>(static_cast<u64>(value.number) * kNanosPerMilli), iso_time_text(time)};
  }
  Label label{.text = is_column_label(key.name) ? printable(value.text)
                                                : printable(label_from_json(value.text))};
  for (u8 state = 0; &key == &kStateKey && state <= raw(ThreadState::sleeping_or_runnable);
       ++state) {
    if (label.text == state_name(ThreadState{state})) label.number = state;
  }
  return label;
}

}  // namespace

AnswerTooLarge::AnswerTooLarge()
    : Error(formatted("the answer would have over {} million rows (a stack with its labels) or {} "
                      "million frames",
                      QuestionSql::kMostRows / 1'000'000, kMostAnswerFrames / 1'000'000),
            "Sort by fewer labels, or select less with --since, --until or --where.") {}

AnswerBuilder::AnswerBuilder(const Question& question)
    : question_(question),
      needs_stacks_(question.needs_stacks()),
      texts_(answer_.profile, question.call_chains) {
  answer_.profile.label_keys = question.keys.of_samples();
}

u32 AnswerBuilder::origin_of(std::span<const SqlValue> row) {
  packed_.clear();
  for (const SqlValue& value : row.subspan(SumColumn::event)) {
    const i64 head =
        value.text.empty() ? value.number * 2 : static_cast<i64>(value.text.size()) * 2 + 1;
    packed_.append(reinterpret_cast<const char*>(&head), sizeof head).append(value.text);
  }
  const auto [origin, is_new] = origins_.try_emplace(packed_, static_cast<u32>(origins_.size()));
  if (!is_new) return origin->second;

  const std::string_view unit = row[SumColumn::weight_unit].text;
  const bool is_time = unit == "nanoseconds";
  has_impossible_row_ |= row[SumColumn::event].is_null || (!is_time && unit != "count");
  const std::string name = printable(row[SumColumn::event].text);
  event_names_.insert(name);
  events_.emplace_back(!is_time, name, is_time ? WeightUnit::nanoseconds : WeightUnit::count);
  LabelSet& labels = answer_.profile.label_sets.emplace_back();
  for (const Key* key : answer_.profile.label_keys)
    labels.push_back(stored_label(*key, row[SumColumn::first_key + labels.size()]));
  return origin->second;
}

bool AnswerBuilder::wants(std::span<const SqlValue> row) const {
  return row[SumColumn::is_wanted].number != 0 &&
         (!question_.events.empty() || !row[SumColumn::event].text.starts_with(kVmCounterPrefix));
}

void AnswerBuilder::add_checked(u64 checksum, std::span<const std::string> events) {
  checksum_ += checksum;
  for (const std::string& event : events) event_names_.insert(printable(event));
}

void AnswerBuilder::add(std::span<const SqlValue> row) {
  const SqlValue& stack_id = row[SumColumn::stack_id];
  if (row[SumColumn::checksum].is_null) {
    texts_.add(stack_id.number, row[SumColumn::stack].text, row[SumColumn::binaries].text,
               row[SumColumn::kinds].text);
    if (answer_.profile.frames.size() > kMostAnswerFrames) throw AnswerTooLarge();
    return;
  }
  const auto number = [&](size_t column) { return static_cast<u64>(row[column].number); };
  checksum_ += number(SumColumn::checksum);
  if (!wants(row)) {
    event_names_.insert(printable(row[SumColumn::event].text));
    return;
  }
  has_impossible_row_ |= stack_id.is_null;
  sums_.push_back({WideWeight{number(SumColumn::weight_high)} << 32 | number(SumColumn::weight_low),
                   number(SumColumn::samples), stack_id.number, origin_of(row)});
  if (sums_.size() - merged_ > QuestionSql::kMostRows) throw AnswerTooLarge();
}

void AnswerBuilder::merge() {
  const auto less = [](const Sum& a, const Sum& b) {
    return a.stack_id != b.stack_id ? a.stack_id < b.stack_id : a.origin < b.origin;
  };
  const auto fresh = sums_.begin() + static_cast<std::ptrdiff_t>(merged_);
  std::sort(fresh, sums_.end(), less);
  std::inplace_merge(sums_.begin(), fresh, sums_.end(), less);
  merged_ = 0;
  for (const Sum& sum : sums_) {
    if (merged_ == 0 || less(sums_[merged_ - 1], sum)) {
      sums_[merged_++] = sum;
      continue;
    }
    sums_[merged_ - 1].weight += sum.weight;
    sums_[merged_ - 1].samples += sum.samples;
  }
  sums_.resize(merged_);
  if (merged_ > QuestionSql::kMostRows) throw AnswerTooLarge();
}

bool AnswerBuilder::is_whole(u64 checksum) const {
  return checksum_ == checksum && !has_impossible_row_ &&
         (!needs_stacks_ || std::ranges::all_of(sums_, [&](const Sum& sum) {
           return texts_.find(sum.stack_id).has_value();
         }));
}

void AnswerBuilder::check_events() const {
  for (const std::string& event : question_.events) {
    if (event_names_.empty() || event_names_.contains(printable(event))) continue;
    const std::vector<std::string> names(event_names_.begin(), event_names_.end());
    throw Error(formatted("the selected profiles have no event '{}'", printable(event)),
                formatted("{}Their events are {}.", suggest(event, names), join(names, ", ")));
  }
}

std::vector<EventIndex> AnswerBuilder::list_events() {
  Profile& profile = answer_.profile;
  std::map<EventKey, EventIndex> indexes;
  for (const EventKey& event : events_) indexes.try_emplace(event);
  for (auto& [event, index] : indexes) {
    const auto& [is_count, name, unit] = event;
    index = EventIndex{static_cast<u32>(profile.events.size())};
    profile.groups.push_back({index, 1});
    profile.events.push_back({name, unit, {}, !is_count && name.starts_with(kWallClockName)});
  }
  std::vector<EventIndex> of_origins;
  of_origins.reserve(events_.size());
  for (const EventKey& event : events_) of_origins.push_back(indexes[event]);
  return of_origins;
}

std::vector<u64> AnswerBuilder::choose_scales(std::span<const EventIndex> events) {
  std::vector<WideWeight> totals(answer_.profile.events.size());
  for (const Sum& sum : sums_) totals[raw(events[sum.origin])] += sum.weight;
  std::vector<u64> scales(totals.size(), 1);
  for (size_t index = 0; index < totals.size(); ++index) {
    if (totals[index] <= INT64_MAX) continue;
    ProfileEvent& event = answer_.profile.events[index];
    if (totals[index] / kLargeWeightScale > INT64_MAX - sums_.size())
      throw Error(formatted("the weights of {} are too large to sum", event.name),
                  "Select less with --since, --until or --where.");
    scales[index] = kLargeWeightScale;
    answer_.notes.push_back(
        formatted("The total of {} passes 2^63, so its weights are in {}.", event.name,
                  event.unit == WeightUnit::nanoseconds ? "milliseconds" : "millions"));
    event = {event.name + " (millions)"};
  }
  return scales;
}

Answer AnswerBuilder::take() {
  check_events();
  Profile& profile = answer_.profile;
  const std::vector<EventIndex> events = list_events();
  std::vector<std::optional<StackChains::Chain>> fixed_chains;
  fixed_chains.reserve(profile.events.size());
  for (const ProfileEvent& event : profile.events) {
    const bool is_counter = event.name.starts_with(kVmCounterPrefix);
    fixed_chains.emplace_back();
    if (is_counter || !needs_stacks_)
      fixed_chains.back() =
          texts_.named(is_counter ? event.name.substr(kVmCounterPrefix.size()) : "[all]");
  }
  const std::vector<u64> scales = choose_scales(events);

  profile.stacks.reserve(sums_.size());
  for (const Sum& sum : sums_) {
    const EventIndex event = events[sum.origin];
    const auto& fixed = fixed_chains[raw(event)];
    const StackChains::Chain chain = (fixed ? fixed : texts_.find(sum.stack_id)).value();
    const u64 scale = scales[raw(event)];
    const Weight weight{sum.samples, static_cast<u64>((sum.weight + scale / 2) / scale)};
    profile.events[raw(event)].total += weight;
    profile.stacks.push_back({{event, LabelSetId{sum.origin}, profile.frames[chain.first]},
                              chain.first,
                              chain.count,
                              weight});
  }
  sums_ = LargeVector<Sum>();
  sort_labels(profile);
  sort_places(profile);
  // The sums were in the order of their stack ids.
  std::stable_sort(profile.stacks.begin(), profile.stacks.end(),
                   [](const Stack& a, const Stack& b) {
                     return a.origin.event != b.origin.event ? a.origin.event < b.origin.event
                                                             : a.origin.labels < b.origin.labels;
                   });
  return std::move(answer_);
}

}  // namespace reperf
