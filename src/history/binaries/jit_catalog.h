#pragma once

#include <map>
#include <set>
#include "history/binaries/jit_code.h"
#include "symbols/tables/elf/load_segments.h"
#include "symbols/tables/jit/jit_runtimes.h"

namespace reperf {

/// The JIT code of all processes. Any number of threads may use the const members while none uses
/// the others.
///
/// A JIT may run its code from anywhere: anonymous memory, a memfd, a file, the program's data, or
/// addresses that no record mentions, since mremap writes none. So its names hold everywhere but in
/// the text of an ELF file. That exception keeps a map that an earlier process with the same id
/// left behind from renaming ordinary code.
class JitCatalog {
 public:
  /// `monotonic` says that the recording's times are on the clock that JITs use.
  explicit JitCatalog(bool monotonic) : monotonic_(monotonic) {}

  /// Adds the process if it is new.
  JitCode& add(Pid pid) { return processes_.try_emplace(pid, monotonic_).first->second; }
  /// Takes note of an executable mapping of a file, and settles its `jit_use`. They must come in
  /// order.
  void follow_file(Pid pid, Region& region);
  void forget_process(Pid pid);
  void forget_binary(BinaryId id);
  /// Marks, by id, the binaries that it refers to.
  void mark_used(std::vector<bool>& used) const;

  /// Null unless the process was added.
  [[nodiscard]] const JitCode* code_of(Pid pid) const {
    const auto found = processes_.find(pid);
    return found != processes_.end() ? &found->second : nullptr;
  }
  /// What the process, or one that it was forked from, announced at an address. `region` is what is
  /// mapped there, or null. If there is no result, the region's own binary is to be asked.
  [[nodiscard]] JitPlace find(const JitCode& code, const Region* region, Address address,
                              RecordTime moment) const;
  void add_problems(std::set<std::string>& problems) const;

 private:
  struct CodeFile {
    /// Where its first executable mapping began, which is that of its text.
    u64 text_offset = 0;
    Runtime runtime = Runtime::none;
    Once loading;
    std::vector<LoadSegment> segments;
  };
  struct MappedRuntime {
    Runtime runtime;
    const Binary* core;
  };

  [[nodiscard]] bool is_text(const Binary& binary, u64 offset) const;

  bool monotonic_;
  std::map<Pid, JitCode> processes_;
  /// By BinaryId; null for a binary that is no file or was not mapped as code.
  std::vector<std::unique_ptr<CodeFile>> files_;
  std::map<Pid, MappedRuntime> runtimes_;
};

}  // namespace reperf
