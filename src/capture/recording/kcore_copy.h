#pragma once

#include <string>

namespace reperf {

/// Fills a directory as perf does: `kallsyms` and `modules` are copies of the files beside `kcore`,
/// and `kcore` is an ELF core with only the code of the kernel and its modules. Throws on failure.
void copy_kcore(const std::string& kcore, const std::string& directory);

/// Removes those files, and the directory if it held no others.
void remove_kcore_copy(const std::string& directory);

/// A recording with the running kernel's code: a directory of `data` and `kcore_dir`. It has a
/// temporary name until `publish`, so a start that fails leaves earlier recordings as they were.
class KcoreDirectory {
 public:
  explicit KcoreDirectory(std::string path);
  KcoreDirectory(const KcoreDirectory&) = delete;
  KcoreDirectory& operator=(const KcoreDirectory&) = delete;
  ~KcoreDirectory();

  /// Where to make the recording's file, before `publish`.
  [[nodiscard]] std::string data_path() const { return temporary_ + "/data"; }
  /// Gives the directory its name, and keeps what had that name as NAME.old.
  void publish();

 private:
  std::string path_;
  std::string temporary_;
};

}  // namespace reperf
