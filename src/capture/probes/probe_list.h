#pragma once

#include <string>
#include <vector>
#include "base/files/file.h"
#include "capture/probes/probed_binary.h"
#include "kernel/events/tracefs.h"

namespace reperf {

/// One place at which an event fires. An event may have several, with the same fields.
struct ProbeSite {
  bool on_return = false;
  /// PATH:OFFSET, or the kernel's SYMBOL+OFFSET.
  std::string place;
  /// The kernel's fetch arguments, as in "size=%di:u64".
  std::string fields;
};

/// PATH:OFFSET for an address. A USDT probe may have a semaphore, which the kernel then raises.
std::string probe_place(const ProbedBinary& binary, ElfAddress address,
                        std::optional<ElfAddress> semaphore = {});
/// The text with each run of other characters than a C identifier's as one underscore, cut to fit
/// into an event's name.
std::string probe_identifier(std::string_view text);

struct ListedProbe {
  /// "group:event".
  std::string tracepoint;
  ProbeSite site;
};

/// The line that defines a site in tracefs.
std::string probe_definition(std::string_view tracepoint, const ProbeSite& site);

/// tracefs's uprobe_events or kprobe_events: the probes of the whole machine. They are only
/// definitions, and change no code until an event is opened.
class ProbeList {
 public:
  enum class Of : u8 { programs, kernel };

  /// Throws if this user may not change it.
  ProbeList(const Tracefs& tracefs, Of kind);
  static std::vector<ListedProbe> read(const Tracefs& tracefs, Of kind);

  /// Adds all sites, or throws and leaves none.
  void add(const std::string& tracepoint, std::span<const ProbeSite> sites) const;
  /// Returns 0 or an errno, which is EBUSY while an event is open.
  int remove(std::string_view tracepoint) const;
  [[nodiscard]] int fd() const { return fd_.get(); }

 private:
  UniqueFd fd_;
};

/// The probes of one run, which are removed with this object.
///
/// Only a probe that is defined in tracefs passes to a target's threads and children: with the
/// uprobe PMU their fork fails. But a definition outlives a run that is killed. So each run's group
/// is named for a random number, and the run locks the byte at that offset in uprobe_events. The
/// kernel drops the lock when the run ends in any way, and every mount of tracefs shows the same
/// file, so neither reused pids nor namespaces mislead the next run, which removes the groups
/// without a lock.
class RunProbes {
 public:
  /// Removes what killed runs have left.
  explicit RunProbes(const Tracefs& tracefs);
  RunProbes(const RunProbes&) = delete;
  RunProbes& operator=(const RunProbes&) = delete;
  ~RunProbes();

  /// Defines an event, whose name starts like `hint`, and returns it as "group:event".
  std::string add(std::string_view hint, std::span<const ProbeSite> sites);
  /// Whether the tracepoint is of some run's group.
  static bool is_of_run(std::string_view tracepoint);
  /// Removes what killed runs have left, if this user may.
  static void remove_abandoned(const Tracefs& tracefs);

 private:
  ProbeList list_;
  std::string group_;
  std::vector<std::string> tracepoints_;
  /// A forked child of a program that uses the library must leave the probes alone.
  pid_t owner_;
};

}  // namespace reperf
