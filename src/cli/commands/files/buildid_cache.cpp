#include <unistd.h>
#include <array>
#include <cerrno>
#include <chrono>
#include <filesystem>
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "capture/recording/kcore_copy.h"
#include "cli/commands/commands.h"
#include "cli/shared/console/console.h"
#include "cli/shared/debug_downloads.h"
#include "format/files/recording.h"
#include "symbols/finding/caches/build_id_cache.h"

namespace reperf {
namespace {

/// Nothing if the process sees the files that we see.
std::optional<FileTree> files_of_process(std::string_view text) {
  const Pid pid{static_cast<i32>(parse_whole_number(text, 1, std::numeric_limits<i32>::max()))};
  if (::access(formatted("/proc/{}/root", raw(pid)).c_str(), X_OK) == 0)
    return FileTree::of_process(pid);
  const int error = errno;
  throw system_error(formatted("cannot see the files of process {}", raw(pid)), error,
                     "Name a running process, and be its user or root.");
}

ElfFile open_identified(const std::string& path, const std::optional<FileTree>& tree) {
  UniqueFd fd = tree ? tree->open(path) : open_regular_file(path);
  if (!fd)
    throw system_error(formatted("cannot read '{}'", printable(path)), errno, "Name an ELF file.");
  auto file = ElfFile::open(std::move(fd));
  if (file && !file->build_id().empty()) return std::move(*file);
  throw Error(formatted("'{}' is no ELF file with a build id", printable(path)),
              "Link it with --build-id.");
}

void print_missing(const BuildIdCache& cache, std::string_view path, bool force) {
  for (const BuildIdEntry& entry :
       open_recording(std::string(path), force ? ForeignOwner::accept : ForeignOwner::refuse)
           .features.build_ids) {
    if (!cache.touch(entry.id, "elf") && !cache.touch(entry.id, "kallsyms") &&
        !cache.touch(entry.id, "vdso"))
      print(formatted("{} {}\n", entry.id.hex(), printable(entry.path)));
  }
}

std::chrono::seconds parse_age(std::string_view text) {
  constexpr std::string_view kUnits = "smhdw";
  constexpr auto kSeconds = std::to_array<i64>({1, 60, 3600, 86400, 7 * i64{86400}});
  const size_t unit = text.empty() ? std::string_view::npos : kUnits.find(text.back());
  const auto count = parse_integer<u32>(text.substr(0, text.size() - 1));
  if (!count || unit == std::string_view::npos)
    throw Error(formatted("'{}' is no age", printable(text)),
                "Write a whole number and s, m, h, d or w, as in 30d.");
  return std::chrono::seconds(*count * kSeconds[unit]);
}

u64 parse_cache_size(std::string_view text) {
  // A forgotten unit must not empty the cache.
  if (const auto size = parse_size(text); size && parse_integer<u64>(text).value_or(0) == 0)
    return *size;
  throw Error(formatted("'{}' is no size", printable(text)),
              "Write a whole number and B, K, M or G, as in 2G.");
}

/// The options queue their actions, so that the others apply wherever they stand.
class CacheEditor {
 public:
  OptionTable options() {
    const auto queued = [this](void (CacheEditor::*act)() const) {
      return
          [this, act](std::string_view) { actions_.emplace_back([this, act] { (this->*act)(); }); };
    };
    return {
        for_files("a,add", "Add these binaries or debug files", &CacheEditor::add),
        valued("k,kcore", "FILE", "Add the kernel's code and symbols, from /proc/kcore or a copy",
               [this](std::string_view path) {
                 actions_.emplace_back([this, name = std::string(path)] { add_kcore(name); });
               }),
        for_files("u,update", "Replace their copies", &CacheEditor::update),
        for_files("r,remove", "Remove the copies of these builds", &CacheEditor::remove_build),
        for_files("p,purge", "Remove all builds that had these paths", &CacheEditor::remove_path),
        {"P,purge-all", Takes::nothing, "", "Remove everything", queued(&CacheEditor::remove_all)},
        valued("prune-older-than", "AGE",
               "Remove what has not been recorded or added for so long, as in 30d",
               [this](std::string_view text) {
                 actions_.emplace_back([this, age = parse_age(text)] { prune_by_age(age); });
               }),
        valued("prune-to", "SIZE",
               "Remove the least recently recorded until this much is left, as in 2G",
               [this](std::string_view text) {
                 actions_.emplace_back(
                     [this, size = parse_cache_size(text)] { prune_by_size(size); });
               }),
        {"l,list", Takes::nothing, "", "List what is there", queued(&CacheEditor::list)},
        valued("M,missing", "FILE", "List the build ids of a recording that are not there",
               [this](std::string_view path) {
                 actions_.emplace_back(
                     [this, name = std::string(path)] { print_missing(cache_, name, force_); });
               }),
        downloads_.option("With -a and -u, also fetch the binaries' debug files"),
        valued("target-ns", "PID", "Take the paths as this process sees them",
               [this](std::string_view text) { tree_ = files_of_process(text); }),
        flag("f,force", "Read another user's recording; add a kcore that is there already", force_),
        flag("v,verbose", "Say what is added and removed", verbose_)};
  }

