#pragma once

#include <string>

#include "analysis/counts/vm_counter_history.h"

namespace reperf {

enum class CounterRows : u8 { of_vms, of_vcpus };

/// As CSV and JSON have it. That of a time ends in "_ns".
std::string vm_counter_name(VmCounter counter);

/// Rates and shares. `busiest_first` is for a screen that may not hold all rows.
std::string vm_counters_text(const VmCounterInterval& interval, CounterRows rows,
                             bool busiest_first);

/// These two have the counts of the interval.
std::string vm_counters_json(const VmCounterInterval& interval, CounterRows rows, u64 unix_millis);
std::string vm_counters_csv(const VmCounterInterval& interval, CounterRows rows, u64 unix_millis,
                            bool headings);

/// The totals of each VM, and for `of_vcpus` also those of each vCPU.
std::string vm_counters_metrics(const VmCounterInterval& interval, CounterRows rows);

/// Says why figures are missing and how to get them, in a line for each gap.
std::string counter_gaps_note(const CounterGaps& gaps);

}  // namespace reperf
