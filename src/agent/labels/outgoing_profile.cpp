#include "agent/labels/outgoing_profile.h"

#include "analysis/profile/tidying.h"
#include "base/strings/formatted.h"
#include "symbols/finding/file_tree.h"

namespace reperf {
namespace {

/// Without the process ids that some have in their names.
std::string outgoing_binary_name(const Profile& profile, const Place& place) {
  if (place.is_synthetic()) return std::string(profile.module_name(place));
  const Binary& binary = *profile.binary(place);
  if (binary.identity().mode == CpuMode::guest_kernel) return "[guest.kernel]";
  if (binary.identity().mode == CpuMode::guest_user) return "[guest.user]";
  if (profile.kind(place) == CodeKind::jit) return "[JIT]";
  return without_deleted_suffix(binary.short_name());
}

/// Without what differs among hosts that run the same code: whether its file has been deleted, and
/// the version that only debugging symbols add.
std::string outgoing_function_name(const Profile& profile, const Place& place) {
  std::string name(profile.name(place));
  if (profile.kind(place) != CodeKind::user) return name;
  if (const size_t offset = name.rfind("+0x"); offset != std::string::npos)
    return without_deleted_suffix(name.substr(0, offset)) + name.substr(offset);
  return name.substr(0, name.find("@@"));
}

SyntheticFrame outgoing_frame(const Profile& profile, const Place& place) {
  SyntheticFrame frame{outgoing_function_name(profile, place), outgoing_binary_name(profile, place),
                       profile.kind(place)};
  if (frame.name.empty())
    frame.name = frame.module.starts_with('[') ? frame.module : formatted("[{}]", frame.module);
  return frame;
}

}  // namespace

ProfileOptions agent_profile_options(const OwnerTable& owners) {
  ProfileOptions options;
  options.filter.guests = true;
  options.keys.list = {&kCommKey, &owners.key(), &kVmKey, &kStateKey};
  options.by_address = false;
  options.call_chains = options.whole_chains = true;
  return options;
}

void make_outgoing(Profile& profile, const OwnerTable& owners) {
  for (Place& place : profile.places)
    place = profile.synthetic_place(outgoing_frame(profile, place));

  // Each label set becomes two: for wall-clock samples, and without a state for the others.
  std::vector<LabelSet> label_sets;
  for (u32 index = 0; index < profile.label_sets.size(); ++index) {
    const auto label = [&](const Key& key) -> const Label& {
      return profile.label(LabelSetId{index}, key);
    };
    const CgroupOwners& own = owners.owners(label(owners.key()));
    const std::string vm = label(kVmKey).number == raw(Pid::none) ? "" : label(kVmKey).text;
    // A thread without a name would go by its id.
    const std::string& shown = label(kCommKey).text;
    const std::string comm =
        shown.starts_with(':') && parse_integer<i32>(shown.substr(1)) ? "[unknown]" : shown;
    LabelSet labels;
    for (const std::string* text :
         {&comm, &own.unit, &own.container, &own.pod, &vm, &label(kStateKey).text})
      labels.emplace_back().text = *text;
    label_sets.push_back(labels);
    labels.back().text.clear();
    label_sets.push_back(std::move(labels));
  }
  for (Stack& stack : profile.stacks) {
    stack.origin.labels = LabelSetId{2 * raw(stack.origin.labels) +
                                     (profile.event(stack.origin.event).is_wall_clock ? 0U : 1U)};
  }
  profile.label_sets = std::move(label_sets);
  profile.label_keys = {&kCommKey, &kUnitKey, &kContainerKey, &kPodKey, &kVmKey, &kStateKey};

  // The events that only report tasks and switches come last.
  while (profile.events.size() > 1 && profile.events.back().name.starts_with("dummy:"))
    profile.events.pop_back();
  profile.groups.clear();
  drop_unused(profile);
}

}  // namespace reperf
