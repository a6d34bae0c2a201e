#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>
#include <map>
#include <tuple>
#include "analysis/locks/futex_callers.h"
#include "analysis/spans/span.h"
#include "reading/samples/sample_reader.h"

namespace reperf {

enum class LockSiteId : u32 { none = ~u32{0} };
enum class LockChainId : u32 { none = ~u32{0} };
/// A futex word. It is the same in all processes that share its memory.
enum class FutexId : u32 {};

/// The variable that holds an address.
struct LockSymbol {
  /// Safe to print; empty if there is none.
  std::string name;
  u64 offset = 0;
  u64 size = 0;
};

struct Futex {
  /// Where it lies: in a process, or in a file that is mapped as shared.
  struct Home {
    Pid pid = Pid::none;
    u64 device = 0;
    u64 inode = 0;
    /// An address, or an offset in the file.
    u64 position = 0;

    auto operator<=>(const Home&) const = default;
  };

  Home home;
  /// That of the latest wait whose chain showed it, for the waits whose chains do not.
  LockType type = LockType::futex;
  bool is_glibc = false;
};

/// One thread's use of one lock from one call chain.
struct LockSite {
  Task task;
  std::string comm;
  Address address{};
  LockChainId chain{};
  LockType type = LockType::unknown;
  LockSymbol symbol;
  /// These three are for a program's locks.
  FutexOperation operation;
  FutexCaller caller;
  FutexId futex{};
};

/// What a worker has read of a record that can begin a wait.
struct LockHit {
  Task task;
  RecordTime moment;
  CommId comm = CommId::none;
  Address address{};
  u32 flags = 0;
  u32 value = 0;
  /// In the worker's own numbering.
  LockChainId chain{};
  /// Of the mapping that holds a futex.
  Position mapped{};
  /// The same stack, for a profile.
  SpanStackId stack = SpanStackId::none;
};

/// Interns the chains and sites of a recording. Workers walk the chains, each into a table of its
/// own; the ordered stage numbers them for good, and names each site once, when it is new.
class LockSites {
 public:
  /// The arguments must outlive it.
  LockSites(const Session& session, const LockRules& rules);

  /// Called on a worker, whose reader is at the record.
  LockHit read(SampleReader& reader, const TimedRecord& timed, unsigned worker);
  /// Called on a worker, with each run of records.
  void read_mappings(std::span<const TimedRecord> records, unsigned worker);

  /// Called in order, after each run and before its hits are interned.
  void adopt(unsigned worker);
  /// None once there are too many.
  LockSiteId intern(const LockHit& hit, unsigned worker);

  [[nodiscard]] const LockSite& operator[](LockSiteId id) const { return sites_[raw(id)]; }
  [[nodiscard]] const LockChain& chain(const LockSite& site) const {
    return chains_[raw(site.chain)];
  }
  [[nodiscard]] const Futex& futex(const LockSite& site) const { return futexes_[raw(site.futex)]; }
  [[nodiscard]] LockSource source() const { return rules_.source(); }

 private:
  /// Bounds the memory, whatever the addresses and chains of a recording are.
  static constexpr size_t kMostSites = 1 << 20;

  /// The binaries and offsets of a chain's frames, and then the lock's name.
  using Signature = std::vector<u64>;

  /// What turns an address in a shared mapping into a Futex::Home.
  struct SharedMapping {
    u64 device;
    u64 inode;
    u64 shift;
  };

  struct alignas(64) Worker {
    absl::flat_hash_map<Signature, LockChainId> ids;
    /// These keep the names of frames alive while a live history forgets.
    std::map<const Binary*, std::shared_ptr<const Binary>> binaries;
    /// By the worker's own number, the lasting one.
    std::vector<LockChainId> adopted;
    /// Those of this run that are not yet adopted.
    std::vector<std::pair<Signature, LockChain>> new_chains;
    std::vector<std::pair<Position, SharedMapping>> new_mappings;
    Signature signature;
    std::vector<Frame> frames;
  };

  LockChainId read_chain(SampleReader& reader, std::string_view lock_name, Worker& worker) const;
  [[nodiscard]] LockSite describe(const LockHit& hit, LockChainId chain);
  FutexId intern_futex(const LockHit& hit);
  [[nodiscard]] LockSymbol symbol_of(const LockHit& hit, CpuMode mode) const;

  const Session& session_;
  const LockRules& rules_;
  std::vector<Worker> workers_;
  std::deque<LockChain> chains_;
  absl::flat_hash_map<Signature, LockChainId> chain_ids_;
  std::deque<LockSite> sites_;
  absl::flat_hash_map<std::tuple<Pid, Tid, CommId, Address, u32, LockChainId, Position>, LockSiteId>
      site_ids_;
  std::vector<Futex> futexes_;
  std::map<Futex::Home, FutexId> futex_ids_;
  /// By the record that made each, since a child inherits that with the mapping.
  absl::flat_hash_map<Position, SharedMapping> shared_mappings_;
};

}  // namespace reperf
