#include "symbols/finding/caches/own_cache.h"

#include <sys/stat.h>
#include <unistd.h>
#include "base/files/replacing_file.h"
#include "base/strings/formatted.h"

namespace reperf {
namespace {

/// Creates the directory, but only inside one of our own: under sudo, HOME may be someone else's.
bool make_own_directory(const std::string& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) == 0) return status.st_uid == ::geteuid();
  const size_t slash = path.rfind('/');
  return slash != 0 && slash != std::string::npos && make_own_directory(path.substr(0, slash)) &&
         ::mkdir(path.c_str(), 0700) == 0;
}

}  // namespace

void write_own_cache(const std::string& directory, std::string_view name,
                     std::string_view contents) {
  if (!make_own_directory(directory)) return;
  try {
    ReplacingFile file(formatted("{}/{}", directory, name), kPrivateMode, Inherits::nothing);
    file.write(contents);
    file.publish();
  } catch (const Error&) {
    // The next run works it out again.
  }
}

}  // namespace reperf
