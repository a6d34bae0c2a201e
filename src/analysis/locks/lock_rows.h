#pragma once

#include <span>
#include "analysis/locks/lock_sites.h"
#include "analysis/locks/lock_table.h"

namespace reperf {

/// How a span ended.
enum class LockOutcome : u8 {
  /// A wait. In the kernel, it ends with the lock acquired.
  waited,
  /// lockdep: acquired with no wait.
  uncontended,
  /// lockdep: the wait of a reader, whose acquisition has been counted already.
  waited_to_read,
  timed_out,
  /// By a signal, or by the end of the process.
  interrupted,
  unfinished
};

/// The spans of one site that ended alike.
struct LockSum {
  LockSiteId site;
  LockSiteId releaser;
  LockOutcome outcome;
  Durations durations;
};

bool is_wanted_lock_site(const LockSites& sites, const LockSite& site, const LockFilter& filter);
/// Filters, groups, names and orders the sums. Ties keep the order of the sums.
std::vector<LockRow> build_lock_rows(const LockSites& sites, std::span<const LockSum> sums,
                                     const LockQuery& query);

}  // namespace reperf
