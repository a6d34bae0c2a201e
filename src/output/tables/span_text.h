#pragma once

#include <functional>
#include <string>
#include "analysis/spans/span_engine.h"

namespace reperf {

struct SpanStyle {
  /// If set, rows are numbers of system calls, and a last column has their names.
  std::function<std::string(std::string_view row)> syscall_of_row;
  /// Owners are VMs and vCPUs, not processes and threads.
  bool of_guests = true;
  /// The durations are those of the guest's runs.
  bool guest_time = false;
  /// Rows may be accesses to devices, or exits that are those or else page faults.
  bool of_devices = false;
  bool of_exits = false;
  /// Text, too, tells those two kinds of exit apart.
  bool splits_faults = false;
  /// For metrics: the label of the rows' names, and what is timed.
  std::string_view row_label = "key";
  std::string_view timed = "Time from each beginning to its end.";
  bool percentiles = false;
  bool histogram = false;
  SpanFilter filter;
  /// Of the VMs in the filter, if the user chose them so.
  std::vector<std::string> vm_names;
};

/// The text of `perf kvm stat report`, once for each section.
std::string pair_text(const SpanTable& table, const SpanStyle& style);
/// A line, without its end, on lost events and voided pairs; empty if there were none.
std::string span_losses_text(const SpanTable& table);

std::string slow_pair_text(const SlowSpan& pair, const SpanStyle& style);

}  // namespace reperf
