#include "fleet/store/parquet_writer.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "analysis/keys/keys.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "fleet/store/layout.h"
#include "output/text/json.h"

namespace reperf {
namespace {

constexpr i64 kNoTime = std::numeric_limits<i64>::min();

std::string labels_json(const UserLabels& labels) {
  std::vector<std::string> members;
  for (const auto& [key, value] : labels)
    members.push_back(json_string(key) + ':' + json_string(printable(value)));
  return '{' + join(members, ",") + '}';
}

/// The columns that a label set decides.
struct RowHead {
  i64 micros = kNoTime;
  std::string host;
  std::string labels;
  std::array<std::string, kRowLabels.size()> row_labels;

  /// Null if no column has that name.
  std::string* column(std::string_view name) {
    if (name == "host") return &host;
    const auto* found = std::ranges::find(kRowLabels, name);
    return found != kRowLabels.end() ? &row_labels[static_cast<size_t>(found - kRowLabels.begin())]
                                     : nullptr;
  }
};

RowHead row_head(const Profile& profile, LabelSetId set, const ProfileOrigin& origin) {
  RowHead head;
  head.host = printable(origin.host);
  if (origin.start) head.micros = *origin.start / 1000;
  UserLabels others;
  for (const Key* key : profile.label_keys) {
    const Label& label = profile.label(set, *key);
    if (key->name == "time") {
      head.micros =
          static_cast<i64>(static_cast<u64>(label.number) + static_cast<u64>(origin.clock_offset)) /
          1000;
    } else if (std::string* column = head.column(key->name)) {
      *column = printable(label.text);
    } else if (std::string text = key->text(key->value(profile, set, {})); !text.empty()) {
      others.emplace(key->name, std::move(text));
    }
  }
  head.labels = labels_json(others);
  return head;
}

/// The three texts of a stack or a frame.
struct StackTexts {
  std::string functions;
  std::string binaries;
  std::string kinds;

  void add(const StackTexts& frame) {
    const char* separator = kinds.empty() ? "" : ";";
    functions.append(separator).append(frame.functions);
    binaries.append(separator).append(frame.binaries);
    kinds += frame.kinds;
  }
};

std::string as_one_frame(std::string_view name) {
  std::string text = printable(name);
  std::ranges::replace(text, ';', ':');
  return text;
}

std::span<const PlaceId> chain_or_self(const Profile& profile, const Stack& stack) {
  if (stack.frame_count == 0) return {&stack.origin.self, 1};
  return profile.chain(stack);
}

/// For each item, a number that compares as its key does.
template <class Item, class KeyOf>
std::vector<u32> ranks_by(const std::vector<Item>& items, KeyOf key) {
  std::vector<u32> sorted(items.size());
  std::iota(sorted.begin(), sorted.end(), 0U);
  const auto less = [&](u32 a, u32 b) { return key(items[a]) < key(items[b]); };
  std::sort(sorted.begin(), sorted.end(), less);
  std::vector<u32> ranks(items.size());
  for (size_t at = 1; at < sorted.size(); ++at)
    ranks[sorted[at]] = ranks[sorted[at - 1]] + (less(sorted[at - 1], sorted[at]) ? 1 : 0);
  return ranks;
}

/// Orders stacks as their rows: by frames from the root, event and labels. Grouping and sorting the
/// texts in DuckDB would take several copies of them, and that would be most of an agent's memory.
class RowOrder {
 public:
  RowOrder(const Profile& profile, const std::vector<StackTexts>& frames,
           const std::vector<RowHead>& heads)
      : profile_(profile),
        frames_(ranks_by(frames,
                         [](const StackTexts& frame) {
                           return std::tie(frame.functions, frame.binaries, frame.kinds);
                         })),
        heads_(ranks_by(heads, [](const RowHead& head) {
          return std::tie(head.micros, head.host, head.labels, head.row_labels);
        })) {}

  bool operator()(const Stack& a, const Stack& b) const {
    const auto left = chain_or_self(profile_, a);
    const auto right = chain_or_self(profile_, b);
    const auto by_frames = std::lexicographical_compare_three_way(
        left.rbegin(), left.rend(), right.rbegin(), right.rend(),
        [&](PlaceId x, PlaceId y) { return frames_[raw(x)] <=> frames_[raw(y)]; });
    const auto rest = [&](const Stack& stack) {
      const ProfileEvent& event = profile_.event(stack.origin.event);
      return std::tie(event.name, event.unit, heads_[raw(stack.origin.labels)]);
    };
    return std::is_neq(by_frames) ? std::is_lt(by_frames) : rest(a) < rest(b);
  }

 private:
  const Profile& profile_;
  std::vector<u32> frames_;
  std::vector<u32> heads_;
};

/// The table `weights` while it lives: a profile's stacks in order, with equal ones as one row.
class WeightTable {
 public:
  explicit WeightTable(DuckDb& database) : database_(database) {
    database.run(formatted(
        "CREATE OR REPLACE TABLE weights (micros BIGINT, host TEXT, labels TEXT, {} TEXT, "
        "event TEXT, weight_unit TEXT, stack TEXT, binaries TEXT, kinds TEXT, samples BIGINT, "
        "weight BIGINT)",
        join(kRowLabels, " TEXT, ")));
    rows_.emplace(database, "weights");
  }

