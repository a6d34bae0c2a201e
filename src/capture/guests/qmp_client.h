#pragma once

#include <chrono>
#include <map>
#include <string>

#include "base/error.h"
#include "base/files/file.h"

namespace reperf {

/// Nothing listens on the socket, which is as it should be before QEMU has started.
class QmpAbsent : public Error {
 public:
  using Error::Error;
};

/// A connection to QEMU's machine protocol (QMP) on a Unix socket. QEMU serves one client on each
/// socket at a time, so keep it brief. All members throw Error.
class QmpClient {
 public:
  using ThreadStatistics = std::map<Tid, std::map<std::string, u64, std::less<>>>;

  /// Connects, and negotiates capabilities.
  explicit QmpClient(std::string path);

  /// The process that sent the greeting. That is QEMU even if libvirt or systemd made the socket,
  /// whom SO_PEERCRED would name. None if it is outside our pid namespace.
  [[nodiscard]] Pid sender() const { return sender_; }

  /// The output of `info mtree -f`: which device is at which address. Lines end in '\n'.
  std::string memory_map();
  /// KVM's statistics that are single numbers, by the thread of each vCPU. It needs QEMU 7.1.
  ThreadStatistics vcpu_statistics();

 private:
  using Steady = std::chrono::steady_clock;

  void connect();
  /// Returns the result, as JSON unless it is text.
  std::string execute(std::string_view request);
  /// The next whole JSON object, which may take several lines.
  std::string receive_object();
  void receive_more();
  [[nodiscard]] Error failure(std::string_view what, std::string fix) const;
  [[nodiscard]] Error busy() const;
  [[nodiscard]] Error not_qmp() const;

  std::string path_;
  UniqueFd socket_;
  Pid sender_ = Pid::none;
  bool is_greeted_ = false;
  Steady::time_point deadline_;
  std::string received_;
};

}  // namespace reperf
