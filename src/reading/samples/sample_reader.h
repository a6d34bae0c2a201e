#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>
#include <memory>

#include "base/strings/pattern.h"
#include "format/records/samples/branches.h"
#include "history/resolver.h"
#include "reading/samples/chain_checker.h"
#include "reading/samples/sample_filter.h"
#include "reading/session/session.h"
#include "symbols/tables/dwarf/source_map.h"
#include "unwind/unwinder.h"

namespace reperf {

/// perf's default limit on the frames of a call chain.
constexpr u32 kDefaultMaxStack = 127;
/// The default for a chain that the recorder unwound, which has had its own limit.
constexpr u32 kDefaultMaxUnwoundStack = 8192;

/// Which frames show the functions that were inlined into them.
enum class Inlines : u8 {
  none,
  /// Those found from a copy of the stack, as in perf.
  unwound,
  all,
};

struct ChainOptions {
  std::optional<u32> max_stack;
  Inlines inlines = Inlines::unwound;
  /// Profiles take chains as they were recorded, unchecked and without marks.
  bool raw_chains = false;
  /// Profiles keep the addresses of stripped code apart, and do not group them by function.
  bool raw_addresses = false;
  /// Profiles take the last branches as the start of each chain: see branch_history.h.
  bool branch_history = false;
  /// The frames of those are functions, and not lines.
  bool history_of_functions = false;
  /// These two are for profiles too: see chain_edits.h.
  std::optional<Pattern> ignores_callees_of;
  bool borrows_chains = false;

  [[nodiscard]] bool may_expand(const Frame& frame) const {
    return inlines == Inlines::all || (inlines == Inlines::unwound && frame.unwound);
  }
  [[nodiscard]] bool expands(const Frame& frame) const {
    return frame.named() && may_expand(frame);
  }
};

/// The likely mode of an end of a sample's branch, which may be from before it entered the kernel,
/// or left it.
inline CpuMode mode_near(CpuMode sampled, Address address) {
  const bool is_high = raw(address) >> 63 != 0;
  if (is_guest(sampled)) return is_high ? CpuMode::guest_kernel : CpuMode::guest_user;
  return is_high ? CpuMode::kernel : CpuMode::user;
}

/// Stands in a checked chain for frames that are not known.
enum class ChainMark : u8 { missing_caller, truncated };

/// A cursor over samples: the one way from a record to its fields, thread and frames.
///
/// Each step is done when first asked for, so a caller pays only for what it uses:
///
///     seek -> head -> task -> self
///                  -> whole -> for_each_frame (unwinds) -> for_each_true_frame (checks)
///
/// Each worker has its own reader. Its results last until the next `seek`.
class SampleReader {
 public:
  /// The session and the filter must outlive it.
  SampleReader(const Session& session, const SampleFilter& filter, ChainOptions chains);
  SampleReader(const SampleReader&) = delete;
  SampleReader& operator=(const SampleReader&) = delete;
  /// Tells the session how the stacks ended.
  ~SampleReader();

  /// Must be called before each run of records, since the history may have changed in between.
  void start_run(Naming naming);

  /// Moves to a sample. False if it lies outside the filter's times and CPUs. A wall-clock sample
  /// is cut to those times.
  [[gnu::always_inline]] bool seek(const TimedRecord& timed) {
    // Another event may have left fields in the sample that this one lacks.
    if (std::exchange(last_event_, timed.event) != timed.event) sample_ = {};
    timed_ = &timed;
    task_ = nullptr;
    self_.binary = nullptr;
    has_tail_ = false;
    data_.binary = nullptr;
    session_.decode_head(timed, sample_);
    return filter_.times.empty() ? filter_.covers(sample_) : cut_to_wanted_times();
  }

