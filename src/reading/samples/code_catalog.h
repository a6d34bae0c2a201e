#pragma once

#include <absl/container/node_hash_map.h>

#include <mutex>
#include <set>

#include "history/resolver.h"
#include "symbols/code/source_files.h"
#include "symbols/tables/dwarf/source_map.h"

namespace reperf {

class ElfFile;

struct CodeInstruction {
  std::string bytes;
  /// It never goes on to the next one, as a conditional branch may.
  bool always_branches = false;
  /// These two are set only with disassembly. If there is a target, the text ends with it.
  std::string text;
  std::optional<Address> target;
};

/// The instructions and the source text at addresses, read as they are asked for. What it gives
/// lasts as long as it does. Any thread may use it, but it takes a lock, so callers keep what they
/// have found.
class CodeCatalog {
 public:
  using Key = std::tuple<const Binary*, u64, Address>;
  static Key key_of(const Frame& frame) { return {frame.binary, frame.offset, frame.address}; }

  explicit CodeCatalog(bool disassembles);
  ~CodeCatalog();

  /// Null if the code is not at hand, or no instruction starts there.
  const CodeInstruction* instruction_at(const Frame& frame);
  /// As "|12       return 0;\n", safe to print; null if the file or the line is missing.
  const std::string* numbered_line(const Binary& binary, const SourceFrame& source);

  /// What was asked for and is missing, with the fix.
  [[nodiscard]] std::vector<std::string> warnings() const;

 private:
  bool disassembles_;
  mutable std::mutex mutex_;
  /// Null for a binary whose code is missing.
  absl::node_hash_map<const Binary*, std::unique_ptr<ElfFile>> files_;
  absl::node_hash_map<Key, CodeInstruction> instructions_;
  std::optional<SourceFiles> sources_;
  /// By where they start in the text of their files.
  absl::node_hash_map<const void*, std::string> numbered_lines_;
  std::set<std::string> without_code_;
  std::set<std::string> without_source_;
};

}  // namespace reperf
