#pragma once

// What lies where in each guest. Nothing records that, so it is judged: the skim gathers the
// distinct addresses at which a guest ran, and `lay_out_guest` tries the user's files on them.
//
// A file is judged once, on all of its addresses. A stream is judged again at round markers as its
// addresses grow, and each verdict holds from the horizon before it. So a sample's names depend
// on the data alone, and never on how far the skim had come when a worker met the sample.

#include <absl/container/flat_hash_set.h>

#include <atomic>
#include <functional>
#include <set>

#include "history/address_space.h"
#include "history/guests/guest_table.h"
#include "symbols/guests/guest_layout.h"

namespace reperf {

class SymbolLoader;

/// Any number of threads may use `region` while none uses the other members.
class GuestCatalog {
 public:
  using MakeBinary = std::function<std::shared_ptr<const Binary>(const GuestPart&)>;

  /// The table must outlive it.
  GuestCatalog(std::shared_ptr<const SymbolLoader> loader, const GuestTable& table)
      : loader_(std::move(loader)), table_(table) {}

  /// What the recording says of that guest, to be filled in.
  RecordedGuest& recorded(Pid guest);
  void add_sample(Pid monitor, CpuMode mode, Address address, Timestamp time);
  /// Judges the guests of which enough more is known. The verdicts hold from the last horizon on.
  void judge(RecordTime horizon, const MakeBinary& make_binary);
  void forget(Pid monitor);

  /// Null for a guest without samples, and for user code that no program covers.
  [[nodiscard]] const Region* region(Pid monitor, CpuMode mode, Address address,
                                     RecordTime moment) const;

  /// For addresses that are not samples: each one's mode, and its region if it has one. The
  /// binaries last until the guest is forgotten.
  std::vector<std::pair<CpuMode, std::optional<Region>>> place_code(
      Pid monitor, std::span<const Address> addresses, bool has_user_half);

  void add_problems(std::set<std::string>& problems) const;

 private:
  /// What tells the binaries of two parts apart. The flag is set for those in the BinaryCatalog.
  using PartKey = std::tuple<std::string, const SymbolTable*, u64, Pid, std::string, bool>;

  struct Verdict {
    Region kernel;
    /// By start.
    std::map<Address, Region> modules;
    std::map<Address, Region> programs;

    [[nodiscard]] const Region* find(CpuMode mode, Address address) const;
    bool operator==(const Verdict&) const = default;
  };

  struct Guest {
    absl::flat_hash_set<Address> kernel_addresses;
    /// Only those at which some program of the options lies.
    absl::flat_hash_set<Address> user_addresses;
    /// Their number that calls for the next verdict.
    size_t due_at = 0;
    bool has_samples = false;
    Timestamp first_in_kernel = kEndOfTime.time;
    VmIdentity vm;
    std::shared_ptr<const std::string> kept_file;
    std::vector<GuestKernel> kept;

    History<Verdict> verdicts;
    /// Of the latest verdict.
    GuestLayout layout;
    /// What names that were given earlier have turned out to be.
    bool had_no_names = false;
    bool had_other_names = false;
    std::map<PartKey, std::shared_ptr<const Binary>> binaries;
    /// Warnings are only for the code that was asked about.
    mutable std::atomic<bool> kernel_was_asked = false;
    mutable std::atomic<bool> user_was_asked = false;

    [[nodiscard]] size_t known() const { return kernel_addresses.size() + user_addresses.size(); }
    [[nodiscard]] bool shows_kernel() const;
  };

  void add_address(Guest& guest, CpuMode mode, Address address) const;
  /// True if its name or its kept symbols are news.
  bool update(Pid monitor, Guest& guest, bool is_due) const;
  /// Without `make_binary`, the binaries are in no catalog.
  Verdict reach_verdict(Guest& guest, const MakeBinary& make_binary);
  Region region_of(Guest& guest, const GuestPart& part, const MakeBinary& make_binary);

  static void add_problems_of(const Guest& guest, std::set<std::string>& problems);
  void add_unnamed_kernels(std::set<std::string>& problems) const;
  void add_shared_files(std::set<std::string>& problems) const;
  void add_unknown_vms(std::set<std::string>& problems) const;

  std::shared_ptr<const SymbolLoader> loader_;
  const GuestTable& table_;
  std::map<Pid, RecordedGuest> recorded_;
  std::map<Pid, Guest> guests_;
  /// Guests that the same symbols fit share one binary, and so their rows.
  std::map<PartKey, std::weak_ptr<const Binary>> shared_binaries_;
  RecordTime judged_until_;

  /// These two are of guests that have been forgotten.
  std::set<std::string> past_problems_;
  std::set<std::string> past_vm_words_;
};

}  // namespace reperf
