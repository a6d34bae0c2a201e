#pragma once

#include <variant>

#include "base/files/file.h"
#include "format/files/features/features.h"
#include "format/files/file_header.h"
#include "format/records/guests/guest_identity.h"

namespace reperf {

// What gives samples their names must be as safe as the samples, and a file that was cut short or a
// stream has no end at which to put it. So it goes among the records, as notes. perf refuses record
// types that it does not know, but skips the obsolete EVENT_TYPE, so a note is a record of that
// type whose first word says what it holds.

/// Bytes to append to a file that is kept with the recording. They point into the record.
struct FilePiece {
  std::string_view name;
  Bytes bytes;
  /// The file can be parsed up to here: no line or record of it goes on in the next piece.
  bool ends_whole = false;
};

/// The longest text of a CommandLineNote. Readers cut what is longer.
constexpr size_t kLongestCommandLine = 4096;

/// A process's arguments, with spaces between them. A later note on the same program replaces it.
struct CommandLineNote {
  Pid pid = Pid::none;
  /// The time of the exec's PERF_RECORD_COMM; 0 for a program that ran before the recording did.
  Timestamp since{};
  /// It points into the record. Empty for unknown.
  std::string_view text;
};

/// Says that a process runs a VM. Later notes on it add to this one.
struct GuestNote {
  VmIdentity vm;
  /// How many vCPUs it has, of which `vcpus` may list only some; 0 if unknown.
  u32 vcpu_count = 0;
  std::vector<VcpuThread> vcpus;
};

/// The name of a file that is kept for a VM: "guest:PID:EDITION:KIND". The highest edition holds.
struct GuestFileName {
  Pid monitor = Pid::none;
  /// From 1.
  u32 edition = 0;
  std::string kind;

  static std::optional<GuestFileName> parse(std::string_view text);
  [[nodiscard]] std::string text() const;
};

/// Empty for an EVENT_TYPE record that is no note.
using NameNote = std::variant<std::monostate, MappedFile, FilePiece, CommandLineNote, GuestNote>;

/// Throws Malformed.
NameNote decode_name_note(const Record& record);
bool is_name_note(const Record& record);

/// perf's own record (HEADER_BUILD_ID), for a path that has had one build so far.
void encode_build_id_record(ByteWriter& out, const BuildIdEntry& entry);
void encode_mapped_file_note(ByteWriter& out, const MappedFile& mapped);
void encode_command_line_note(ByteWriter& out, const CommandLineNote& note);
/// Writes as many notes as the vCPUs take.
void encode_guest_notes(ByteWriter& out, const GuestNote& note);
/// Overwrites the text of each command-line note among these records. All sizes stay the same.
void blank_command_lines(std::span<char> records, ByteOrder order);
/// Writes as many pieces as `bytes` takes, and returns where in `out` their contents lie.
std::vector<Section> encode_file_pieces(ByteWriter& out, std::string_view name, Bytes bytes);

}  // namespace reperf
