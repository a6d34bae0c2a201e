#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "capture/guests/guest_file_maker.h"
#include "format/records/guests/guest_identity.h"
#include "format/records/guests/vm_counters.h"
#include "history/guests/vm_choice.h"

namespace reperf {

/// Asks QEMUs for their maps of devices while a capture runs. A guest moves its PCI devices as it
/// boots, so they are asked again now and then. One thread at a time may use it.
class QmpWatch {
 public:
  /// Takes SOCKET or VM=SOCKET. Throws if it is neither.
  void add(std::string_view text);
  [[nodiscard]] bool empty() const { return sockets_.empty(); }

  /// Tries each socket, and throws what is wrong with it. If a command may yet start QEMU, those on
  /// which nothing listens are returned instead.
  std::vector<std::string> start(bool awaits_command);
  /// It must not outlive the watch.
  GuestFileMaker maker();
  /// Fills in KVM's counts for the vCPUs that lack them. Returns what went wrong, if anything did.
  std::optional<Error> complete(std::vector<VmReading>& readings);
  /// For after the capture. Throws if a socket has never given a map.
  void check_all_answered() const;

 private:
  using Steady = std::chrono::steady_clock;

  struct Socket {
    std::string path;
    /// Empty if the socket is to tell.
    VmChoice vm;
    /// None until it has answered.
    Pid monitor = Pid::none;
    /// The first answer, until it is handed out.
    std::optional<std::string> map;
    std::optional<Error> trouble;
    Steady::time_point next_try;
  };

  void contact(Socket& socket);
  std::vector<Pid> find_monitors();
  std::optional<std::string> ask(Pid monitor);

  std::vector<Socket> sockets_;
};

}  // namespace reperf