  [[nodiscard]] int run() const {
    if (actions_.empty()) throw Error("there is nothing to do", "Try --list, or --add FILE.");
    for (const auto& action : actions_) action();
    downloads_.conclude();
    if (const std::string note = cache_.weekly_size_note(); !note.empty()) print_note(note);
    return 0;
  }

 private:
  Option for_files(std::string_view names, std::string_view help,
                   void (CacheEditor::*act)(const std::string&) const) {
    return valued(names, "FILES", help, [this, act](std::string_view paths) {
      for (const std::string_view path : split(paths, ","))
        actions_.emplace_back(
            [this, act, name = std::string(path)] { (this->*act)(full_path(name)); });
    });
  }

  [[nodiscard]] std::string full_path(const std::string& path) const {
    std::error_code ignored;
    const std::filesystem::path absolute = std::filesystem::absolute(path, ignored);
    // Symbolic links cannot be resolved here if the path is another mount namespace's.
    return tree_ ? absolute.lexically_normal()
                 : std::filesystem::weakly_canonical(absolute, ignored);
  }

  void download_for(const ElfFile& file, const std::string& path) const {
    if (downloads_.complete(file, path, cache_) && verbose_)
      print_status(formatted("Fetched the debug file of {}\n", printable(path)));
  }

  void add_kcore(const std::string& path) const {
    const auto copy = cache_kcore(path, cache_, force_);
    if (verbose_)
      print_status(copy ? formatted("Added {}\n", printable(*copy)) : "Kept the same kcore\n");
  }

  void store(const ElfFile& file, const std::string& path, std::string_view leaf) const {
    cache_.add(file.build_id(), path, leaf, file.fd(), false);
    if (verbose_) print_status(formatted("Added {} {}\n", file.build_id().hex(), printable(path)));
  }

  void add(const std::string& path) const {
    const ElfFile file = open_identified(path, tree_);
    if (const std::string_view leaf = cache_.leaf_for(file.build_id(), file); !leaf.empty()) {
      store(file, path, leaf);
    } else if (verbose_) {
      print_status(formatted("Kept {} {}\n", file.build_id().hex(), printable(path)));
    }
    download_for(file, path);
  }

  void update(const std::string& path) const {
    const ElfFile file = open_identified(path, tree_);
    store(file, path, file.has_code() ? "elf" : "debug");
    download_for(file, path);
  }

  void remove_entry(const BuildIdCache::Entry& entry) const {
    cache_.remove(entry);
    if (verbose_)
      print_status(formatted("Removed {} {}\n", printable(entry.id), printable(entry.path)));
  }

  void remove_where(const std::function<bool(const BuildIdCache::Entry&)>& chosen) const {
    for (const BuildIdCache::Entry& entry : cache_.list()) {
      if (chosen(entry)) remove_entry(entry);
    }
  }

  void prune_by_age(std::chrono::seconds age) const {
    const auto now = std::chrono::system_clock::now();
    for (const BuildIdCache::Usage& usage : cache_.measure(cache_.list())) {
      if (std::chrono::floor<std::chrono::seconds>(now - usage.used) >= age)
        remove_entry(usage.entry);
    }
  }

  void prune_by_size(u64 size) const {
    u64 total = 0;
    for (const BuildIdCache::Usage& usage : cache_.measure(cache_.list())) {
      if ((total += usage.size) > size) remove_entry(usage.entry);
    }
  }

  void remove_build(const std::string& path) const {
    remove_where([id = open_identified(path, tree_).build_id().hex()](const auto& entry) {
      return entry.id == id;
    });
  }
  void remove_path(const std::string& path) const {
    remove_where([&](const auto& entry) { return entry.path == path; });
  }
  void remove_all() const {
    remove_where([](const auto&) { return true; });
    remove_cached_kcores(cache_);
  }

  void list() const {
    for (const BuildIdCache::Entry& entry : cache_.list())
      print(formatted("{} {}\n", printable(entry.id), printable(entry.path)));
  }

  BuildIdCache cache_{SymbolDirectories::standard()};
  std::vector<std::function<void()>> actions_;
  mutable DebugDownloads downloads_;
  /// Set if --target-ns names a process that sees other files.
  std::optional<FileTree> tree_;
  bool force_ = false;
  bool verbose_ = false;
};

}  // namespace

Command buildid_cache_command() {
  const auto editor = std::make_shared<CacheEditor>();
  return {.usage = "OPTIONS",
          .description = "Manages the copies of binaries in ~/.debug, or in PERF_BUILDID_DIR.",
          .options = editor->options(),
          .run = [=](const Invocation&) { return editor->run(); }};
}

}  // namespace reperf
