#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/keys/keys.h"
#include "fleet/utc_time.h"

namespace reperf {

/// KEY=VALUE, where the key is host, one of `kRowLabels`, or a user's label.
struct LabelCondition {
  std::string key;
  std::string value;
  bool is_negated = false;
};

/// The intervals that began in [since, until), and their rows that meet the conditions. Of several
/// values for one key, any will do.
struct StoreSelection {
  std::optional<UtcTime> since;
  std::optional<UtcTime> until;
  std::vector<LabelCondition> where;
};

struct Question {
  StoreSelection selection;
  /// The keys to sum by. Each key of samples is named host, time or like a label, and has only a
  /// text. `time` goes by `time_quantum`, and its number is in nanoseconds since 1970.
  SortKeys keys;
  /// By default all events, apart from VMs' counters. A counter's stack is a single frame, which is
  /// named after it.
  std::vector<std::string> events;
  /// Without this, each stack is only its innermost frame.
  bool call_chains = true;

  [[nodiscard]] bool needs_stacks() const { return call_chains || !keys.of_frames().empty(); }
};

struct UtcSpan {
  UtcTime from;
  UtcTime to;
};

struct HostCoverage {
  std::string host;
  /// When an agent watched it: in order, and joined where they touch, but not across the values of
  /// the key `time`.
  std::vector<UtcSpan> watched;
  u64 intervals = 0;
};

struct Answer {
  /// All its places are synthetic. It is the same, whichever engine answered, and needs the
  /// question's keys to live.
  Profile profile;
  /// By name. A host that has data on the selected days, but none in the selected time, has no
  /// spans.
  std::vector<HostCoverage> hosts;
  /// A sentence for each damaged or foreign file, which was left out.
  std::vector<std::string> bad_files;
  /// A sentence for each event whose total passes 2^63. Its weights are in millions, and its name
  /// says so.
  std::vector<std::string> notes;
  /// The keys of the users' labels in the selected time, in order.
  std::vector<std::string> label_names;
};

}  // namespace reperf
