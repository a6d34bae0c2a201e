#pragma once

#include <ctime>
#include <mutex>

#include "kernel/running_kernel.h"
#include "symbols/binary.h"
#include "symbols/debug_files.h"
#include "symbols/kallsyms.h"

namespace reperf {

struct SymbolOptions {
  SymbolDirectories directories = SymbolDirectories::standard();
};

/// What a recording says about where and when it was made. Parts may be empty.
struct RecordingOrigin {
  std::string hostname;
  std::string os_release;
  BuildId kernel_build_id;
  timespec written{};
};

/// Finds the symbols that belong to a recording's binaries, and refuses those that only share a
/// name with them. Any thread may use it.
class SymbolLoader {
 public:
  SymbolLoader(SymbolOptions options, RecordingOrigin origin);

  [[nodiscard]] LoadedSymbols load(const BinaryIdentity& binary) const;

 private:
  struct Kernel {
    KernelSymbols symbols;
    /// Whether the symbols are those of the kernel that is running now.
    bool running = false;
    std::vector<KernelModule> running_modules;
    std::string problem;
  };

  [[nodiscard]] LoadedSymbols load_file(const BinaryIdentity& binary) const;
  [[nodiscard]] LoadedSymbols load_vdso(const BinaryIdentity& binary) const;
  [[nodiscard]] LoadedSymbols load_kernel(const BinaryIdentity& binary) const;
  [[nodiscard]] LoadedSymbols load_module(const BinaryIdentity& binary) const;
  [[nodiscard]] LoadedSymbols symbols_of(const ElfFile& file, const std::string& path) const;

  [[nodiscard]] bool is_recorded_file(const ElfFile& file, const BinaryIdentity& binary) const;
  [[nodiscard]] bool made_on_this_host() const;
  [[nodiscard]] bool made_on_running_kernel() const;
  const Kernel& kernel() const;

  SymbolOptions options_;
  RecordingOrigin origin_;
  mutable std::once_flag kernel_loading_;
  mutable Kernel kernel_;
};

}  // namespace reperf
