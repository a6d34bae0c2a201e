#pragma once

#include <ctime>
#include <mutex>
#include <optional>
#include <string>

#include "format/files/features/attachments.h"
#include "format/records/task_records.h"
#include "symbols/finding/debug/debug_files.h"
#include "symbols/finding/debug/debuginfod.h"
#include "symbols/guests/guest_files.h"

namespace reperf {

class StreamedFiles;

/// Where to look for symbols.
struct SymbolOptions {
  SymbolDirectories directories = SymbolDirectories::standard();
  /// The files that --kallsyms and --vmlinux name, for the recorded kernel's symbols.
  std::optional<std::string> kallsyms;
  std::optional<std::string> vmlinux;
  GuestOptions guests;
  /// The files inside the recording; null for none.
  std::shared_ptr<const Attachments> attachments;
  /// Those that have arrived among its records so far; null for none.
  std::shared_ptr<const StreamedFiles> streamed_files;
  /// Null for no downloads.
  std::shared_ptr<Debuginfod> debuginfod;
  /// Use JITs' files whoever owns them.
  bool trusts_any_owner = false;
  /// Whether to look for the kernel's image where no list of its symbols is found.
  bool looks_for_vmlinux = true;
  /// These three say how names are shown.
  bool demangles = true;
  bool demangles_kernel = true;
  bool full_source_paths = false;

  [[nodiscard]] UniqueFd open_attachment(const std::string& name) const {
    return attachments ? attachments->open(name) : UniqueFd();
  }
};

/// Decides whether a recording was made here, so that this machine's symbols are never applied to
/// another's addresses. One thread may add evidence while others ask.
class RecordingOrigin {
 public:
  /// The names are empty if a damaged or piped recording lacks them. `written` is its modification
  /// time.
  RecordingOrigin(std::string hostname, std::string os_release, timespec written);

  void note_kernel(const BuildId& id, Address landmark_address);
  void note_mapped_file(const std::string& path, const FileIdentity& file);

  [[nodiscard]] const std::string& os_release() const { return os_release_; }
  [[nodiscard]] BuildId kernel_build_id() const;
  [[nodiscard]] bool is_this_host() const;
  [[nodiscard]] bool is_running_kernel() const;
  [[nodiscard]] bool predates(const timespec& time) const;

 private:
  std::string hostname_;
  std::string os_release_;
  timespec written_;

  mutable std::mutex mutex_;
  BuildId kernel_build_id_;
  Address landmark_address_{};
  unsigned files_tried_ = 0;
  bool has_our_files_ = false;
};

}  // namespace reperf
