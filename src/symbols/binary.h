#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "base/threads/once.h"
#include "format/records/task_records.h"
#include "symbols/tables/symbol_table.h"

namespace reperf {

enum class BinaryKind : u8 {
  /// Stands for addresses that no mapping covers.
  unknown,
  file,
  vdso,
  /// Memory with no file behind it.
  anonymous,
  /// Anonymous memory with code in it, which a perf-PID.map may name.
  jit,
  /// The functions that a jitdump file lists.
  jitdump,
  kernel,
  module,
  /// One function that the kernel generated (PERF_RECORD_KSYMBOL).
  generated,
};

/// What a recording says about something that was mapped.
struct BinaryIdentity {
  BinaryKind kind = BinaryKind::unknown;
  CpuMode mode = CpuMode::user;
  std::string path;
  /// The name in reports, such as "libc.so.6" or "[kvm]".
  std::string short_name;
  BuildId build_id;
  FileIdentity file;
  /// The first process that was seen to map it.
  Pid mapped_by = Pid::none;
  /// For the kernel and its modules: the recorded mapping.
  Address start{};
  u64 length = 0;
  /// For the kernel: a symbol such as _text (perf's ref_reloc_sym), and its address in the recorded
  /// boot, or 0 if that was hidden. Comparing it with a symbol list gives the KASLR shift.
  std::string landmark;
  Address landmark_address{};
  /// For a guest's binaries: the process id of its monitor, or 0 for any guest.
  Pid guest = Pid::none;
};

struct JitDump;

struct LoadedSymbols {
  /// Null if there are none.
  std::shared_ptr<const SymbolTable> table;
  /// Added to an offset in the binary to give its place in the table.
  u64 bias = 0;
  /// A warning that includes its fix; empty if there is none.
  std::string problem;
  /// For a jitdump.
  std::shared_ptr<const JitDump> jitdump;
  /// For a guest's kernel: the vmlinux that the table is from; empty if it is from a list.
  std::string image;
};

class DataSymbols;
class SymbolLoader;
class SourceMap;
class UnwindTable;

enum class BinaryId : u32 {};

/// A mapped file, kernel or module (perf's DSO), with symbols that are loaded on first use. Any
/// thread may use it.
class Binary : public std::enable_shared_from_this<Binary> {
 public:
  /// With `chosen`, as for a guest's binaries, the loader is not asked for symbols.
  Binary(BinaryId id, BinaryIdentity identity, std::shared_ptr<const SymbolLoader> loader,
         const LoadedSymbols* chosen = nullptr);

  [[nodiscard]] BinaryId id() const { return id_; }
  [[nodiscard]] const BinaryIdentity& identity() const { return identity_; }
  [[nodiscard]] const SymbolLoader& loader() const { return *loader_; }
  /// Both are safe to print.
  [[nodiscard]] const std::string& long_name() const { return long_name_; }
  [[nodiscard]] const std::string& short_name() const { return short_name_; }

  /// A source file's path as the user wants to see it: by default, only its last part.
  [[nodiscard]] std::string_view shown_path(std::string_view source_file) const;

  /// The symbols, for a caller that is about to name an address.
  [[gnu::always_inline]] const LoadedSymbols& symbols() const {
    if (!used_.load(std::memory_order_acquire)) [[unlikely]] {
      preload();
      used_.store(true, std::memory_order_release);
    }
    return symbols_;
  }

  /// These are loaded on first use too, and null if the binary has none.
  [[nodiscard]] const UnwindTable* unwind_table() const;
  [[nodiscard]] const SourceMap* source_map() const;
  /// Null unless it has been asked for. Not for use while other threads may load it.
  [[nodiscard]] const SourceMap* loaded_source_map() const { return source_map_.get(); }

  /// Loaded on first use.
  [[nodiscard]] const DataSymbols& variables() const;

  /// Loads the symbols ahead of need, without marking the binary as used.
  const LoadedSymbols& preload() const;

  /// Whether an address in it has been looked up.
  [[nodiscard]] bool used() const { return used_; }

 private:
  /// Applies the user's choice of demangling to a table or map, which may be null.
  template <class Names>
  void set_spelling(const Names* names) const;

  BinaryId id_;
  BinaryIdentity identity_;
  std::string long_name_;
  std::string short_name_;
  std::shared_ptr<const SymbolLoader> loader_;
  mutable Once loading_;
  mutable std::atomic<bool> used_ = false;
  mutable LoadedSymbols symbols_;
  mutable Once loading_unwind_table_;
  mutable std::shared_ptr<const UnwindTable> unwind_table_;
  mutable Once loading_source_map_;
  mutable std::shared_ptr<const SourceMap> source_map_;
  mutable Once loading_variables_;
  mutable std::shared_ptr<const DataSymbols> variables_;
};

}  // namespace reperf
