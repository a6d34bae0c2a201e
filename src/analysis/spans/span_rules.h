#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>
#include "format/files/recording.h"
#include "format/tracepoints/tracing_data.h"

namespace reperf {

/// What a tracepoint does to the pair that its thread has open.
enum class SpanAction : u8 {
  none,
  /// Starts a pair, and drops an unfinished one.
  begin,
  /// Gives the open pair a more exact key.
  refine,
  /// Counts the open pair under its key, or else under this one.
  end,
  /// One of perhaps several accesses in an exit: ends the one before, and starts a pair.
  access,
  /// The same, but traced after its work was done, so the first is timed from the exit.
  late_access,
  /// Counts the time since the last step under this key.
  answer,
  /// The engine's own: records were lost; the thread has ended.
  loss,
  thread_end,
};

/// What a pair is counted under: a number, and which of the rules' namers it belongs to.
struct SpanKey {
  static constexpr u8 kNoNamer = 0xff;

  u8 namer = kNoNamer;
  u64 value = 0;

  explicit operator bool() const { return namer != kNoNamer; }
};

/// These read a tracepoint's raw data.
using KeyReader = std::function<SpanKey(Bytes)>;
using ActionReader = std::function<SpanAction(Bytes)>;

/// A number in a tracepoint's raw data. It reads as 0 if the data is too short.
class NumberField {
 public:
  NumberField() = default;
  /// `field` may be null.
  NumberField(const TraceField* field, ByteOrder order)
      : offset_(field != nullptr ? field->offset : 0),
        size_(field != nullptr ? field->size : 0),
        order_(order) {}

  explicit operator bool() const { return size_ != 0; }
  [[nodiscard]] u64 mask() const { return size_ >= 8 ? ~u64{0} : (u64{1} << (8 * size_)) - 1; }

  u64 operator()(Bytes data) const {
    if (offset_ + size_ > data.size()) return 0;
    if (size_ == sizeof(u32)) return load<u32>(&data[offset_], order_);
    return load_unsigned(data.subspan(offset_), size_, order_);
  }

 private:
  u64 offset_ = 0;
  u64 size_ = 0;
  ByteOrder order_ = ByteOrder::native;
};

/// How one event takes part in pairs. Any thread may use it.
struct SpanRule {
  /// None if it takes no part.
  SpanAction action = SpanAction::none;
  /// These may be empty. The first overrides `action`.
  ActionReader read_action;
  KeyReader read_key;
  NumberField vcpu;
};

using KeyNamer = std::function<std::string(u64 value)>;

/// How a recording's tracepoints form pairs.
struct SpanRules {
  /// The heading of the column of names.
  std::string title;
  /// By event index.
  std::vector<SpanRule> of_event;
  std::vector<KeyNamer> namers;
  /// The names under which a guest is merely idle.
  std::vector<std::string> halts;
  /// Something that the user should know about these rules.
  std::string caveat;

  [[nodiscard]] bool has_vcpu_field() const {
    return std::any_of(of_event.begin(), of_event.end(), [](const SpanRule& rule) {
      return rule.action != SpanAction::none && rule.vcpu;
    });
  }
};

using NameTable = std::map<u64, std::string>;

/// Builds rules from the tracepoints of a recording, which must outlive it.
class SpanRuleBuilder {
 public:
  explicit SpanRuleBuilder(const Recording& recording);

  /// The format of "system:name", or null unless the recording has that event with its data.
  [[nodiscard]] const TracepointFormat* find(std::string_view tracepoint) const;
  /// An empty one if the tracepoint or the field is missing.
  [[nodiscard]] NumberField field(std::string_view tracepoint, std::string_view name) const;
  /// The tracepoint's own names for numbers, from the `index`th table in its print format.
  [[nodiscard]] NameTable names(std::string_view tracepoint, size_t index, u64 mask) const;

  u8 add_namer(KeyNamer namer);
  /// A number that the table lacks is shown after `prefix`, in hexadecimal.
  u8 add_names(NameTable names, std::string prefix = {});

  /// Does nothing for a tracepoint that the recording lacks.
  void on(std::string_view tracepoint, SpanAction action, const KeyReader& read_key = {},
          const ActionReader& read_action = {});
  void take_vcpu_from(std::string_view field_name);

  SpanRules finish(std::string title);

 private:
  const Recording& recording_;
  TracepointCatalog catalog_;
  std::map<std::string, std::vector<EventIndex>, std::less<>> events_;
  SpanRules rules_;
};

/// Pairs two tracepoints, with a key for each value of the first one's field, if one is named.
SpanRules latency_rules(const Recording& recording, const std::string& begin,
                        const std::string& end, const std::optional<std::string>& field);

}  // namespace reperf
