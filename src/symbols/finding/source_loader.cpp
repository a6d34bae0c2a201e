#include "symbols/finding/source_loader.h"

#include "symbols/tables/source_map.h"

namespace reperf {

std::shared_ptr<const SourceMap> read_source_map(const FileFinder& files,
                                                 const BinaryIdentity& binary) {
  auto file = files.find_binary(binary).file;
  if (!file) return nullptr;
  auto debug = files.find_debug(*file, binary, DebugNeed::dwarf);
  if (!debug && file->find_section(".debug_info") == nullptr &&
      file->find_section(".zdebug_info") == nullptr)
    return nullptr;
  return std::make_shared<SourceMap>(std::move(*file), std::move(debug),
                                     [&](const std::string& path, const BuildId& id) {
                                       return files.find_shared_debug(binary, path, id);
                                     });
}

}  // namespace reperf
