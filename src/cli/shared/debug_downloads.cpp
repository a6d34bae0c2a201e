#include "cli/shared/debug_downloads.h"

#include <cstdlib>

#include "cli/shared/console/console.h"

namespace reperf {

Option DebugDownloads::option(std::string_view help) {
  return {"debuginfod", Takes::attached_value, "URLS", std::string(help),
          [this](std::string_view urls) {
            urls_ = urls.empty() || urls == "system" ? environment("DEBUGINFOD_URLS")
                                                     : std::string(urls);
            if (urls_.empty())
              throw Error("no server is named", "Write --debuginfod=URL, or set DEBUGINFOD_URLS.");
          }};
}

bool DebugDownloads::complete(const ElfFile& binary, const std::string& path,
                              const BuildIdCache& cache) {
  const BuildId id = binary.build_id();
  if (!wanted() || id.empty()) return false;
  DebugSearch search(binary, DebugNeed::dwarf);
  search.look_in(FileTree(""), path);
  search.consider(open_regular_file(SymbolDirectories::standard().cached(id, "debug")));
  if (search.is_met()) return false;
  if (!servers_) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): the client library takes its servers in no other way.
    ::setenv("DEBUGINFOD_URLS", urls_.c_str(), 1);
    servers_ = std::make_unique<Debuginfod>(nullptr);
  }
  search.consider(servers_->find_debug_file(id, path));
  const auto debug = search.take();
  if (debug) cache.add(id, path, "debug", debug->fd(), false);
  return debug.has_value();
}

void DebugDownloads::conclude() const {
  if (const std::string problem = servers_ ? servers_->problem() : ""; !problem.empty())
    print_note(problem);
}

}  // namespace reperf
