#include "agent/receivers/profile_parts.h"

#include <absl/container/flat_hash_map.h>

namespace reperf {
namespace {

// By default, Pyroscope refuses a profile of over 16,000 stacks, and one of over 2 MB never gets
// through its rate limiter.
constexpr size_t kMostStacksOfPart = 15'000;
constexpr size_t kMostBytesOfPart = 1'000'000;

/// A UUID of version 8, whose layout is its maker's.
std::string part_id(IntervalId interval, u64 part) {
  const auto random = static_cast<u64>(raw(interval));
  const u64 high = (random & ~u64{0xffff}) | 0x8000;
  const u64 low = u64{0x80} << 56 | (random & 0xffff) << 32 | part;
  std::string id;
  for (const u64 half : {high, low}) {
    for (int shift = 56; shift >= 0; shift -= 8) id += static_cast<char>(half >> shift);
  }
  return id;
}

/// Copies stacks into a part, and bounds from above the bytes that they will take in pprof.
class PartFiller {
 public:
  PartFiller(const Profile& whole, std::span<const NamedLabels> labels)
      : whole_(whole), labels_(labels), has_labels_(labels.size()) {}

  void add(Stack stack) {
    const auto chain = whole_.chain(stack);
    stack.origin.event = EventIndex{0};
    stack.origin.self = own_place(stack.origin.self);
    stack.first_frame = static_cast<u32>(part_.frames.size());
    for (const PlaceId frame : chain) part_.frames.push_back(own_place(frame));
    part_.stacks.push_back(stack);

    const NamedLabels& labels = labels_[raw(stack.origin.labels)];
    bytes_ += 24 + 3 * chain.size() + 10 * labels.size();
    if (has_labels_[raw(stack.origin.labels)]) return;
    has_labels_[raw(stack.origin.labels)] = true;
    for (const auto& [name, value] : labels) bytes_ += 3 + value.size();
  }

  [[nodiscard]] bool empty() const { return part_.stacks.empty(); }
  [[nodiscard]] bool is_full() const {
    return part_.stacks.size() >= kMostStacksOfPart || bytes_ >= kMostBytesOfPart;
  }
  Profile take() { return std::move(part_); }

 private:
  PlaceId own_place(PlaceId id) {
    const auto [own, added] = places_.try_emplace(id, PlaceId{static_cast<u32>(places_.size())});
    if (added) {
      const Place& place = part_.places.emplace_back(whole_.place(id));
      const SyntheticFrame& frame = whole_.synthetic_frames.at(place.offset);
      part_.synthetic_frames.emplace(place.offset, frame);
      bytes_ += 48 + frame.name.size() + frame.module.size();
    }
    return own->second;
  }

  const Profile& whole_;
  std::span<const NamedLabels> labels_;
  Profile part_;
  absl::flat_hash_map<PlaceId, PlaceId> places_;
  std::vector<bool> has_labels_;
  size_t bytes_ = 0;
};

}  // namespace

void cut_into_parts(const IntervalProfile& interval, std::span<const NamedLabels> labels,
                    const std::function<void(const ProfilePart&)>& visit) {
  const Profile& whole = interval.profile;
  const std::vector<ProfileEvent> events = events_for_servers(whole.events);
  u64 parts = 0;
  for (u32 event = 0; event < events.size(); ++event) {
    u64 unix_nanos = unix_nanos_of(interval.start);
    for (auto stack = whole.stacks.begin(); stack != whole.stacks.end();) {
      PartFiller filler(whole, labels);
      for (; stack != whole.stacks.end() && !filler.is_full(); ++stack) {
        if (raw(stack->origin.event) == event) filler.add(*stack);
      }
      if (filler.empty()) break;
      ProfilePart part{filler.take(), labels, part_id(interval.id, parts++), unix_nanos,
                       nanos_in(interval.length)};
      part.profile.events.push_back(events[event]);
      visit(part);
      // Of the profiles that agree in labels and time, Pyroscope keeps only one.
      unix_nanos += kNanosPerMilli;
    }
  }
}

}  // namespace reperf
