#pragma once

#include <chrono>
#include <functional>
#include <mutex>
#include <string>
#include "base/files/file.h"
#include "format/records/build_id.h"

namespace reperf {

/// Fetches files by build id from the servers in DEBUGINFOD_URLS, through elfutils' client and its
/// cache. Any thread may use it; downloads take turns.
class Debuginfod {
 public:
  /// Progress callback. `share` runs from 0 to 1, and an empty activity ends the download.
  using Progress = std::function<void(std::string_view activity, double share)>;

  static bool is_configured() { return !environment("DEBUGINFOD_URLS").empty(); }

  explicit Debuginfod(Progress progress);

  /// These give an empty descriptor if no server has the file. `name` is for the user.
  UniqueFd find_executable(const BuildId& id, std::string_view name);
  UniqueFd find_debug_file(const BuildId& id, std::string_view name);

  /// Why it gave up or left files out, with the remedy; empty if it has not.
  [[nodiscard]] std::string problem() const;

 private:
  UniqueFd fetch(const char* function, const BuildId& id, std::string_view name);
  /// False once a download has made no progress for too long.
  bool note_progress(long done, long total);

  Progress progress_;
  std::chrono::seconds stall_timeout_;
  mutable std::mutex mutex_;
  std::string problem_;
  /// Files that were beyond the user's limits of size and time.
  u64 too_large_ = 0;
  std::string activity_;
  long done_ = 0;
  std::chrono::steady_clock::time_point last_progress_;
};

}  // namespace reperf
