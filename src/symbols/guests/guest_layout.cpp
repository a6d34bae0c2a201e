#include "symbols/guests/guest_layout.h"

#include <algorithm>

#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {
namespace {

GuestPart kernel_part(const GuestEvidence& evidence, const KernelChoice& choice, bool is_mounted) {
  const RecordedGuest& recorded = evidence.recorded;
  const GuestKernel* kernel = choice.kernel;
  const bool has_pid_in_name = is_mounted || recorded.pid != kDefaultGuest;
  const bool is_own = has_pid_in_name || (kernel != nullptr && !kernel->is_for_any_vm);
  const Pid owner = is_own ? evidence.vm.pid : kDefaultGuest;
  // Unlike its pid, a VM's name is the same in two recordings that are compared.
  const std::string name = !is_own || has_pid_in_name || evidence.vm.name.empty()
                               ? guest_kernel_name(owner)
                               : formatted("[guest.kernel.kallsyms.{}]", evidence.vm.name);
  GuestPart part{.identity = {.kind = BinaryKind::kernel,
                              .mode = CpuMode::guest_kernel,
                              .path = name,
                              .short_name = name,
                              .build_id = owner == recorded.pid ? recorded.build_id : BuildId(),
                              .guest = owner},
                 .end = Address{~u64{0}}};
  if (kernel != nullptr)
    part.symbols = {
        .table = kernel->symbols.image, .bias = -raw(choice.slide), .image = kernel->image};
  return part;
}

/// Null unless the list has the module, and at that very place.
std::shared_ptr<const SymbolTable> listed_symbols(const GuestKernel* list,
                                                  const BinaryIdentity& module) {
  if (list == nullptr) return nullptr;
  const auto found =
      list->symbols.modules.find(module.short_name.substr(1, module.short_name.size() - 2));
  if (found == list->symbols.modules.end() || found->second->size() == 0) return nullptr;
  const u64 first = (*found->second)[SymbolIndex{0}].start;
  return first - raw(module.start) < module.length ? found->second : nullptr;
}

/// Modules that the recording or a file lists.
struct ModuleSet {
  std::vector<BinaryIdentity> modules;
  std::string source;
  bool is_for_any_vm = false;
};

std::vector<ModuleSet> offered_modules(const GuestEvidence& evidence, const GuestOffers& offers) {
  std::vector<ModuleSet> sets;
  for (const GuestModules* offer : offers.modules) {
    if (offer->modules.empty()) continue;
    ModuleSet& set = sets.emplace_back(ModuleSet{{}, offer->source, offer->is_for_any_vm});
    for (const KernelModule& module : offer->modules) {
      const std::string name = formatted("[{}]", module.name);
      set.modules.push_back({.kind = BinaryKind::module,
                             .mode = CpuMode::guest_kernel,
                             .path = name,
                             .short_name = name,
                             .start = module.start,
                             .length = module.size,
                             .guest = offer->is_for_any_vm ? kDefaultGuest : evidence.vm.pid});
    }
  }
  ModuleSet recorded{{}, "the recorded list of modules", evidence.recorded.pid == kDefaultGuest};
  for (const auto& [start, module] : evidence.recorded.modules) recorded.modules.push_back(module);
  // The recording comes first, unless it speaks of any VM and a file of this one.
  const bool yields = recorded.is_for_any_vm && !sets.empty() && !sets.front().is_for_any_vm;
  if (!recorded.modules.empty() && !yields) sets.insert(sets.begin(), std::move(recorded));
  return sets;
}

void add_module(GuestLayout& layout, const VmIdentity& vm, const BinaryIdentity& module,
                const KernelChoice& choice) {
  LoadedSymbols symbols{listed_symbols(choice.list, module), raw(module.start)};
  if (!symbols.table && choice.kernel != nullptr) {
    symbols.problem = formatted(
        "The module {} of {} has no names. Only the guest's /proc/kallsyms of the recorded boot "
        "has them: name it with --guestkallsyms={}=FILE.",
        printable(module.short_name), describe_guest(vm), word_for_guest(vm));
  }
  layout.modules.push_back({module, std::move(symbols), module.start,
                            module.start + std::min(module.length, ~raw(module.start))});
}

/// Modules move with each boot too. A list of symbols that fits shows where they were.
void add_modules(GuestLayout& layout, const GuestEvidence& evidence, const GuestOffers& offers,
                 const KernelChoice& choice) {
  const bool can_check = choice.list != nullptr && !choice.list->symbols.modules.empty();
  const bool has_other_vms_list = choice.list == nullptr && !offers.lists.empty();
  const std::vector<ModuleSet> sets = offered_modules(evidence, offers);
  const auto chosen = std::ranges::find_if(sets, [&](const ModuleSet& set) {
    if (!set.is_for_any_vm && set.modules.front().guest == evidence.recorded.pid) return true;
    if (!can_check) return !set.is_for_any_vm || !has_other_vms_list;
    return std::ranges::any_of(set.modules, [&](const BinaryIdentity& module) {
      return listed_symbols(choice.list, module) != nullptr;
    });
  });
  if (chosen != sets.end()) {
    for (const BinaryIdentity& module : chosen->modules)
      add_module(layout, evidence.vm, module, choice);
    if (chosen->is_for_any_vm) layout.shared_files[chosen->source] = can_check;
  } else if (can_check && !sets.empty()) {
    layout.kernel_problems.push_back(formatted(
        "Kernel modules of {} have no names, since {} has them elsewhere than {}. Name the "
        "/proc/modules of the same boot with --guestmodules={}=FILE.",
        describe_guest(evidence.vm), sets.front().source, choice.list->source,
        word_for_guest(evidence.vm)));
  }
}

void add_program(GuestLayout& layout, const GuestEvidence& evidence, const GuestProgram& program) {
  // The VM's own come first.
  if (std::ranges::any_of(layout.programs, [&](const GuestPart& part) {
        return part.start < program.end && program.start < part.end;
      }))
    return;
  const std::string source = formatted("'{}'", printable(program.path));
  const ProgramFit fit = measure_fit(program, evidence.user_addresses);
  if (!fit.holds()) {
    layout.program_problems.push_back(formatted(
        "User code of {} is not named by {}, since {}. Name the program that ran there with "
        "--guestbinary={}=FILE.",
        describe_guest(evidence.vm), source,
        fit.in_code == 0 ? "the guest never ran at its addresses"
                         : formatted("it has no function at {} of the {} where the guest ran in it",
                                     fit.in_code - fit.in_functions, counted(fit.in_code, "place")),
        word_for_guest(evidence.vm)));
    return;
  }
  // Programs that are not position-independent all start at one address.
  if (program.is_for_any_vm) layout.shared_files[source] = false;
  layout.programs.push_back({{.kind = BinaryKind::file,
                              .mode = CpuMode::guest_user,
                              .path = program.path,
                              .short_name = std::string(base_name(program.path)),
                              .build_id = program.build_id,
                              .guest = program.is_for_any_vm ? kDefaultGuest : evidence.vm.pid},
                             {program.symbols},
                             program.start,
                             program.end,
                             raw(program.offset)});
}

}  // namespace

GuestLayout lay_out_guest(const GuestEvidence& evidence, const GuestOffers& offers) {
  KernelChoice choice = choose_kernel(evidence, offers);
  GuestLayout layout{.kernel = kernel_part(evidence, choice, offers.is_mounted),
                     .kernel_problems = std::move(choice.problems)};
  if (choice.kernel != nullptr)
    layout.kernel_text = start_of_kernel_text(choice.kernel->symbols) + raw(choice.slide);
  const GuestKernel* placed = choice.list != nullptr ? choice.list : choice.kernel;
  if (placed != nullptr && placed->is_for_any_vm)
    layout.shared_files[placed->source] = !choice.is_unproven;
  add_modules(layout, evidence, offers, choice);
  for (const GuestProgram* program : offers.programs) add_program(layout, evidence, *program);
  return layout;
}

}  // namespace reperf
