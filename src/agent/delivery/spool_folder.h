#pragma once

// The spool on disk. A later release must send what it finds there, so this format does not change;
// another one would get another prefix than "v1-".
//
//   SPOOL/v1-HASH/                one receiver's queue: HASH is the 64-bit FNV-1a of its identity
//     worked                      there once the receiver has passed a check; holds its identity
//     0/  1/  ...                 slots, of which each running agent holds one with flock
//       SEQUENCE-CHECKSUM-NAME    the very bytes to send
//
// SEQUENCE has 16 decimal digits and gives the order, whatever the clock does. CHECKSUM is the
// CRC-32 of NAME and then the bytes, in 8 hexadecimal digits. NAME is from `interval_name`.

#include <string>
#include <vector>

#include "fleet/store/folder.h"

namespace reperf {

struct SpoolFile {
  /// Its name in the slot.
  std::string entry;
  u64 size = 0;

  /// The interval's name.
  [[nodiscard]] std::string name() const;
};

/// One agent's slot in one receiver's queue. Failures are thrown as by Folder.
class SpoolFolder {
 public:
  SpoolFolder(const std::string& spool, std::string identity);

  /// Oldest first, what ended agents have left: at the first call in this slot, and then in others.
  std::vector<SpoolFile> take_over();
  SpoolFile add(const std::string& name, std::string_view bytes);
  /// Empty if it is damaged or gone.
  [[nodiscard]] UniqueFd open_checked(const SpoolFile& file) const;
  void remove(const SpoolFile& file) const;

  [[nodiscard]] bool has_worked() const;
  void set_worked() const;
  /// Whether someone has deleted the slot.
  [[nodiscard]] bool is_gone() const { return file_status(slot_.fd()).st_nlink == 0; }
  [[nodiscard]] const Folder& slot() const { return slot_; }

 private:
  std::string identity_;
  Folder queue_;
  Folder slot_;
  std::vector<SpoolFile> found_;
  u64 next_sequence_ = 0;
};

/// Below $STATE_DIRECTORY, /var/lib/reperf for root, or the user's XDG state folder.
std::string usual_spool_directory();

}  // namespace reperf
