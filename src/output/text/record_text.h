#pragma once

#include <string>

#include "format/records/record.h"

namespace reperf {

/// A record other than a sample in perf's notation, from "PERF_RECORD_" on. Throws Malformed.
std::string describe_record(const Record& record);

}  // namespace reperf
