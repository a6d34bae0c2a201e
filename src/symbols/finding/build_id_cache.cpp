#include "symbols/finding/build_id_cache.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>
#include <algorithm>
#include <cerrno>
#include <climits>
#include <map>
#include "base/formatted.h"
#include "base/replacing_file.h"
#include "base/text.h"

namespace reperf {
namespace {

constexpr u64 kDefaultCacheLimit = 1024 * kMiB;
constexpr std::string_view kLinkToRoot = "../..";

u64 cache_limit() {
  const std::string text = environment("REPERF_CACHE_LIMIT");
  if (const auto limit = text.empty() ? kDefaultCacheLimit : parse_size(text)) return *limit;
  throw Error(formatted("REPERF_CACHE_LIMIT is '{}', which is no size", printable(text)),
              "Write it as in 500M or 2G.");
}

/// The path as a directory below the cache's root, from which no name can lead out.
std::string confined_path(std::string_view path) {
  std::string result;
  for (const std::string_view part : split(path, "/")) {
    if (part != "." && part != "..") result += '/' + printable(part);
  }
  return result.starts_with("/.") ? "/_" + result : result;
}

}  // namespace

BuildIdCache::BuildIdCache(SymbolDirectories directories)
    : directories_(std::move(directories)), limit_(cache_limit()) {}

std::string BuildIdCache::directory_of(const Entry& entry) const {
  return formatted("{}{}/{}", root(), confined_path(entry.path), base_name(entry.id));
}

std::string BuildIdCache::link_of(const std::string& id) const {
  return formatted("{}/.build-id/{}/{}", root(), id.substr(0, 2),
                   id.substr(std::min<size_t>(2, id.size())));
}

bool BuildIdCache::touch(const BuildId& id, std::string_view leaf) const {
  if (::access(directories_.cached(id, leaf).c_str(), R_OK) != 0) return false;
  ::utimensat(AT_FDCWD, link_of(id.hex()).c_str(), nullptr, 0);
  return true;
}

void BuildIdCache::add(const BuildId& id, const std::string& path, std::string_view leaf, int fd,
                       bool may_link) const {
  const u64 size = file_status(fd).st_size;
  if (size > limit_) {
    throw Error(formatted("'{}' is larger than the cache may be", printable(path)),
                "Raise REPERF_CACHE_LIMIT.");
  }
  const Entry entry{id.hex(), path};
  const std::string link = link_of(entry.id);
  const bool is_new = ::access(link.c_str(), F_OK) != 0;
  if (is_new) {
    const std::string target = formatted("{}{}/{}", kLinkToRoot, confined_path(path), entry.id);
    ::unlink(link.c_str());
    if (!make_directories(directory_of(entry)) ||
        !make_directories(link.substr(0, link.rfind('/'))) ||
        (::symlink(target.c_str(), link.c_str()) != 0 && errno != EEXIST)) {
      throw system_error(formatted("cannot add to the cache in {}", root()), errno,
                         "Set PERF_BUILDID_DIR to a directory that you may write to.");
    }
  }
  const std::string destination = directories_.cached(id, leaf);
  if (!may_link || ::linkat(AT_FDCWD, formatted("/proc/self/fd/{}", fd).c_str(), AT_FDCWD,
                            destination.c_str(), AT_SYMLINK_FOLLOW) != 0) {
    ReplacingFile copy(destination, kPrivateMode, Inherits::nothing);
    if (const int error = copy_bytes(fd, FileOffset{0}, size, copy.fd())) {
      if (is_new) remove(entry);
      throw system_error(formatted("cannot copy '{}' to the cache in {}", printable(path), root()),
                         error);
    }
    copy.publish();
  }
  enter_in_ledger({entry.id, is_new ? confined_path(path) : ""}, size);
}

void BuildIdCache::enter_in_ledger(const Entry& entry, u64 size) const {
  const UniqueFd ledger(::open((root() + "/.reperf-added").c_str(),
                               O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, kPrivateMode));
  if (!ledger || ::flock(ledger.get(), LOCK_EX) != 0) return;
  struct Line {
    Entry entry;
    u64 size;
    std::pair<i64, i64> used;
  };
  std::vector<Line> lines;
  // An entry without a path adds a file to an existing one. It counts only if the ledger has that
  // one.
  if (!entry.path.empty()) lines.push_back({entry, size});
  const std::string text = read_whole(ledger.get());
  for (std::string_view line : split(text, "\n")) {
    const std::string id(take_until(line, ' '));
    const u64 known_size = parse_integer<u64>(take_until(line, ' ')).value_or(0);
    if (id != entry.id || entry.path.empty())
      lines.push_back({{id, std::string(line)}, known_size + (id == entry.id ? size : 0)});
  }
  for (Line& line : lines) {
    struct stat status {};
    if (::stat(directory_of(line.entry).c_str(), &status) == 0)
      line.used = {status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
  }
  std::stable_sort(lines.begin(), lines.end(),
                   [](const Line& a, const Line& b) { return a.used > b.used; });

  std::string kept;
  u64 total = 0;
  for (const Line& line : lines) {
    if (line.used.first == 0) continue;
    if ((total += line.size) > limit_) {
      remove(line.entry);
    } else {
      kept += formatted("{} {} {}\n", line.entry.id, line.size, line.entry.path);
    }
  }
  if (write_all_at(ledger.get(), FileOffset{0}, kept) == 0)
    std::ignore = ::ftruncate(ledger.get(), std::ssize(kept));
}

std::vector<BuildIdCache::Entry> BuildIdCache::list() const {
  std::vector<Entry> entries;
  for (const std::string& start : list_directory(root() + "/.build-id")) {
    for (const std::string& rest : list_directory(formatted("{}/.build-id/{}", root(), start))) {
      std::string target(PATH_MAX, '\0');
      target.resize(std::max<ssize_t>(
          0, ::readlink(link_of(start + rest).c_str(), target.data(), target.size())));
      if (!target.starts_with(kLinkToRoot) || target.rfind('/') <= kLinkToRoot.size()) continue;
      const std::string path =
          target.substr(kLinkToRoot.size(), target.rfind('/') - kLinkToRoot.size());
      entries.push_back({start + rest, path.starts_with("/[") ? path.substr(1) : path});
    }
  }
  return entries;
}

void BuildIdCache::remove(const Entry& entry) const {
  if (entry.id.size() < 4 || entry.id.find_first_not_of("0123456789abcdef") != std::string::npos)
    return;
  std::string directory = directory_of(entry);
  for (const std::string& name : list_directory(directory))
    ::unlink(formatted("{}/{}", directory, name).c_str());
  // In the layout of early perf versions, this path is the file itself.
  ::unlink(directory.c_str());
  while (directory.size() > root().size() && ::rmdir(directory.c_str()) == 0)
    directory.resize(directory.rfind('/'));
  ::unlink(link_of(entry.id).c_str());
}

}  // namespace reperf
