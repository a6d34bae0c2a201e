#pragma once

#include <vector>

#include "base/large_vector.h"
#include "reading/samples/chain_walker.h"
#include "reading/samples/sample_filter.h"
#include "reading/session/session.h"

namespace reperf {

/// A function, or an address that has no name.
struct Place {
  BinaryId binary{};
  SymbolIndex symbol = SymbolIndex::none;
  /// The offset in the binary if there is no symbol. Otherwise 0, or the number of a detail in the
  /// binary's source map.
  u64 offset = 0;

  [[nodiscard]] bool named() const { return symbol != SymbolIndex::none; }
  bool operator==(const Place&) const = default;
};

/// Numbered in order of discovery, which differs from run to run: never order output by it.
enum class PlaceId : u32 {};

struct Weight {
  u64 samples = 0;
  u64 period = 0;

  Weight& operator+=(const Weight& other) {
    samples += other.samples;
    period += other.period;
    return *this;
  }
};

/// What sets samples apart besides their callers. Details that were not asked for stay unset.
struct StackOrigin {
  EventIndex event{};
  CommId comm = CommId::none;
  Tid tid = Tid::none;
  Cpu cpu = Cpu::any;
  /// Where the sample itself was taken.
  PlaceId self{};
  /// The path of the cgroup.
  CommId cgroup = CommId::none;

  bool operator==(const StackOrigin&) const = default;
};

/// All the samples that agree in origin and call chain.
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
  EventIndex event;
  /// From the function's start.
  u32 offset;
  PlaceId function;
  Weight weight;
};

/// A recording reduced to its distinct stacks, in no particular order.
struct Profile {
  LargeVector<Place> places;
  LargeVector<PlaceId> frames;
  LargeVector<Stack> stacks;
  /// By event: all samples in the wanted times and CPUs, even those that other filters dropped.
  std::vector<Weight> totals;
  /// These are empty unless asked for.
  LargeVector<TimedStack> samples;
  std::vector<Hit> hits;

  [[nodiscard]] const Place& place(PlaceId id) const { return places[raw(id)]; }
  /// Innermost first.
  [[nodiscard]] std::span<const PlaceId> chain(const Stack& stack) const {
    return std::span(frames).subspan(stack.first_frame, stack.frame_count);
  }
};

/// How finely the places in a function are told apart.
enum class SourceGrain : u8 { function, file, line };

struct ProfileOptions {
  SampleFilter filter;
  bool by_thread = false;
  bool by_cpu = false;
  bool by_cgroup = false;
  /// Without this, a place is a whole binary.
  bool by_symbol = true;
  /// Without this, no symbols are loaded.
  bool names = true;
  /// Without this, a binary's addresses that have no name are one place.
  bool by_address = true;
  bool keeps_times = false;
  bool keeps_hits = false;
  bool call_chains = false;
  ChainOptions chains;
  SourceGrain grain = SourceGrain::function;
};

/// Reduces a session's samples to a profile. Its arguments must outlive it.
class Profiler {
 public:
  Profiler(Session& session, const ProfileOptions& options);
  ~Profiler();

  void consume();
  /// The samples since the last call. It may be called while the session waits for its source.
  Profile take();

 private:
  class Builder;

  Session& session_;
  const ProfileOptions& options_;
  std::vector<std::unique_ptr<Builder>> builders_;
};

Profile build_profile(Session& session, const ProfileOptions& options);

/// The function's name; empty if the place has none.
std::string_view place_name(const BinaryCatalog& binaries, const Place& place);

/// Null for a place that is a whole function, or has no name.
const SourceDetail* place_detail(const BinaryCatalog& binaries, const Place& place);

/// "FILE:LINE" or "FILE", without the directory.
std::string place_source(const BinaryCatalog& binaries, const Place& place, SourceGrain grain);

/// An order that depends only on the recording: by binary, then by address.
inline bool place_before(const Place& a, const Place& b) {
  return std::tie(a.binary, a.symbol, a.offset) < std::tie(b.binary, b.symbol, b.offset);
}

}  // namespace reperf
