// The half of GuestCatalog that words its warnings.

#include <algorithm>

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "history/guests/guest_catalog.h"
#include "symbols/finding/symbol_loader.h"

namespace reperf {
namespace {

std::string list_guests(const std::vector<VmIdentity>& vms) {
  constexpr size_t kMostListed = 12;
  std::vector<std::string> shown;
  for (const VmIdentity& vm : std::span(vms).first(std::min(vms.size(), kMostListed)))
    shown.push_back(describe_guest(vm));
  if (vms.size() > kMostListed) shown.push_back(formatted("{} more", vms.size() - kMostListed));
  return join(shown, ", ");
}

}  // namespace

bool GuestCatalog::Guest::shows_kernel() const {
  return kernel_was_asked && std::ranges::any_of(binaries, [](const auto& entry) {
           return entry.second->used() && entry.second->identity().mode == CpuMode::guest_kernel;
         });
}

void GuestCatalog::add_problems_of(const Guest& guest, std::set<std::string>& problems) {
  const GuestLayout& layout = guest.layout;
  if (guest.user_was_asked)
    problems.insert(layout.program_problems.begin(), layout.program_problems.end());
  if (!guest.shows_kernel()) return;
  for (const auto& [key, binary] : guest.binaries) {
    if (binary->used() && !binary->symbols().problem.empty())
      problems.insert(binary->symbols().problem);
  }
  problems.insert(layout.kernel_problems.begin(), layout.kernel_problems.end());
  if (guest.had_other_names) {
    problems.insert(
        formatted("Kernel names of the first samples of {} may be wrong, since later ones did not "
                  "fit the same symbols. A stream is judged as it comes: save it with 'reperf "
                  "inject' to have it judged whole.",
                  describe_guest(guest.vm)));
  } else if (guest.had_no_names && layout.kernel_text) {
    problems.insert(
        formatted("Kernel addresses in the first samples of {} have no names, since they came "
                  "before any symbols were known to fit.",
                  describe_guest(guest.vm)));
  }
}

void GuestCatalog::add_unnamed_kernels(std::set<std::string>& problems) const {
  std::vector<VmIdentity> unnamed;
  for (const auto& [monitor, guest] : guests_) {
    if (guest.shows_kernel() && !guest.layout.kernel.symbols.table &&
        guest.layout.kernel_problems.empty())
      unnamed.push_back(guest.vm);
  }
  if (unnamed.empty()) return;
  problems.insert(
      formatted("Kernel addresses of guests have no names: {}. Record with --read-guest-memory, or "
                "name their "
                "symbols with --guestkallsyms={}=FILE, --guestram, --guestvmlinux or --guestmount.",
                list_guests(unnamed), unnamed.size() == 1 ? word_for_guest(unnamed[0]) : "VM"));
}

void GuestCatalog::add_shared_files(std::set<std::string>& problems) const {
  std::map<std::string, std::vector<VmIdentity>> users;
  std::set<std::string> unproven;
  for (const auto& [monitor, guest] : guests_) {
    if (!guest.shows_kernel() && !guest.user_was_asked) continue;
    for (const auto& [source, is_proven] : guest.layout.shared_files) {
      users[source].push_back(guest.vm);
      if (!is_proven) unproven.insert(source);
    }
  }
  for (const std::string& source : unproven) {
    if (users[source].size() < 2) continue;
    problems.insert(formatted(
        "Names from {} were given to several guests, whose addresses do not show that it is right "
        "for each: {}. If it is of one, say which: VM=FILE.",
        source, list_guests(users[source])));
  }
}

void GuestCatalog::add_unknown_vms(std::set<std::string>& problems) const {
  std::vector<VmIdentity> vms = table_.all();
  for (const auto& [monitor, guest] : guests_) {
    if (!table_.is_vm(monitor)) vms.push_back({monitor});
  }
  for (const GuestFile& file : loader_->options().guests.files()) {
    if (file.vm.empty() || past_vm_words_.contains(file.vm) ||
        std::ranges::any_of(vms, [&](const VmIdentity& vm) { return file.is_for(vm); }))
      continue;
    problems.insert(formatted(
        "'{}' was not used, since no VM is called '{}'. {}", printable(file.path),
        printable(file.vm),
        vms.empty() ? "There are none."
                    : formatted("Use the name or the pid of one of these: {}.", list_guests(vms))));
  }
}

void GuestCatalog::add_problems(std::set<std::string>& problems) const {
  problems.insert(past_problems_.begin(), past_problems_.end());
  for (const auto& [monitor, guest] : guests_) add_problems_of(guest, problems);
  add_unnamed_kernels(problems);
  add_shared_files(problems);
  add_unknown_vms(problems);
}

}  // namespace reperf
