#pragma once

#include <string>

#include "format/record.h"

namespace reperf {

/// A kernel record other than a sample in perf's notation, from "PERF_RECORD_" on.
std::string describe_record(const Record& record);

}  // namespace reperf
