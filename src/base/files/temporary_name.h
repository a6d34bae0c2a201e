#pragma once

#include <memory>
#include <string>

namespace reperf {

/// Owns a name in the file system, and removes it at the end.
class TemporaryName {
 public:
  explicit TemporaryName(const std::string& path);
  TemporaryName(const TemporaryName&) = delete;
  TemporaryName& operator=(const TemporaryName&) = delete;
  ~TemporaryName();

  /// Moves the file to its lasting name. False, with errno set, on failure.
  [[nodiscard]] bool rename_to(const std::string& path);

  /// Lets the name stay.
  void keep() { kept_ = true; }

  /// Removes all such names of this process. It is for a signal handler that ends the process.
  static void remove_all();

 private:
  std::unique_ptr<const std::string> path_;
  /// Where `remove_all` finds it; past the last place if none was free.
  size_t place_ = 0;
  bool kept_ = false;
};

}  // namespace reperf
