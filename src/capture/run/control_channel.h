#pragma once

#include <optional>
#include <string>

#include "base/files/file.h"

namespace reperf {

/// One line from the controlling program, such as "enable" or "disable cycles".
struct ControlCommand {
  std::string verb;
  std::string argument;
};

/// perf's --control protocol: commands on one descriptor, acknowledgements on another.
class ControlChannel {
 public:
  /// "fd:CTL[,ACK]" or "fifo:CTL[,ACK]".
  explicit ControlChannel(std::string_view description);

  /// -1 once the other side has closed.
  [[nodiscard]] int fd() const { return commands_.get(); }

  /// Reads what has arrived. Call it only when the descriptor is ready.
  void receive();
  std::optional<ControlCommand> next();
  void acknowledge() const;

 private:
  UniqueFd commands_;
  UniqueFd acknowledgements_;
  std::string received_;
};

}  // namespace reperf