  /// For a sample whose chain will soon be checked, which would otherwise wait for memory.
  [[gnu::always_inline]] void prefetch_check(const TimedRecord& timed) {
    const Record record = session_.record(timed);
    if (record.body.size() < timed.event->layout.head_size()) return;
    // Of a stack copy: the registers, the innermost frames, and its size at its end.
    if (constexpr size_t kStart = kKiB; record.body.size() > kStart) {
      for (size_t at = 0; at < kStart; at += 64) __builtin_prefetch(&record.body[at]);
      __builtin_prefetch(&record.body.back());
    }
    const SampleLayout& layout = timed.event->layout;
    if (const auto frame = resolver_->guess(layout.tid_of(record), layout.ip_of(record)))
      checker_.prefetch(*frame);
  }
  /// The same for a few records whose sampled functions will soon be printed.
  void prefetch_names(std::span<const TimedRecord> records) const;
  static constexpr size_t kMostPrefetched = 32;

  /// Whether the rest of the filter accepts the sample.
  [[gnu::always_inline]] bool is_wanted() {
    if (!filter_.shows(sample_.mode)) return false;
    if (!selects_samples_) return true;
    if (filter_.socket && !contains(filter_.socket_cpus, sample_.cpu)) return false;
    if (filter_.selects_tasks() && !matcher_.accepts(task())) return false;
    if (!filter_.selects_places()) return true;
    return matcher_.accepts(*self().binary,
                            filter_.symbols.empty() ? SymbolIndex::none : own_function().function);
  }

  /// The event that the sample counts for. A group leader's record is a sample of each member.
  [[nodiscard]] const RecordedEvent& event() const { return *timed_->counted_event; }
  /// The attribute that says which fields the sample has.
  [[nodiscard]] const EventAttr& attr() const { return timed_->event->attr; }

  [[nodiscard]] Record record() const { return session_.record(*timed_); }
  [[nodiscard]] bool has_chain() const { return timed_->event->has_chains(); }

  /// Only the fields at fixed places are valid: the stamp, mode, addresses and period.
  [[nodiscard]] const Sample& head() const { return sample_; }
  [[gnu::always_inline]] const Sample& whole() {
    if (!std::exchange(has_tail_, true)) session_.decode_tail(*timed_, sample_);
    return sample_;
  }

  [[gnu::always_inline]] const TaskView& task() {
    if (task_ == nullptr) task_ = &resolver_->enter(sample_.pid, sample_.tid, timed_->moment);
    return *task_;
  }
  /// The thread's name, or perf's ":TID" if it has none.
  std::string comm() { return session_.history().label(task().comm, sample_.tid); }

  /// For further addresses in the sample's thread, at its time.
  [[gnu::always_inline]] Resolver& resolver() {
    task();
    return *resolver_;
  }
  /// The sampled address. Under Naming::on_request it may lack its name.
  [[gnu::always_inline]] const Frame& self() {
    if (self_.binary == nullptr) self_.assign(locate());
    return self_;
  }
  /// The same, for a caller that needs it only once.
  [[gnu::always_inline]] Frame locate() { return resolver().resolve(sample_.mode, sample_.ip); }
  const Frame& named_self() {
    self();
    resolver_->name(self_);
    return self_;
  }

  /// The function that was sampled, even if it has no symbol.
  PlaceInFunction own_function() {
    if (named_self().named() || chains_.raw_addresses) return {self_.symbol, self_.symbol_offset};
    return find_unnamed_function(*self_.binary, FileOffset{self_.offset});
  }

  /// The address that was accessed, with its variable.
  const Frame& data() {
    if (data_.binary == nullptr) data_ = resolver().resolve_data(sample_.mode, sample_.addr);
    return data_;
  }

  /// Moves to one of the `count_branches(whole())` branches, for the three calls that follow.
  void seek_branch(size_t index) {
    branch_index_ = index;
    branch_ = branch_of(whole(), index, session_.recording().header.order);
    branch_source_.binary = branch_target_.binary = nullptr;
  }
  [[nodiscard]] const Branch& branch() const { return branch_; }
  [[nodiscard]] size_t branch_index() const { return branch_index_; }
  const Frame& branch_source() { return branch_end(branch_source_, branch_.from); }
  const Frame& branch_target() { return branch_end(branch_target_, branch_.to); }

  /// Calls `visit(frame)` for the call chain, innermost first, from whichever fields hold it. As in
  /// perf, a chain with a marker that the kernel never writes is corrupt, and has no frames.
  template <class Visit>
  void for_each_frame(Visit&& visit);

