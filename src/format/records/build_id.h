#pragma once

#include <algorithm>
#include <array>
#include <string>

#include "format/records/record.h"

namespace reperf {

/// A GNU build id, cut to the 20 bytes that recordings have room for.
class BuildId {
 public:
  static constexpr size_t kMaxSize = 20;

  BuildId() = default;
  explicit BuildId(Bytes bytes) : size_(static_cast<u8>(std::min(bytes.size(), kMaxSize))) {
    std::copy_n(bytes.begin(), size_, bytes_.begin());
  }

  /// The id in a run of ELF notes; empty if there is none.
  static BuildId from_notes(Bytes notes, ByteOrder order);

  [[nodiscard]] bool empty() const { return bytes_ == decltype(bytes_){}; }
  [[nodiscard]] Bytes bytes() const { return {bytes_.data(), size_}; }
  [[nodiscard]] Bytes padded_bytes() const { return bytes_; }
  [[nodiscard]] std::string hex() const;

  /// Old recordings pad short ids with zeros and store no length, so the length is not compared.
  bool operator==(const BuildId& other) const { return bytes_ == other.bytes_; }

 private:
  std::array<char, kMaxSize> bytes_{};
  u8 size_ = 0;
};

/// An entry of a recording's table of build ids (HEADER_BUILD_ID).
struct BuildIdEntry {
  CpuMode mode = CpuMode::user;
  /// The machine: none for the host, otherwise the pid of a guest's monitor.
  Pid machine = Pid::none;
  BuildId id;
  std::string path;

  bool operator==(const BuildIdEntry&) const = default;
};

BuildIdEntry decode_build_id_entry(const Record& record);
void encode_build_id_entry(ByteWriter& out, const BuildIdEntry& entry);

}  // namespace reperf
