#include <cerrno>
#include <filesystem>
#include "base/formatted.h"
#include "base/text.h"
#include "cli/shared/input_options.h"
#include "cli/syntax/commands.h"
#include "symbols/finding/build_id_cache.h"

namespace reperf {
namespace {

std::string full_path(std::string_view path) {
  std::error_code ignored;
  return std::filesystem::weakly_canonical(std::filesystem::absolute(path, ignored), ignored);
}

ElfFile open_identified(const std::string& path) {
  UniqueFd fd = open_regular_file(path);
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

}  // namespace

int run_buildid_cache(const Arguments& arguments) {
  const BuildIdCache cache(SymbolDirectories::standard());
  std::vector<std::function<void()>> actions;
  bool force = false;
  bool verbose = false;
  const auto remove_where = [&](auto chosen) {
    for (const BuildIdCache::Entry& entry : cache.list()) {
      if (!chosen(entry)) continue;
      cache.remove(entry);
      if (verbose)
        print_status(formatted("Removed {} {}\n", printable(entry.id), printable(entry.path)));
    }
  };
  const auto for_files = [&](std::string_view names, std::string_view help,
                             const std::function<void(const std::string&)>& act) {
    return valued(names, "FILES", help, [&actions, act](std::string_view list) {
      for (const std::string_view path : split(list, ","))
        actions.emplace_back([act, full = full_path(path)] { act(full); });
    });
  };
  const auto add = [&](const std::string& path) {
    const ElfFile file = open_identified(path);
    // A separate debug file has its binary's build id, and none of its code.
    const ElfSection* code = file.find_section(".text");
    cache.add(file.build_id(), path,
              code != nullptr && code->header.sh_type == SHT_NOBITS ? "debug" : "elf", file.fd(),
              false);
    if (verbose) print_status(formatted("Added {} {}\n", file.build_id().hex(), printable(path)));
  };
  const auto list = [&] {
    for (const BuildIdCache::Entry& entry : cache.list())
      print(formatted("{} {}\n", printable(entry.id), printable(entry.path)));
  };
  parse_only_options(
      {"buildid-cache",
       "OPTIONS",
       "Manages the copies of binaries in ~/.debug, or in PERF_BUILDID_DIR.",
       {for_files("a,add", "Add these binaries or debug files", add),
        for_files("u,update", "Replace their copies", add),
        for_files("r,remove", "Remove the copies of these builds",
                  [&](const std::string& path) {
                    remove_where([id = open_identified(path).build_id().hex()](const auto& entry) {
                      return entry.id == id;
                    });
                  }),
        for_files("p,purge", "Remove all builds that had these paths",
                  [&](const std::string& path) {
                    remove_where([&](const auto& entry) { return entry.path == path; });
                  }),
        {"P,purge-all", Takes::nothing, "", "Remove everything",
         [&](std::string_view) {
           actions.emplace_back([&] { remove_where([](const auto&) { return true; }); });
         }},
        {"l,list", Takes::nothing, "", "List what is there",
         [&](std::string_view) { actions.emplace_back(list); }},
        valued("M,missing", "FILE", "List the build ids of a recording that are not there",
               [&](std::string_view path) {
                 actions.emplace_back(
                     [&, name = std::string(path)] { print_missing(cache, name, force); });
               }),
        flag("f,force", "Read that recording even if it belongs to another user", force),
        flag("v,verbose", "Say what is added and removed", verbose)},
       "k,kcore debuginfod target-ns"},
      arguments);
  if (actions.empty()) throw Error("there is nothing to do", "Try --list, or --add FILE.");
  for (const auto& action : actions) action();
  return 0;
}

}  // namespace reperf
