#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>
#include "analysis/spans/span.h"
#include "format/files/recording.h"
#include "format/tracepoints/tracing_data.h"

namespace reperf {

class Session;

/// These read a tracepoint's raw data.
using KeyReader = std::function<SpanKey(Bytes)>;
using ActionReader = std::function<SpanAction(Bytes)>;
using IdentityReader = std::function<u64(Bytes)>;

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

  [[gnu::always_inline]] u64 operator()(Bytes data) const {
    if (offset_ + size_ > data.size()) return 0;
    if (size_ == sizeof(u32)) return load<u32>(&data[offset_], order_);
    if (size_ == sizeof(u64)) return load<u64>(&data[offset_], order_);
    return load_unsigned(data.subspan(offset_), size_, order_);
  }

 private:
  u64 offset_ = 0;
  u64 size_ = 0;
  ByteOrder order_ = ByteOrder::native;
};

/// How to make one step from a tracepoint's record. Each reader may be empty.
struct StepRule {
  SpanAction action = SpanAction::none;
  KeyReader read_key;
  /// Overrides `action`.
  ActionReader read_action;
  /// Gives the tid, the CPU or the value that the step is about, in place of the record's own.
  IdentityReader read_identity;
};

/// How one event takes part in spans. Any thread may use it.
struct EventRule {
  static constexpr size_t kMostSteps = 2;

  /// Empty if the event takes no part. sched_switch needs two: one for each of its threads.
  std::vector<StepRule> steps;
  /// May be empty.
  NumberField tag;
};

/// What the identities of a rule set are.
enum class PairedBy : u8 {
  thread,
  cpu,
  /// Whatever each step's `read_identity` gives, such as a request's address.
  value,
};

/// What rules call the key of `SpanAction::suspend`.
constexpr std::string_view kPauseName = "(paused)";

using KeyNamer = std::function<std::string(u64 value)>;

/// What a sum of spans is about.
struct SpanSubject {
  Pid pid = Pid::none;
  SpanKey key;
  SpanKey detail;
  u64 count = 0;
};

/// What it is called. All texts are safe to print.
struct SpanLabel {
  std::string name;
  /// It is long by nature.
  bool flagged = false;
  /// What a name that is only a number stands for.
  std::string meaning;
  /// For exits: the device that was accessed.
  std::string device;
  /// For exits that a device access and a page fault have in common: which it was.
  std::optional<bool> is_device_access;
};

/// Improves the labels of the subjects, which are all those of one table.
using SpanLabeler =
    std::function<void(const Session&, std::span<const SpanSubject>, std::span<SpanLabel>)>;

/// A rule set: how a recording's tracepoints form spans, and what those are called.
struct SpanRules {
  /// The heading of the column of names.
  std::string title;
  /// By event index.
  std::vector<EventRule> of_event;
  std::vector<KeyNamer> namers;
  /// May be empty.
  SpanLabeler labeler;
  /// The same keys may mean different things in different processes.
  bool labels_by_process = false;
  /// The heading of the labels' meanings; empty if they have none.
  std::string meaning_title;
  /// Spans get their `inside`.
  bool looks_inside = false;
  /// A thread leaves its CPU only within spans, so theirs are all of its waits.
  bool covers_all_waits = false;
  /// Stacks begin with frames for the owner and the label. They are those of the samples inside the
  /// spans; if the rules take none, they end in the phase.
  bool labels_stacks = false;
  PairedBy paired_by = PairedBy::thread;
  /// A beginning inside an open span opens an inner one, which the next end finishes.
  bool nests = false;
  /// Values are addresses, so the same one in two processes gives two identities.
  bool values_per_process = false;
  /// Finds a tag in a thread's name. It is used if no event has a field for the tag.
  SpanTag (*tag_in_name)(std::string_view thread_name) = nullptr;
  /// Threads that still have no tag are numbered within their process, in the order of their tids.
  bool numbers_threads = false;
  /// Spans with these names are long by nature. They are never listed as slow, and can be hidden.
  std::vector<std::string> flagged_names;
  /// If set, it may change each run of steps, on the worker that has read them.
  std::function<void(const Session&, std::span<SpanStep>)> amend_steps;
  /// Something that the user should know about these rules.
  std::string caveat;

  [[nodiscard]] std::string name_of(SpanKey key) const;
  [[nodiscard]] bool is_flagged(const std::string& name) const;
  [[nodiscard]] std::vector<SpanLabel> labels_of(const Session& session,
                                                 std::span<const SpanSubject> subjects) const;
  [[nodiscard]] bool has_tag_field() const;
  /// Whether any event's first step is this one.
  [[nodiscard]] bool takes(SpanAction action) const;
  /// Whether each span's records are all written by the thread that owns the span.
  [[nodiscard]] bool pairs_own_thread() const;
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
  [[nodiscard]] u8 next_namer() const { return static_cast<u8>(rules_.namers.size()); }
  /// A number that the table lacks is shown after `prefix`, in hexadecimal.
  u8 add_names(NameTable names, std::string prefix = {});

  /// Sets the tracepoint's step. Does nothing for a tracepoint that the recording lacks.
  void on(std::string_view tracepoint, const StepRule& step);
  /// Adds a second step, which follows the first.
  void also_on(std::string_view tracepoint, const StepRule& step);
  /// Adds a second step, which precedes the first.
  void first_on(std::string_view tracepoint, const StepRule& step);
  /// Makes the samples of the first event that is no tracepoint steps. False if there is none.
  bool take_samples();
  void take_tag_from(std::string_view field_name);
  /// Throws if an event that takes part has no times or no threads.
  SpanRules finish(std::string title);

 private:
  const Recording& recording_;
  TracepointCatalog catalog_;
  std::map<std::string, std::vector<EventIndex>, std::less<>> events_;
  SpanRules rules_;
};

}  // namespace reperf
