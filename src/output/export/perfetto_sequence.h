#pragma once

#include <absl/container/flat_hash_map.h>

#include <protozero/pbf_writer.hpp>

#include "analysis/profile/profile.h"

namespace reperf {

/// The fields of Perfetto's message TracePacket. Those of the messages inside it are numbered where
/// they are written.
enum class PacketField : u32 {
  timestamp = 8,
  sequence_id = 10,
  track_event = 11,
  interned_data = 12,
  sequence_flags = 13,
  defaults = 59,
  track_descriptor = 60,
  perf_sample = 66,
};

/// A sequence of packets, with the names and stacks that they refer to by number (`iid`). Perfetto
/// takes the samples of one sequence for those of one event.
class PerfettoSequence {
 public:
  /// Packets are appended to `trace`, which must outlive it, and may be emptied between calls.
  PerfettoSequence(std::string& trace, u32 id, std::string_view name)
      : trace_(trace), id_(id), name_(name) {}

  [[nodiscard]] const std::string& name() const { return name_; }

  /// Adds a packet with a message in `field`. `fill` writes that, and must not use the sequence.
  template <class Fill>
  void add_packet(std::optional<Timestamp> time, PacketField field, Fill fill) {
    if (!std::exchange(has_begun_, true)) begin();
    protozero::pbf_writer trace(trace_);
    protozero::pbf_writer packet(trace, kPacketOfTrace);
    if (time) packet.add_uint64(raw(PacketField::timestamp), raw(*time));
    packet.add_uint32(raw(PacketField::sequence_id), id_);
    packet.add_uint32(raw(PacketField::sequence_flags), kNeedsState);
    protozero::pbf_writer message(packet, raw(field));
    fill(message);
  }

  u64 intern_event_name(std::string_view name);
  u64 intern_stack(const Profile& profile, const Stack& stack);

 private:
  static constexpr u32 kPacketOfTrace = 1;
  static constexpr u32 kClearsState = 1;
  static constexpr u32 kNeedsState = 2;

  void begin();
  /// `table` is a field of InternedData. `fill` gets a new entry, which has its number already.
  template <class Fill>
  void add_entry(u32 table, u64 number, Fill fill);
  u64 intern_text(u32 table, std::string_view text);
  u64 intern_mapping(const Profile& profile, const Place& place);
  u64 intern_frame(const Profile& profile, const Place& place);

  std::string& trace_;
  u32 id_;
  std::string name_;
  bool has_begun_ = false;
  std::map<u32, absl::flat_hash_map<std::string, u64>> texts_;
  absl::flat_hash_map<std::pair<u64, u64>, u64> mappings_;
  absl::flat_hash_map<std::pair<u64, u64>, u64> frames_;
  absl::flat_hash_map<std::vector<u64>, u64> stacks_;
};

}  // namespace reperf
