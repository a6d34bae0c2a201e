#pragma once

#include <optional>
#include <string>
#include <vector>
#include "capture/probes/probe_list.h"

namespace reperf {

/// Whether a name passes a filter of perf's: patterns, joined by & and |, each perhaps after a !.
bool passes_probe_filter(std::string_view filter, const std::string& name);

/// An event of `reperf probe`, which stays until it is deleted.
struct LastingProbe {
  /// "group:event".
  std::string tracepoint;
  ProbeList::Of kind;
  std::vector<ProbeSite> sites;
  /// As in "main%return in /bin/true with %di".
  std::string description;
};

/// Adds, lists and deletes the probes of `reperf probe`. Those of runs (RunProbes) are left out.
class LastingProbes {
 public:
  struct Options {
    /// Without one, probes are on the kernel.
    std::optional<std::string> binary;
    std::optional<std::string> module;
    /// An event whose name is taken gets a number after it.
    bool numbers_duplicates = false;
  };

  explicit LastingProbes(Options options) : options_(std::move(options)) {}

  /// The events for [[GROUP:]EVENT=]FUNCTION[+OFFSET|%return] [[NAME=]ARGUMENT...]. Their names are
  /// free, unless `checks_names` is false.
  std::vector<LastingProbe> plan(std::string_view definition, bool checks_names);
  /// Adds all, or throws and leaves none.
  void add(std::span<const LastingProbe> probes);
  /// Those whose GROUP:EVENT or EVENT passes the filter, in order.
  std::vector<LastingProbe> list(std::string_view filter);
  /// Throws if the event is in use.
  void remove(const LastingProbe& probe);
  /// The names of the functions that can be probed, in order.
  std::vector<std::string> functions(bool demangled);

 private:
  using SitesByFunction = std::map<std::string, std::vector<std::string>>;

  SitesByFunction places_in_binary(const ProbedBinary& binary, std::string_view point,
                                   bool on_return);
  SitesByFunction places_in_kernel(std::string_view point);
  std::string free_name(const std::string& wanted, bool checks_names);
  std::string describe(const ProbeSite& site, ProbeList::Of kind);

  Options options_;
  Tracefs tracefs_;
  ProbedBinaries binaries_;
  std::set<std::string> planned_;
};

}  // namespace reperf
