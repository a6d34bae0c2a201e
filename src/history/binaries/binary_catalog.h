#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "format/files/recording.h"
#include "format/records/task_records.h"
#include "history/binaries/file_versions.h"
#include "history/binaries/jit_catalog.h"
#include "history/guests/guest_table.h"
#include "symbols/finding/symbol_loader.h"

namespace reperf {

struct FilePiece;
class GuestCatalog;

/// What is behind executable memory that could hold a copy of a file's text.
enum class Backing : u8 { other, unnamed, huge_pages };

/// What a record maps where. An empty region maps nothing.
struct MapChange {
  /// None for the kernel.
  Pid pid;
  Region region;
  Backing backing = Backing::other;
};

/// Every binary that a recording mentions, each once. Any number of threads may use the const
/// members while none adds to it.
class BinaryCatalog {
 public:
  BinaryCatalog(const Recording& recording, SymbolOptions options);
  ~BinaryCatalog();

  /// What a record maps where. Adds the binary if it is new.
  MapChange describe(const MmapRecord& mmap, RecordTime moment);
  MapChange describe(const KsymbolRecord& symbol, RecordTime moment);

  /// Takes a sample of the guest that this process (QEMU, for one) runs.
  void note_guest(Pid monitor, CpuMode mode, Address address, Timestamp time);
  /// Prepares `guest_region` for the samples before `horizon`. See GuestCatalog.
  void judge_guests(RecordTime horizon);
  /// These two hold for the mappings that are described afterwards. False if the id is not news.
  bool add_build_id(const BuildIdEntry& entry);
  void add_mapped_file(const MappedFile& mapped);
  /// Takes in more of a JIT's file.
  void add_file_piece(const FilePiece& piece);

  /// These two are called in order, as changes take effect, to find the processes with JIT code. A
  /// process starts by a fork of `parent`, or with none, by exec.
  void follow_mapping(MapChange& change);
  void follow_start(Pid pid, Pid parent, RecordTime moment);

  /// Drops the process's JIT code and its link to a guest.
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

  /// The kernel, module or program at an address in a guest; null if none is known.
  [[nodiscard]] const Region* guest_region(Pid monitor, CpuMode mode, Address address,
                                           RecordTime moment) const;
  /// For `name_guest_code`, which is called while no worker runs.
  [[nodiscard]] GuestCatalog& guests() const { return *guests_; }

  [[nodiscard]] GuestTable& guest_table() { return *guest_table_; }
  [[nodiscard]] const GuestTable& guest_table() const { return *guest_table_; }

  [[nodiscard]] const JitCatalog& jits() const { return jits_; }

  [[nodiscard]] const SymbolLoader& loader() const { return *loader_; }
  /// The recorded machine, as uname names it.
  [[nodiscard]] const std::string& architecture() const { return architecture_; }

  /// Warnings about the binaries that were used and whose symbols are missing or doubtful.
  [[nodiscard]] std::vector<std::string> problems() const;

 private:
  MapChange describe_kernel(const MmapRecord& mmap, Region region);
  void record_guest(const MmapRecord& mmap);
  /// The process's perf-PID.map, which need not exist.
  const Binary& add_jit_map(Pid pid);
  [[nodiscard]] BuildId listed_build_id(const BinaryIdentity& identity) const;
  /// Takes the build id from the recording's table, unless the identity has one.
  const Binary& intern(BinaryIdentity identity);
  const Binary& intern_as_is(BinaryIdentity identity);
  const Binary& add_binary(BinaryIdentity identity, const LoadedSymbols* chosen = nullptr);

  std::shared_ptr<RecordingOrigin> origin_;
  std::shared_ptr<StreamedFiles> streamed_files_;
  std::shared_ptr<GuestTable> guest_table_;
  std::shared_ptr<const SymbolLoader> loader_;
  /// Shared, since a profile keeps those that it names.
  std::vector<std::shared_ptr<const Binary>> binaries_;
  std::vector<BinaryId> free_ids_;
  absl::flat_hash_map<std::string, std::vector<const Binary*>> by_path_;
  absl::flat_hash_map<std::string, BuildId> build_ids_;
  std::map<std::string, FileVersions<BuildId>, std::less<>> mapped_files_;
  JitCatalog jits_;
  /// Saves looking for its map again at its next mapping.
  Pid last_without_map_ = Pid::none;
  std::string architecture_;

  const Binary* kernel_ = nullptr;
  std::unique_ptr<GuestCatalog> guests_;
};

}  // namespace reperf
