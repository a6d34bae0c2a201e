#pragma once

#include <functional>
#include <string>

#include "format/records/record.h"

namespace reperf {

/// Gives an address in the kernel as "name+0xoffset", or an empty text.
using AddressNamer = std::function<std::string(Address)>;

/// A record other than a sample in perf's notation, from "PERF_RECORD_" on. Throws Malformed.
std::string describe_record(const Record& record, const AddressNamer& namer = {});

}  // namespace reperf
