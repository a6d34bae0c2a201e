#pragma once

#include <string>
#include <string_view>

#include "base/error.h"

namespace reperf {

/// A temporary directory that is removed with its contents.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  [[nodiscard]] const std::string& root() const { return root_; }
  [[nodiscard]] std::string path(std::string_view name) const;

  /// Creates the directories on the way too. Returns the path.
  std::string write(std::string_view name, std::string_view contents) const;

 private:
  std::string root_;
};

/// The cause and the fix of the error that `action` throws; empty if it throws none.
std::string error_of(const std::function<void()>& action);

}  // namespace reperf
