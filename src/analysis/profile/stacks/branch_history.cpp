#include "analysis/profile/stacks/branch_history.h"

#include "analysis/profile/tidying.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {
namespace {

/// In bytes, with its prefixes.
constexpr u64 kLongestCall = 8;

/// A synthetic place has no use for its symbol, which can so hold an outcome.
SymbolIndex pack_outcome(const BranchFlags& flags) {
  return SymbolIndex{static_cast<u32>(flags.cycles()) << 3 | (flags.predicted() ? 1U : 0U) |
                     (flags.mispredicted() ? 2U : 0U) | (flags.aborts() ? 4U : 0U)};
}

BranchOutcome unpack_outcome(SymbolIndex packed) {
  const u32 bits = raw(packed);
  return {static_cast<u16>(bits >> 3), (bits & 1) != 0, (bits & 2) != 0, (bits & 4) != 0};
}

std::string history_frame_name(SampleReader& reader, const Frame& frame) {
  if (!frame.named()) return prefixed_hex(frame.offset);
  if (reader.chains().history_of_functions) return std::string(frame.name());
  const auto sources = reader.sources_of(frame);
  if (sources.empty() || sources[0].file.empty())
    return formatted("{}+{:#x}", frame.name(), frame.symbol_offset);
  return formatted("{} {}:{}", frame.name(), frame.binary->shown_path(sources[0].file),
                   sources[0].line);
}

}  // namespace

void BranchHistory::list_steps(SampleReader& reader, size_t most) {
  steps_.clear();
  for (size_t index = 0; index < count_branches(reader.whole()) && steps_.size() < most; ++index) {
    reader.seek_branch(index);
    if (reader.branch().is_empty()) continue;
    steps_.push_back({reader.branch().from, reader.branch().to, index});
    const auto last = steps_.rbegin();
    for (ptrdiff_t length = 1; 2 * length <= std::ssize(steps_); ++length) {
      if (!std::equal(last, last + length, last + length)) continue;
      steps_.erase(steps_.end() - length, steps_.end());
      break;
    }
  }
}

void BranchHistory::add(SampleReader& reader, StackTable& table, Frame frame) {
  const auto [entry, added] =
      known_.try_emplace(std::tuple(frame.binary, frame.offset, frame.after_call));
  if (added) {
    reader.resolver().name(frame);
    entry->second =
        table.intern({history_frame_name(reader, frame), frame.binary->short_name(),
                      CodeKind::other, u64{raw(frame.binary->id())} << 32 | raw(frame.symbol)});
  }
  places_.push_back(entry->second);
}

void BranchHistory::add_callers(SampleReader& reader, StackTable& table) {
  auto unmatched = steps_.cbegin();
  const auto add_caller = [&](const Frame& frame) {
    if (frame.address == reader.head().ip && !frame.after_call) return;
    // An unwound frame's address may be that of the call's last byte, or of its first.
    const auto call = std::find_if(unmatched, steps_.cend(), [&](const Step& step) {
      return frame.address - step.from <= kLongestCall &&
             (frame.address != step.from || !frame.after_call);
    });
    unmatched = call == steps_.cend() ? call : call + 1;
    if (call == steps_.cend()) add(reader, table, frame);
  };
  reader.for_each_true_frame(add_caller, [](ChainMark) {});
}

std::span<const Place> BranchHistory::of(SampleReader& reader, StackTable& table) {
  const size_t most = reader.chains().max_stack.value_or(kDefaultMaxStack);
  places_.clear();
  add(reader, table, reader.self());
  list_steps(reader, has_last_branches(reader.attr()) ? most / 2 : 0);
  for (const Step& step : steps_) {
    reader.seek_branch(step.index);
    add(reader, table, reader.branch_target());
    add(reader, table, reader.branch_source());
    places_.back().symbol = pack_outcome(reader.branch().flags);
  }
  if (reader.has_chain()) add_callers(reader, table);
  return std::span(places_).first(std::min(places_.size(), most));
}

void separate_outcomes(Profile& profile) {
  profile.outcomes.reserve(profile.frames.size());
  for (const PlaceId frame : profile.frames) {
    const Place& place = profile.place(frame);
    profile.outcomes.push_back(place.is_synthetic() ? unpack_outcome(place.symbol)
                                                    : BranchOutcome{});
  }
  for (Place& place : profile.places) {
    if (place.is_synthetic()) place.symbol = SymbolIndex{0};
  }
  sort_places(profile);
}

}  // namespace reperf
