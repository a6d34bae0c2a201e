#include "symbols/finding/caches/build_id_cache.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>
#include <algorithm>
#include <cerrno>
#include <climits>
#include <map>
#include "base/files/replacing_file.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {
namespace {

constexpr u64 kLargeCache = 1024 * kMiB;
constexpr std::string_view kLinkToRoot = "../..";

std::optional<u64> cache_limit() {
  const std::string text = environment("REPERF_CACHE_LIMIT");
  if (text.empty()) return std::nullopt;
  if (const auto limit = parse_size(text)) return limit;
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

/// As mkdir -p, but others may not write there, whatever the umask: they could plant binaries.
bool make_guarded_directories(const std::string& path) {
  const auto make = [&] { return ::mkdir(path.c_str(), 0755) == 0 || errno == EEXIST; };
  if (make()) return true;
  const size_t slash = path.rfind('/');
  return errno == ENOENT && slash != std::string::npos && slash > 0 &&
         make_guarded_directories(path.substr(0, slash)) && make();
}

std::chrono::system_clock::time_point modification_time(const struct stat& status) {
  return std::chrono::system_clock::from_time_t(status.st_mtim.tv_sec) +
         std::chrono::nanoseconds(status.st_mtim.tv_nsec);
}

std::string ledger_line(const BuildIdCache::Entry& entry, u64 size) {
  return formatted("{} {} {}\n", entry.id, size, confined_path(entry.path));
}

}  // namespace

BuildIdCache::BuildIdCache(SymbolDirectories directories)
    : directories_(std::move(directories)), limit_(cache_limit()) {}

std::string BuildIdCache::directory_of(const Entry& entry) const {
  return formatted("{}{}/{}", root(), confined_path(entry.path), base_name(entry.id));
}

std::string BuildIdCache::link_of(const std::string& id) const { return build_id_path(root(), id); }

bool BuildIdCache::touch(const BuildId& id, std::string_view leaf) const {
  if (::access(directories_.cached(id, leaf).c_str(), R_OK) != 0) return false;
  ::utimensat(AT_FDCWD, link_of(id.hex()).c_str(), nullptr, 0);
  return true;
}

std::string_view BuildIdCache::leaf_for(const BuildId& id, const ElfFile& file) const {
  const auto open_kept = [&](std::string_view leaf) {
    return ElfFile::open(open_regular_file(directories_.cached(id, leaf)));
  };
  if (file.has_code()) {
    struct stat status {};
    if (!touch(id, "elf") || ::stat(directories_.cached(id, "elf").c_str(), &status) != 0)
      return "elf";
    if (static_cast<u64>(status.st_size) == file.size()) return {};
    const auto kept = open_kept("elf");
    if (!kept || !kept->has_code()) return "elf";
    if (!adds_to(file, *kept) || !may_be_same_build(file, *kept)) return {};
    if (!adds_to(*kept, file)) return "elf";
  }
  const auto kept = touch(id, "debug") ? open_kept("debug") : std::nullopt;
  const auto rank = [](const ElfFile& copy) {
    return std::pair(richness(copy, DebugNeed::dwarf), richness(copy, DebugNeed::symbols));
  };
  return !kept || rank(file) > rank(*kept) ? "debug" : "";
}

void BuildIdCache::add(const BuildId& id, const std::string& path, std::string_view leaf, int fd,
                       bool may_link) const {
  const struct stat before = file_status(fd);
  const u64 size = before.st_size;
  if (limit_ && size > *limit_) {
    throw Error(formatted("'{}' is larger than the cache may be", printable(path)),
                "Raise REPERF_CACHE_LIMIT.");
  }
  const Entry entry{id.hex(), path};
  const std::string link = link_of(entry.id);
  const bool is_new = ::access(link.c_str(), F_OK) != 0;
  if (is_new) {
    const std::string target = formatted("{}{}/{}", kLinkToRoot, confined_path(path), entry.id);
    ::unlink(link.c_str());
    if (!make_guarded_directories(directory_of(entry)) ||
        !make_guarded_directories(link.substr(0, link.rfind('/'))) ||
        (::symlink(target.c_str(), link.c_str()) != 0 && errno != EEXIST)) {
      throw system_error(formatted("cannot add to the cache in {}", root()), errno,
                         "Set PERF_BUILDID_DIR to a directory that you may write to.");
    }
  }
  const std::string destination = directories_.cached(id, leaf);
  if (!may_link || ::linkat(AT_FDCWD, formatted("/proc/self/fd/{}", fd).c_str(), AT_FDCWD,
                            destination.c_str(), AT_SYMLINK_FOLLOW) != 0) {
    // As in perf, the copy of a program can be run, though only by its owner.
    ReplacingFile copy(destination, kPrivateMode | (before.st_mode & S_IXUSR), Inherits::nothing);
    if (const int error = copy_bytes(fd, FileOffset{0}, size, copy.fd())) {
      if (is_new) remove(entry);
      throw system_error(formatted("cannot copy '{}' to the cache in {}", printable(path), root()),
                         error);
    }
    if (modification_time(file_status(fd)) != modification_time(before)) {
      if (is_new) remove(entry);
      throw Error(formatted("'{}' was overwritten before it could be copied", printable(path)));
    }
    copy.publish();
  }
  update_ledger(is_new ? &entry : nullptr, size);
}

void BuildIdCache::update_ledger(const Entry* added, u64 size) const {
  const UniqueFd ledger(::open((root() + "/.reperf-added").c_str(),
                               O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, kPrivateMode));
  if (!ledger || ::flock(ledger.get(), LOCK_EX) != 0) return;
  const FileOffset end{static_cast<u64>(file_status(ledger.get()).st_size)};
  if (added != nullptr && write_all_at(ledger.get(), end, ledger_line(*added, size)) != 0) return;
  if (!limit_) return;
  const std::string kept = evict(read_whole(ledger.get()), *limit_);
  if (write_all_at(ledger.get(), FileOffset{0}, kept) == 0)
    std::ignore = ::ftruncate(ledger.get(), std::ssize(kept));
}

std::string BuildIdCache::evict(std::string_view ledger, u64 limit) const {
  // An entry that was removed and added again has two lines, of which the later holds.
  std::map<std::string_view, std::string_view> paths;
  for (std::string_view line : split(ledger, "\n")) {
    const std::string_view id = take_until(line, ' ');
    take_until(line, ' ');
    paths[id] = line;
  }
  std::vector<Entry> entries;
  entries.reserve(paths.size());
  for (const auto& [id, path] : paths) entries.push_back({std::string(id), std::string(path)});

  std::string kept;
  u64 total = 0;
  for (const Usage& usage : measure(std::move(entries))) {
    if ((total += usage.size) > limit) {
      remove(usage.entry);
    } else {
      kept += ledger_line(usage.entry, usage.size);
    }
  }
  return kept;
}

std::vector<BuildIdCache::Usage> BuildIdCache::measure(std::vector<Entry> entries) const {
  std::vector<Usage> usages;
  for (Entry& entry : entries) {
    const std::string directory = directory_of(entry);
    struct stat status {};
    if (::stat(directory.c_str(), &status) != 0) continue;
    // In the layout of early perf versions, this path is the file itself.
    Usage usage{std::move(entry), S_ISREG(status.st_mode) ? static_cast<u64>(status.st_size) : 0,
                modification_time(status)};
    for (const std::string& name : list_directory(directory)) {
      if (::lstat(formatted("{}/{}", directory, name).c_str(), &status) == 0)
        usage.size += status.st_size;
    }
    usages.push_back(std::move(usage));
  }
  std::stable_sort(usages.begin(), usages.end(),
                   [](const Usage& a, const Usage& b) { return a.used > b.used; });
  return usages;
}

std::string BuildIdCache::weekly_size_note() const {
  if (limit_) return {};
  const std::string stamp = root() + "/.reperf-measured";
  struct stat status {};
  if (::lstat(stamp.c_str(), &status) == 0 &&
      std::chrono::system_clock::now() - modification_time(status) < std::chrono::weeks(1))
    return {};
  // Without a stamp, every run would measure and say it again.
  const UniqueFd fd(::open(stamp.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK,
                           kPrivateMode));
  if (!fd || ::futimens(fd.get(), nullptr) != 0) return {};
  u64 total = 0;
  for (const Usage& usage : measure(list())) total += usage.size;
  if (total <= kLargeCache) return {};
  return formatted(
      "The copies of binaries in {} take {} MiB. To drop those that have not been recorded for a "
      "month: reperf buildid-cache --prune-older-than 30d",
      printable(root()), total / kMiB);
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
