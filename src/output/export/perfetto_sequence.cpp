#include "output/export/perfetto_sequence.h"

#include "base/strings/text.h"

namespace reperf {
namespace {

/// The fields of the message InternedData.
enum InternedTable : u32 {
  kEventNames = 2,
  kFunctionNames = 5,
  kFrames = 6,
  kCallstacks = 7,
  kBuildIds = 16,
  kMappingPaths = 17,
  kMappings = 19,
};

}  // namespace

void PerfettoSequence::begin() {
  protozero::pbf_writer trace(trace_);
  protozero::pbf_writer packet(trace, kPacketOfTrace);
  packet.add_uint32(raw(PacketField::sequence_id), id_);
  packet.add_uint32(raw(PacketField::sequence_flags), kClearsState);
  protozero::pbf_writer defaults(packet, raw(PacketField::defaults));
  protozero::pbf_writer of_samples(defaults, 12);
  protozero::pbf_writer timebase(of_samples, 1);
  timebase.add_string(10, name_);
}

template <class Fill>
void PerfettoSequence::add_entry(u32 table, u64 number, Fill fill) {
  add_packet({}, PacketField::interned_data, [&](protozero::pbf_writer& data) {
    protozero::pbf_writer entry(data, table);
    entry.add_uint64(1, number);
    fill(entry);
  });
}

u64 PerfettoSequence::intern_text(u32 table, std::string_view text) {
  auto& numbers = texts_[table];
  if (const auto known = numbers.find(abseil_view(text)); known != numbers.end())
    return known->second;
  const u64 number = numbers.size() + 1;
  numbers.emplace(std::string(text), number);
  add_entry(table, number,
            [&](protozero::pbf_writer& entry) { entry.add_bytes(2, text.data(), text.size()); });
  return number;
}

u64 PerfettoSequence::intern_event_name(std::string_view name) {
  return intern_text(kEventNames, name);
}

u64 PerfettoSequence::intern_mapping(const Profile& profile, const Place& place) {
  const Binary* binary = profile.binary(place);
  const u64 path =
      intern_text(kMappingPaths, binary != nullptr ? std::string_view(binary->long_name())
                                                   : profile.module_name(place));
  const u64 build_id = binary != nullptr && !binary->identity().build_id.empty()
                           ? intern_text(kBuildIds, as_text(binary->identity().build_id.bytes()))
                           : 0;
  const auto [known, added] = mappings_.try_emplace({path, build_id}, mappings_.size() + 1);
  if (added) {
    add_entry(kMappings, known->second, [&](protozero::pbf_writer& mapping) {
      if (build_id != 0) mapping.add_uint64(2, build_id);
      mapping.add_uint64(7, path);
    });
  }
  return known->second;
}

u64 PerfettoSequence::intern_frame(const Profile& profile, const Place& place) {
  const u64 name = intern_text(kFunctionNames, profile.name_or_address(place));
  const u64 mapping = intern_mapping(profile, place);
  const auto [known, added] = frames_.try_emplace({name, mapping}, frames_.size() + 1);
  if (added) {
    add_entry(kFrames, known->second, [&](protozero::pbf_writer& frame) {
      frame.add_uint64(2, name);
      frame.add_uint64(3, mapping);
    });
  }
  return known->second;
}

u64 PerfettoSequence::intern_stack(const Profile& profile, const Stack& stack) {
  const auto chain = profile.chain(stack);
  std::vector<u64> frames;
  frames.reserve(chain.size());
  for (auto frame = chain.rbegin(); frame != chain.rend(); ++frame)
    frames.push_back(intern_frame(profile, profile.place(*frame)));
  const auto [known, added] = stacks_.try_emplace(frames, stacks_.size() + 1);
  if (added) {
    // Perfetto's reader takes this field only unpacked.
    add_entry(kCallstacks, known->second, [&](protozero::pbf_writer& callstack) {
      for (const u64 frame : frames) callstack.add_uint64(2, frame);
    });
  }
  return known->second;
}

}  // namespace reperf
