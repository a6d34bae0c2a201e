#pragma once

#include <optional>
#include <string>

#include "base/bytes.h"

namespace reperf {

/// What the kernel's printf makes of the bytes behind a pointer for %pM, %pI4, %pI6, %pIS, %pU and
/// their variants; `kind` is what follows the p. Nothing for another kind or too few bytes.
std::optional<std::string> format_pointed_to(std::string_view kind, Bytes bytes, ByteOrder order);

/// The bytes in hexadecimal, two digits each.
std::string hex_bytes(Bytes bytes, std::string_view separator);

}  // namespace reperf
