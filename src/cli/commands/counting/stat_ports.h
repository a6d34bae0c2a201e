#pragma once

#include "analysis/counts/stat_table.h"
#include "kernel/events/event_sources.h"

namespace reperf {

/// `stat --iostat`: the traffic through the PCIe root ports of Intel's Xeons, as their uncore_iio
/// boxes count it.
class RootPorts {
 public:
  /// `choice` is a list of DOMAIN:BUS, or empty for all. Throws Error if there is no such port.
  RootPorts(std::string_view choice, const PmuCatalog& pmus);

  /// A line for each port, with its box.
  [[nodiscard]] std::string listing() const;
  [[nodiscard]] EventSpecs events(const EventSources& sources) const;
  /// Turns a table of those events into one with a place for each port, and megabytes as metrics.
  void fill_in(StatTable& table) const;

 private:
  struct Port {
    std::string name;
    const Pmu* box;
    size_t die;
    /// The CPU that counts for that die.
    Cpu cpu;
  };

  std::vector<Port> ports_;
};

}  // namespace reperf
