#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "analysis/profile/losses.h"
#include "base/large_vector.h"
#include "format/files/recording.h"
#include "format/records/events/event_list.h"
#include "symbols/binary.h"
#include "symbols/functions.h"

namespace reperf {

struct SourceDetail;
struct Key;

/// A function, an address that lies in none, or a frame that stands for no code.
struct Place {
  /// kSynthetic for a frame that stands for no code.
  BinaryId binary{};
  /// A symbol, or the range of a stripped function: see symbols/functions.h.
  SymbolIndex symbol = SymbolIndex::none;
  /// Without a symbol: the offset in the binary, or kAnywhere. With one: 0, the odd number of a
  /// detail in the binary's source map, or twice what that would have as its `instruction`. For a
  /// synthetic frame: its number in the profile.
  u64 offset = 0;

  static constexpr BinaryId kSynthetic{~u32{0}};
  /// Stands for all the addresses of a binary that have no name.
  static constexpr u64 kAnywhere = ~u64{0};

  [[nodiscard]] bool named() const { return symbol != SymbolIndex::none; }
  [[nodiscard]] bool is_synthetic() const { return binary == kSynthetic; }
  /// This order depends only on the recording.
  auto operator<=>(const Place&) const = default;
};

/// Numbered in order of discovery, which differs from run to run: never order output by it.
enum class PlaceId : u32 {};

enum class CodeKind : u8 { user, kernel, guest, jit, inlined, other };

/// A frame that is only a name, such as a thread's at the root of a flame graph.
struct SyntheticFrame {
  std::string name;
  std::string module;
  CodeKind kind = CodeKind::other;
  /// Tells apart frames that look alike.
  u64 identity = 0;

  bool operator==(const SyntheticFrame&) const = default;
};

/// What a sort key says about a sample, such as its thread's id and name.
struct Label {
  i64 number = 0;
  std::string text;

  auto operator<=>(const Label&) const = default;
};
/// A label for each of a profile's `label_keys`.
using LabelSet = std::vector<Label>;
enum class LabelSetId : u32 {};

/// A large table's label sets lie scattered, so a loop over them asks for each a few turns ahead.
inline void prefetch_labels(const LabelSet& labels) {
  for (const Label& label : labels) __builtin_prefetch(&label);
}

struct Weight {
  u64 samples = 0;
  /// In the event's unit.
  u64 period = 0;

  Weight& operator+=(const Weight& other) {
    samples += other.samples;
    period += other.period;
    return *this;
  }
  bool operator==(const Weight&) const = default;
};

/// 0 if the whole is 0.
inline double percent_of(u64 part, u64 whole) {
  return whole == 0 ? 0 : 100.0 * static_cast<double>(part) / static_cast<double>(whole);
}

enum class WeightUnit : u8 { count, nanoseconds };

struct ProfileEvent {
  std::string name;
  WeightUnit unit = WeightUnit::count;
  /// All samples in the wanted times and CPUs, even those that other filters dropped.
  Weight total;
  /// Its weights are elapsed time, and each timed sample lasts from its time for its period.
  bool is_wall_clock = false;
  /// The sum of `latency_of` over the same samples, if `parallelism` is among the keys.
  u64 latency = 0;
};

/// What sets samples apart besides their callers.
struct StackOrigin {
  EventIndex event{};
  LabelSetId labels{};
  /// Where the sample itself was taken.
  PlaceId self{};

  bool operator==(const StackOrigin&) const = default;
};

/// Samples that agree in origin and call chain.
struct Stack {
  StackOrigin origin;
  u32 first_frame = 0;
  u32 frame_count = 0;
  Weight weight;
};

/// One sample, for views that follow time.
struct TimedStack {
  Timestamp time;
  u64 period;
  u32 stack;
  /// From the start of the sampled function.
  u32 offset;
};

/// The samples at one instruction of a function.
struct Hit {
  StackOrigin origin;
  /// From the function's start.
  u32 offset;
  Weight weight;
};

/// What the hardware says of the branch that a frame stands for.
struct BranchOutcome {
  u16 cycles = 0;
  bool predicted = false;
  bool mispredicted = false;
  bool aborts = false;
};

/// How finely code is told apart.
enum class Grain : u8 { binary, function, file, line, instruction };

/// The bulk of a profile. Stacks are in no particular order. Several may be equal, or share their
/// frames.
struct StackSet {
  LargeVector<Place> places;
  LargeVector<PlaceId> frames;
  LargeVector<Stack> stacks;
  /// These are empty unless asked for.
  LargeVector<TimedStack> samples;
  LargeVector<Hit> hits;
  /// For each of `frames`, in a finished profile of branch histories; otherwise empty.
  LargeVector<BranchOutcome> outcomes;

  [[nodiscard]] const Place& place(PlaceId id) const { return places[raw(id)]; }
  /// Innermost first.
  [[nodiscard]] std::span<const PlaceId> chain(const Stack& stack) const {
    return std::span(frames).subspan(stack.first_frame, stack.frame_count);
  }
};

/// Weighted stacks with labels: what every view and export is made from.
///
/// Functions are told apart by identity (binary and symbol), never by name, and are named only when
/// they are shown. The profile shares the binaries that this needs, so it outlives its session. All
/// its texts are safe to print.
struct Profile : StackSet {
  std::vector<ProfileEvent> events;
  /// All events, as the groups that they were opened in.
  std::vector<EventSpan> groups;
  Losses losses;
  Grain grain = Grain::function;
  std::vector<const Key*> label_keys;
  /// Distinct, and in order.
  std::vector<LabelSet> label_sets;
  /// By id; null for those that no place is in.
  std::vector<std::shared_ptr<const Binary>> binaries;
  std::map<u64, SyntheticFrame> synthetic_frames;

  [[nodiscard]] const ProfileEvent& event(EventIndex index) const { return events[raw(index)]; }
  /// The first event with samples, or else the first.
  [[nodiscard]] EventIndex main_event() const;
  /// The key must be among `label_keys`.
  [[nodiscard]] const Label& label(LabelSetId labels, const Key& key) const;

  /// Null for a synthetic frame.
  [[nodiscard]] const Binary* binary(const Place& place) const {
    return place.is_synthetic() ? nullptr : binaries[raw(place.binary)].get();
  }
  /// The place is named, and not synthetic.
  [[nodiscard]] FunctionEntry function(const Place& place) const {
    return {*binary(place), place.symbol};
  }
  /// The function's name; empty if the place has none.
  [[nodiscard]] std::string_view name(const Place& place) const;
  /// The same, or else the offset, or "[BINARY]" for all that have no name.
  [[nodiscard]] std::string name_or_address(const Place& place) const;
  [[nodiscard]] std::string_view module_name(const Place& place) const;
  [[nodiscard]] CodeKind kind(const Place& place) const;
  /// Null for a place that is a whole function, or has no name.
  [[nodiscard]] const SourceDetail* source(const Place& place) const;

  /// At the finest grain, the offset of a named place in its function.
  [[nodiscard]] std::optional<u32> instruction(const Place& place) const;

  /// Equal frames get the same place in every profile.
  Place synthetic_place(const SyntheticFrame& frame);
};

/// "[BINARY]", for the part of a binary that has no names.
std::string unnamed_part(const Binary& binary);

}  // namespace reperf
