#include "symbols/finding/debug/debug_package.h"

#include <sys/stat.h>
#include <algorithm>
#include "base/files/file.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "symbols/finding/caches/own_cache.h"

namespace reperf {

namespace {

std::optional<std::string> search_package_lists(std::string_view path) {
  const std::string directory = "/var/lib/dpkg/info/";
  constexpr std::string_view kSuffix = ".list";
  // Since /lib and /bin became links into /usr, a package may list a file under either name.
  const std::string_view tail = path.starts_with("/usr/") ? path.substr(4) : path;
  const auto is_packaged = [&](std::string_view top) { return tail.starts_with(top); };
  if (std::ranges::none_of(std::array{"/bin/", "/sbin/", "/lib", "/games/", "/share/", "/opt/"},
                           is_packaged))
    return std::nullopt;

  std::vector<std::string> lists = list_directory(directory);
  std::erase_if(lists, [&](const std::string& name) { return !name.ends_with(kSuffix); });
  // Most packages' names begin like some part of their files' paths.
  std::stable_partition(lists.begin(), lists.end(), [&](const std::string& name) {
    return tail.find(name.substr(0, 4)) != std::string_view::npos;
  });
  const std::string line = formatted("{}\n", tail);
  for (const std::string& list : lists) {
    const std::string files = read_file(directory + list).value_or("");
    for (size_t at = files.find(line); at != std::string::npos; at = files.find(line, at + 1)) {
      const std::string_view before = std::string_view(files).substr(0, at);
      if (!before.ends_with('\n') && !before.ends_with("\n/usr")) continue;
      std::string_view name = std::string_view(list).substr(0, list.size() - kSuffix.size());
      name = take_until(name, ':');
      // These two have debug packages from before Debian made them for all.
      if (name == "libc6") return "libc6-dbg";
      if (name.starts_with("python3.") || name.starts_with("libpython3."))
        return formatted("{}-dbg", printable(take_until(name, '-')));
      return formatted("{}-dbgsym", printable(name));
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> debug_package_for(std::string_view path,
                                             const std::string& cache_directory) {
  constexpr std::string_view kCacheName = "packages";
  constexpr size_t kLargestCache = 64 * kKiB;
  struct stat packages {};
  if (::stat("/var/lib/dpkg/status", &packages) != 0) return std::nullopt;
  if (cache_directory.empty()) return search_package_lists(path);

  // A line for the time at which packages last changed, and then one for each path.
  const std::string stamp = formatted("{}.{}\n", packages.st_mtim.tv_sec, packages.st_mtim.tv_nsec);
  std::string known = read_file(formatted("{}/{}", cache_directory, kCacheName)).value_or("");
  if (!known.starts_with(stamp) || known.size() > kLargestCache) known = stamp;
  const std::string key = formatted("\n{}\t", printable(path));
  if (const size_t at = known.find(key); at != std::string::npos) {
    std::string_view rest = std::string_view(known).substr(at + key.size());
    const std::string_view package = take_until(rest, '\n');
    return package.empty() ? std::nullopt : std::optional(printable(package));
  }
  auto package = search_package_lists(path);
  write_own_cache(cache_directory, kCacheName,
                  formatted("{}{}{}\n", known, key.substr(1), package.value_or("")));
  return package;
}

}  // namespace reperf
