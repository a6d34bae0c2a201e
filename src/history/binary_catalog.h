#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "format/files/recording.h"
#include "format/records/task_records.h"
#include "history/file_versions.h"
#include "history/jit_code.h"
#include "symbols/finding/symbol_loader.h"

namespace reperf {

struct FilePiece;

/// What a record maps where. An empty region maps nothing.
struct MapChange {
  /// None for the kernel.
  Pid pid;
  Region region;
};

/// Every binary that a recording mentions, each once. Any number of threads may use the const
/// members while none adds to it.
class BinaryCatalog {
 public:
  BinaryCatalog(const Recording& recording, SymbolOptions options);

  /// What a record maps where. Adds the binary if it is new.
  MapChange describe(const MmapRecord& mmap, RecordTime moment);
  MapChange describe(const KsymbolRecord& symbol, RecordTime moment);

  /// Prepares `guest_region` for the guest that this process (QEMU, for one) runs.
  void note_guest(Pid monitor);
  /// These two hold for the mappings that are described afterwards. False if the id is not news.
  bool add_build_id(const BuildIdEntry& entry);
  void add_mapped_file(const MappedFile& mapped);
  /// Takes in more of a JIT's file.
  void add_file_piece(const FilePiece& piece);

  /// Drops the process's jitdump and its link to a guest.
  void forget_process(Pid pid);
  /// Drops the binaries that are not marked, by id, and that no shared_ptr outside holds. Their ids
  /// stand for [unknown] until new binaries take them.
  void keep_only(std::vector<bool> used);

  /// One more than the highest id.
  [[nodiscard]] size_t size() const { return binaries_.size(); }
  const Binary& operator[](BinaryId id) const { return *binaries_[raw(id)]; }
  /// The stand-in for addresses that nothing covers.
  [[nodiscard]] const Binary& unknown(CpuMode mode) const { return *binaries_[raw(mode)]; }
  [[nodiscard]] const Binary& kernel() const { return *kernel_; }

  /// The kernel or module at an address in a guest that was noted; null for any other guest.
  [[nodiscard]] const Region* guest_region(Pid monitor, Address address) const;

  /// Null unless the process announced a jitdump, or its map has come in parts.
  [[nodiscard]] const JitCode* jit_code(Pid pid) const {
    const auto found = jit_code_.find(pid);
    return found != jit_code_.end() ? &found->second : nullptr;
  }

  [[nodiscard]] const SymbolLoader& loader() const { return *loader_; }
  /// The recorded machine, as uname names it.
  [[nodiscard]] const std::string& architecture() const { return architecture_; }

  /// Warnings about the binaries that were used and whose symbols are missing or doubtful.
  [[nodiscard]] std::vector<std::string> problems() const;

 private:
  MapChange describe_kernel(const MmapRecord& mmap, Region region);
  void describe_guest(const MmapRecord& mmap, Region region);
  [[nodiscard]] BuildId listed_build_id(const BinaryIdentity& identity) const;
  /// Takes the build id from the recording's table, unless the identity has one.
  const Binary& intern(BinaryIdentity identity);
  const Binary& intern_as_is(BinaryIdentity identity);
  const Binary& add_binary(BinaryIdentity identity);

  std::shared_ptr<RecordingOrigin> origin_;
  std::shared_ptr<StreamedFiles> streamed_files_;
  std::shared_ptr<const SymbolLoader> loader_;
  /// Shared, since a profile keeps those that it names.
  std::vector<std::shared_ptr<const Binary>> binaries_;
  std::vector<BinaryId> free_ids_;
  std::map<std::string, std::vector<const Binary*>, std::less<>> by_path_;
  std::map<std::string, BuildId, std::less<>> build_ids_;
  std::map<std::string, FileVersions<BuildId>, std::less<>> mapped_files_;
  std::map<Pid, JitCode> jit_code_;
  std::string architecture_;
  bool monotonic_;
  const Binary* kernel_ = nullptr;

  struct Guest {
    Region kernel;
    std::map<Address, Region> modules;
  };
  std::map<Pid, Guest> guests_;
  /// For each monitor that has samples, its guest: its own, or the default one.
  std::map<Pid, const Guest*> guest_of_monitor_;
};

}  // namespace reperf