  /// The same without the frames that are false, and with a call of `mark(ChainMark)` wherever true
  /// ones are missing.
  template <class Visit, class Mark>
  void for_each_true_frame(Visit&& visit, Mark&& mark);

  /// Calls `visit(frame, source)`, with a call of its own for each inlined function. The source is
  /// empty unless the frame was expanded, and has a function only if that is an inlined one.
  template <class Visit>
  void for_each_function(Visit&& visit) {
    for_each_frame([&](const Frame& frame) {
      const auto sources =
          chains_.expands(frame) ? sources_of(frame) : std::span<const SourceFrame>();
      if (sources.empty()) visit(frame, SourceFrame{});
      for (const SourceFrame& source : sources) visit(frame, source);
    });
  }

  /// The frame's inlined functions, innermost first, and then its own; empty if nothing is known.
  std::span<const SourceFrame> sources_of(const Frame& frame);

  [[nodiscard]] const Session& session() const { return session_; }
  [[nodiscard]] const ChainOptions& chains() const { return chains_; }

 private:
  bool cut_to_wanted_times();
  /// Resolves and names the frame, unless that has been done.
  const Frame& branch_end(Frame& frame, Address address);
  /// The user frames that lie outside the kernel's chain: deferred, in branches, or in a stack
  /// copy.
  std::span<const Frame> further_user_frames(u32 room);
  /// Visits the frames of the sample's own chain, and returns the binary of the last.
  template <class Visit>
  const Binary* walk_chain(Words chain, Visit&& visit);
  /// The same frames, and the caller that `restore_caller` finds. That takes from `room`, or else
  /// the place of the last frame.
  std::span<const Frame> frames_with_leaf_caller(Words chain, u32& room);
  void add_deferred_frames(u32 room);
  /// Whether the kernel found the user frames by following frame pointers.
  bool has_frame_pointer_chain();
  /// On arm64, the caller of an innermost user frame that has not saved its link register.
  std::optional<Frame> restore_caller(const Frame& leaf);

  const Session& session_;
  const SampleFilter& filter_;
  bool selects_samples_ = filter_.selects_samples();
  ChainOptions chains_;
  FilterMatcher matcher_;
  std::optional<Resolver> resolver_;
  /// What the resolver was made for.
  std::pair<u64, Naming> batch_and_naming_;

  const TimedRecord* timed_ = nullptr;
  const RecordedEvent* last_event_ = nullptr;
  Sample sample_;
  bool has_tail_ = false;
  const TaskView* task_ = nullptr;
  /// Their binaries are null until they have been resolved.
  Frame self_;
  Frame data_;
  Frame branch_source_;
  Frame branch_target_;
  Branch branch_;
  size_t branch_index_ = 0;

