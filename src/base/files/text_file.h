#pragma once

#include <string>

#include "base/types.h"

namespace reperf {

/// Larger text files are refused unread.
constexpr u64 kLargestTextFile = 2048 * kMiB;

/// All of an open file. If it starts with the byte order mark of UTF-8, UTF-16 or UTF-32, the
/// result is UTF-8 without the mark. Throws Malformed with a cause that starts with "it".
std::string read_text(int fd);

/// The same for a file that the user named, which must not hold a NUL. Errors name the file and
/// give `fix`.
std::string read_text_file(const std::string& path, const std::string& fix);

}  // namespace reperf
