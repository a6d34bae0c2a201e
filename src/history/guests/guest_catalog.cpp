#include "history/guests/guest_catalog.h"

#include <algorithm>

#include "symbols/finding/symbol_loader.h"
#include "symbols/guests/kernel_search.h"

namespace reperf {
namespace {

/// Of each mode. Once a guest has that many it starts afresh, so that a long run sees a reboot.
constexpr size_t kMostGuestAddresses = 16'384;
constexpr size_t kMostPastProblems = 32;

std::vector<Address> in_order(const absl::flat_hash_set<Address>& addresses) {
  std::vector<Address> sorted(addresses.begin(), addresses.end());
  std::ranges::sort(sorted);
  return sorted;
}

const Region* region_holding(const std::map<Address, Region>& regions, Address address) {
  const auto after = regions.upper_bound(address);
  return after != regions.begin() && std::prev(after)->second.contains(address)
             ? &std::prev(after)->second
             : nullptr;
}

/// Workers share the flag, so it is written only once.
void raise_flag(std::atomic<bool>& flag) {
  if (!flag.load(std::memory_order_relaxed)) flag.store(true, std::memory_order_relaxed);
}

}  // namespace

const Region* GuestCatalog::Verdict::find(CpuMode mode, Address address) const {
  if (mode == CpuMode::guest_user) return region_holding(programs, address);
  const Region* module = region_holding(modules, address);
  return module != nullptr ? module : &kernel;
}

void GuestCatalog::add_address(Guest& guest, CpuMode mode, Address address) const {
  if (mode == CpuMode::guest_user && !loader_->guests().has_program_at(address)) return;
  auto& addresses = mode == CpuMode::guest_user ? guest.user_addresses : guest.kernel_addresses;
  if (addresses.size() >= kMostGuestAddresses || !addresses.insert(address).second) return;
  if (addresses.size() == 1 || addresses.size() == kMostGuestAddresses) guest.due_at = 0;
}

RecordedGuest& GuestCatalog::recorded(Pid guest) {
  return recorded_.try_emplace(guest, RecordedGuest{guest}).first->second;
}

void GuestCatalog::add_sample(Pid monitor, CpuMode mode, Address address, Timestamp time) {
  Guest& guest = guests_[monitor];
  guest.has_samples = true;
  if (mode == CpuMode::guest_kernel) guest.first_in_kernel = std::min(guest.first_in_kernel, time);
  add_address(guest, mode, address);
}

bool GuestCatalog::update(Pid monitor, Guest& guest, bool is_due) const {
  const VmIdentity vm{monitor, table_.name_of(monitor)};
  const bool is_renamed = std::exchange(guest.vm, vm) != vm;
  // Fetching a file may mean reading it.
  if (guest.kept_file && !is_due) return is_renamed;
  auto file = table_.kept_file(monitor, kKeptKernelsKind);
  if (!file || (guest.kept_file && *file == *guest.kept_file)) return is_renamed;
  guest.kept = read_kept_kernels(*file);
  guest.kept_file = std::move(file);
  return true;
}

void GuestCatalog::judge(RecordTime horizon, const MakeBinary& make_binary) {
  for (auto& [monitor, guest] : guests_) {
    if (!guest.has_samples) continue;
    const bool is_due = guest.known() >= guest.due_at;
    if (!update(monitor, guest, is_due) && !is_due) continue;
    const std::optional<Address> before = guest.layout.kernel_text;
    Verdict verdict = reach_verdict(guest, make_binary);
    if (before != guest.layout.kernel_text && guest.first_in_kernel < judged_until_.time)
      (before ? guest.had_other_names : guest.had_no_names) = true;
    const Verdict* last = guest.verdicts.latest();
    if (last == nullptr || *last != verdict)
      guest.verdicts.set(last == nullptr ? RecordTime{} : judged_until_, std::move(verdict));
  }
  if (horizon != kEndOfTime) judged_until_ = horizon;
}

GuestCatalog::Verdict GuestCatalog::reach_verdict(Guest& guest, const MakeBinary& make_binary) {
  const Pid monitor = guest.vm.pid;
  guest.layout =
      lay_out_guest({guest.vm, recorded(recorded_.contains(monitor) ? monitor : kDefaultGuest),
                     guest.kept, in_order(guest.kernel_addresses), in_order(guest.user_addresses)},
                    loader_->guests().offers_for(guest.vm));
  guest.due_at = guest.known() + guest.known() / 16 + 1;
  if (guest.kernel_addresses.size() == kMostGuestAddresses) {
    guest.kernel_addresses.clear();
    guest.due_at = guest.known() + kMostGuestAddresses / 16;
  }

  Verdict verdict{region_of(guest, guest.layout.kernel, make_binary)};
  for (const GuestPart& part : guest.layout.modules)
    verdict.modules[part.start] = region_of(guest, part, make_binary);
  for (const GuestPart& part : guest.layout.programs)
    verdict.programs[part.start] = region_of(guest, part, make_binary);
  return verdict;
}

Region GuestCatalog::region_of(Guest& guest, const GuestPart& part, const MakeBinary& make_binary) {
  const PartKey key{part.identity.path,  part.symbols.table.get(), part.symbols.bias,
                    part.identity.guest, part.symbols.problem,     make_binary != nullptr};
  std::shared_ptr<const Binary>& binary = guest.binaries[key];
  if (!binary) binary = shared_binaries_[key].lock();
  if (!binary) {
    shared_binaries_[key] = binary =
        make_binary ? make_binary(part)
                    : std::make_shared<Binary>(BinaryId{raw(part.identity.mode)}, part.identity,
                                               loader_, &part.symbols);
  }
  return {part.start, part.end, part.offset, binary.get()};
}

const Region* GuestCatalog::region(Pid monitor, CpuMode mode, Address address,
                                   RecordTime moment) const {
  const auto found = guests_.find(monitor);
  if (found == guests_.end()) return nullptr;
  const Guest& guest = found->second;
  raise_flag(mode == CpuMode::guest_user ? guest.user_was_asked : guest.kernel_was_asked);
  Interval valid;
  const Verdict* verdict = guest.verdicts.at(moment, valid);
  return verdict != nullptr ? verdict->find(mode, address) : nullptr;
}

std::vector<std::pair<CpuMode, std::optional<Region>>> GuestCatalog::place_code(
    Pid monitor, std::span<const Address> addresses, bool has_user_half) {
  Guest& guest = guests_[monitor];
  update(monitor, guest, true);
  const std::vector<const GuestKernel*> lists = loader_->guests().offers_for(guest.vm).lists;
  std::vector<std::pair<CpuMode, std::optional<Region>>> places;
  for (const Address address : addresses) {
    // A 32-bit or bare-metal guest has its kernel in the lower half.
    const bool is_kernel = !has_user_half || raw(address) >> 63 != 0 ||
                           std::ranges::any_of(lists, [&](const GuestKernel* list) {
                             return is_in_kernel_text(list->symbols, address);
                           });
    places.emplace_back(is_kernel ? CpuMode::guest_kernel : CpuMode::guest_user, std::nullopt);
    add_address(guest, places.back().first, address);
    raise_flag(is_kernel ? guest.kernel_was_asked : guest.user_was_asked);
  }
  const Verdict verdict = reach_verdict(guest, {});
  for (size_t index = 0; index < places.size(); ++index) {
    if (const Region* region = verdict.find(places[index].first, addresses[index]))
      places[index].second = *region;
  }
  return places;
}

void GuestCatalog::forget(Pid monitor) {
  const auto guest = guests_.find(monitor);
  if (guest == guests_.end() && !table_.is_vm(monitor)) return;
  for (const GuestFile& file : loader_->options().guests.files()) {
    if (file.is_for({monitor, table_.name_of(monitor)})) past_vm_words_.insert(file.vm);
  }
  if (guest == guests_.end()) return;
  if (past_problems_.size() < kMostPastProblems) add_problems_of(guest->second, past_problems_);
  guests_.erase(guest);
  std::erase_if(shared_binaries_, [](const auto& entry) { return entry.second.expired(); });
}

}  // namespace reperf
