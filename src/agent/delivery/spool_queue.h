#pragma once

#include <deque>
#include <optional>

#include "agent/delivery/delivery.h"
#include "agent/delivery/spool_folder.h"

namespace reperf {

struct SpoolPlace {
  std::string directory;
  /// For one queue, and for the part of it that the disk has no room for.
  u64 most_bytes = 0;
  u64 most_bytes_in_memory = 0;
};

/// "CAUSE. CONSEQUENCE", and the fix on a line of its own.
std::string trouble_note(const Error& error, std::string_view consequence);

/// The profiles that wait for one receiver, oldest first: on disk, and behind those in memory while
/// the disk refuses them. Beyond its bounds it keeps only the newest, and the one being sent. It is
/// for one thread at a time.
class SpoolQueue {
 public:
  /// Throws if the place is unusable, unless it is only full.
  SpoolQueue(SpoolPlace place, std::string address, std::string identity, Notify notify);

  void push(std::string name, std::string bytes);

  struct Taken {
    std::string name;
    UniqueFd fd;
  };
  /// The oldest that is not damaged. It is being sent until `settle` or `put_back`.
  std::optional<Taken> take();
  /// The receiver has it, or will never want it.
  void settle();
  /// Does nothing if none is being sent.
  void put_back();

  [[nodiscard]] bool has_worked() const { return folder_ && folder_->has_worked(); }
  void set_worked();
  /// Gives up what still finds no room on disk.
  void close();

  [[nodiscard]] u64 size() const {
    return on_disk_.size() + in_memory_.size() + (sending_ ? 1 : 0);
  }
  [[nodiscard]] u64 bytes() const { return bytes_ + (sending_ ? sending_->size() : 0); }
  [[nodiscard]] u64 dropped() const { return dropped_; }
  [[nodiscard]] const std::string& directory() const { return place_.directory; }

 private:
  struct Waiting {
    /// Its entry is empty if the next two hold the profile.
    SpoolFile file;
    std::string name;
    std::string bytes;

    [[nodiscard]] bool is_on_disk() const { return !file.entry.empty(); }
    [[nodiscard]] u64 size() const { return is_on_disk() ? file.size : bytes.size(); }
  };

  /// Opens the folder, takes over others' files, and moves what is in memory there.
  void write_out();
  void write_out_or_say();
  void say_unwritable(const Error& error);
  void keep_bounds();
  Waiting pop(std::deque<Waiting>& from);
  Waiting pop_oldest() { return pop(on_disk_.empty() ? in_memory_ : on_disk_); }
  void discard(const Waiting& profile) const;

  SpoolPlace place_;
  std::string address_;
  std::string identity_;
  Notify notify_;
  std::optional<SpoolFolder> folder_;
  std::deque<Waiting> on_disk_;
  std::deque<Waiting> in_memory_;
  std::optional<Waiting> sending_;
  /// The size of `on_disk_` and `in_memory_` together.
  u64 bytes_ = 0;
  u64 bytes_in_memory_ = 0;
  u64 dropped_ = 0;
  bool has_worked_ = false;
  // Each trouble is said once, until it is over.
  bool said_unwritable_ = false;
  bool said_full_ = false;
};

}  // namespace reperf