  void add(const RowHead& head, std::string_view event, WeightUnit unit, const StackTexts& stack,
           const Weight& weight) {
    constexpr u64 kLargest = std::numeric_limits<i64>::max();
    rows_->number(head.micros).text(head.host).text(head.labels);
    for (const std::string& label : head.row_labels) rows_->text(label);
    rows_->text(printable(event)).text(unit == WeightUnit::nanoseconds ? "nanoseconds" : "count");
    rows_->text(stack.functions).text(stack.binaries).text(stack.kinds);
    rows_->number(static_cast<i64>(weight.samples));
    rows_->number(static_cast<i64>(std::min(weight.period, kLargest))).end_row();
    // An appender keeps a copy of its rows until it is finished.
    constexpr size_t kRowsPerAppender = 2048;
    if (++count_ % kRowsPerAppender != 0) return;
    rows_->finish();
    rows_.emplace(database_, "weights");
  }

  void add(const Profile& profile, const ProfileOrigin& origin) {
    std::vector<StackTexts> frames;
    frames.reserve(profile.places.size());
    for (const Place& place : profile.places) {
      StackTexts& frame = frames.emplace_back();
      frame.functions = as_one_frame(profile.name_or_address(place));
      frame.binaries = as_one_frame(profile.module_name(place));
      frame.kinds += kKindLetters[raw(profile.kind(place))];
    }
    std::vector<RowHead> heads;
    heads.reserve(profile.label_sets.size());
    for (u32 set = 0; set < profile.label_sets.size(); ++set)
      heads.push_back(row_head(profile, LabelSetId{set}, origin));
    const RowOrder order(profile, frames, heads);
    std::vector<Stack> stacks(profile.stacks.begin(), profile.stacks.end());
    std::sort(stacks.begin(), stacks.end(), std::cref(order));
    for (size_t next = 0; next < stacks.size();) {
      const Stack& stack = stacks[next];
      Weight weight;
      for (; next < stacks.size() && !order(stack, stacks[next]); ++next)
        weight += stacks[next].weight;
      const auto chain = chain_or_self(profile, stack);
      StackTexts texts;
      for (auto frame = chain.rbegin(); frame != chain.rend(); ++frame)
        texts.add(frames[raw(*frame)]);
      const ProfileEvent& event = profile.event(stack.origin.event);
      add(heads[raw(stack.origin.labels)], event.name, event.unit, texts, weight);
    }
  }

  /// The file for a query of the table.
  std::string encode(const std::string& query) {
    rows_->finish();
    rows_.reset();
    std::string bytes = database_.parquet_bytes(query);
    database_.run("DROP TABLE weights");
    return bytes;
  }

 private:
  DuckDb& database_;
  std::optional<DuckDbAppender> rows_;
  size_t count_ = 0;
};

}  // namespace

std::string_view duckdb_type(StoreType type) {
  constexpr std::array<std::string_view, 4> kNames{"TEXT", "INTEGER", "BIGINT", "TIMESTAMP"};
  return kNames[raw(type)];
}

std::string store_row_sql(std::string_view kind, std::string_view present) {
  std::vector<std::string> cells;
  for (const auto& [name, type] : kStoreColumns) {
    std::string value = is_one_of(name, present) ? std::string(name) : "NULL";
    if (name == "version") value = std::to_string(kStoreVersion);
    if (name == "kind") value = sql_text(kind);
    cells.push_back(formatted("{}::{} AS {}", value, duckdb_type(type), name));
  }
  return join(cells, ", ");
}

std::string encode_interval_file(DuckDb& database, const IntervalProfile& interval) {
  WeightTable table(database);
  table.add(interval.profile, {});
  RowHead head;
  head.labels = labels_json({});
  for (const VmCount& count : interval.vm_counts) {
    *head.column("vm") = printable(count.vm);
    table.add(head, formatted("{}{}", kVmCounterPrefix, count.counter), count.unit, {},
              {.period = count.value});
  }
  const std::string identity =
      formatted("'{}' AS interval_id, epoch_ms({}) AS time, {} AS host, {} AS labels",
                raw(interval.id), interval.start.time_since_epoch().count(),
                sql_text(interval.host), sql_text(labels_json(interval.labels)));
  return table.encode(formatted(
      "SELECT {0} FROM (SELECT {1}, {2} AS length_ms, {3} AS cpus, {4} AS lost, count(*) AS "
      "sample_rows FROM weights) UNION ALL SELECT {5} FROM (SELECT * EXCLUDE (host, labels), {1}, "
      "{6} AS stack_id FROM weights)",
      store_row_sql("interval", kIntervalColumns), identity, interval.length.count(), interval.cpus,
      interval.profile.losses.samples,
      store_row_sql("sample", formatted("{} {}", kSampleColumns, kStackColumns)), kStackIdSql));
}

std::string interval_file_name(std::string_view name) {
  return formatted("day={}-{}-{}/{}{}.parquet", name.substr(0, 4), name.substr(4, 2),
                   name.substr(6, 2), kIntervalFilePrefix, name);
}

std::string encode_profile_file(DuckDb& database, const Profile& profile,
                                const ProfileOrigin& origin) {
  WeightTable table(database);
  table.add(profile, origin);
  return table.encode(formatted(
      "SELECT make_timestamp(nullif(micros, {})) AS time, host, comm, event, stack, samples, "
      "weight, weight_unit, binaries, {}, labels::JSON::MAP(TEXT, TEXT) AS labels, time::DATE AS "
      "day FROM weights ORDER BY ALL",
      kNoTime, join(std::span(kRowLabels).subspan(1), ", ")));
}

}  // namespace reperf