  Unwinder unwinder_;
  UnwindTally tally_;
  bool has_link_register_;
  ChainChecker checker_;
  ChainCounts chain_counts_;
  /// What the last walk along a chain has found so far.
  struct Walk {
    /// It stopped at `max_stack`.
    bool is_limited = false;
    /// Unwinding, now or by the recorder, did not reach the outermost frame.
    bool is_cut = false;
  } walk_;
  std::vector<Frame> frames_;
  absl::flat_hash_map<std::pair<const Binary*, u64>, std::span<const SourceFrame>> sources_;
};

template <class Visit>
[[gnu::always_inline]] inline const Binary* SampleReader::walk_chain(Words chain, Visit&& visit) {
  Resolver& addresses = resolver();
  const bool of_kept_copy =
      has_unwound_chains(attr()) && (session_.record(*timed_).misc & kChainOfKeptCopy) != 0;
  CpuMode mode = CpuMode::user;
  bool after_call = false;
  const Binary* last = nullptr;
  for (size_t i = 0; i < chain.size(); ++i) {
    const u64 entry = chain[i];
    if (is_context_marker(entry)) {
      mode = mode_after_marker(entry).value_or(mode);
      after_call = false;
      continue;
    }
    const bool in_user = mode == CpuMode::user;
    if (sample_.branches_are_calls && in_user && after_call) continue;
    const bool unwound = of_kept_copy && in_user;
    const bool is_caller = std::exchange(after_call, true) && !unwound;
    Frame frame = addresses.resolve(mode, Address{entry - (is_caller ? 1 : 0)});
    if (is_caller) addresses.make_caller(frame, mode, Address{chain[i - 1]});
    frame.unwound = unwound;
    last = frame.binary;
    visit(frame);
  }
  return last;
}

template <class Visit>
void SampleReader::for_each_frame(Visit&& visit) {
  const Sample& sample = whole();
  walk_ = {};
  const u16 misc = session_.record(*timed_).misc;
  const std::optional<StackEnd> recorded = recorded_end(attr(), misc);
  u32 room = chains_.max_stack.value_or(recorded ? kDefaultMaxUnwoundStack : kDefaultMaxStack);
  size_t end = 0;
  for (; end < sample.callchain.size() && room > 0; ++end) {
    const u64 entry = sample.callchain[end];
    if (is_context_marker(entry) && !mode_after_marker(entry)) return;
    if (!is_context_marker(entry)) --room;
  }
  const Words chain = sample.callchain.first(end);
  const Binary* last = nullptr;
  if (has_link_register_) [[unlikely]] {
    for (const Frame& frame : frames_with_leaf_caller(chain, room)) {
      last = frame.binary;
      visit(frame);
    }
  } else {
    last = walk_chain(chain, visit);
  }
  walk_.is_limited = room == 0;
  if (recorded) {
    tally_.add_recorded(*recorded, attr(), last);
    walk_.is_cut = *recorded != StackEnd::complete && end == sample.callchain.size();
  }
  if (sample.deferred_callchain.empty() && !sample.branches_are_calls && sample.user_stack.empty())
      [[likely]] {
    return;
  }
  for (const Frame& frame : further_user_frames(room)) visit(frame);
}

inline bool SampleReader::has_frame_pointer_chain() {
  if (whole().branches_are_calls || Unwinder::applies_to(sample_)) return false;
  return !has_unwound_chains(attr()) ||
         (session_.record(*timed_).misc & (kStackEndBits | kChainOfKeptCopy)) == 0;
}

template <class Visit, class Mark>
void SampleReader::for_each_true_frame(Visit&& visit, Mark&& mark) {
  using Verdict = ChainChecker::Verdict;
  const bool checks = !chains_.raw_chains && has_frame_pointer_chain();
  bool has_gap = false;
  checker_.start_chain();
  for_each_frame([&](const Frame& frame) __attribute__((always_inline)) {
    if (checks && frame.binary->identity().mode == CpuMode::user) {
      const Verdict verdict = checker_.judge(frame);
      if (verdict == Verdict::drop) return;
      if (verdict == Verdict::keep_after_gap) {
        mark(ChainMark::missing_caller);
        has_gap = true;
      }
    }
    visit(frame);
  });
  if (chains_.raw_chains) return;
  const Binary* culprit = checker_.culprit(walk_.is_limited);
  if (culprit != nullptr || walk_.is_cut) mark(ChainMark::truncated);
  if (culprit != nullptr) chain_counts_.add_cut(*culprit);
  ++chain_counts_.chains;
  chain_counts_.with_gaps += has_gap ? 1 : 0;
}

/// A reader for each of a session's workers, for one visit. Throws if the filter does not fit.
class SampleReaders {
 public:
  SampleReaders(const Session& session, const SampleFilter& filter, const ChainOptions& chains);

  SampleReader& operator[](unsigned worker) { return readers_[worker]; }

 private:
  /// Aligned so that no two workers write to one cache line.
  struct alignas(64) OwnReader : SampleReader {
    using SampleReader::SampleReader;
  };

  std::deque<OwnReader> readers_;
};

/// Calls `visit` for each wanted sample, with names, in time order. Runs of samples are on several
/// workers at once; `finish` is called after each run, in order.
void read_in_time_order(Session& session, const SampleFilter& filter, const ChainOptions& chains,
                        const std::function<void(SampleReader&, unsigned worker)>& visit,
                        const std::function<void(unsigned worker)>& finish);

}  // namespace reperf
