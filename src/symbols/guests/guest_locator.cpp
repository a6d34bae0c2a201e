#include "symbols/guests/guest_locator.h"

#include "base/shortage.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "symbols/guests/kernel_search.h"
#include "symbols/tables/kernel/vmlinux.h"

namespace reperf {
namespace {

std::string in_quotes(const std::string& path) { return formatted("'{}'", printable(path)); }

std::string hex_if_known(const BuildId& id) { return id.empty() ? "" : id.hex(); }

GuestKernel parse_found_kernel(const FoundKernel& found, std::string_view where) {
  const bool has_id = found.build_id.find_first_not_of('0') != std::string::npos;
  return {parse_kallsyms(found.kallsyms), formatted("the Linux {} {}", found.release, where),
          has_id ? found.build_id : ""};
}

/// Adds the files for any VM, or those for this very one.
template <class Contents>
void offer_named(const std::vector<std::pair<GuestFile, Contents>>& named, const VmIdentity& vm,
                 bool for_any_vm, std::vector<const Contents*>& offers) {
  for (auto entry = named.rbegin(); entry != named.rend(); ++entry) {
    if (for_any_vm ? entry->first.vm.empty() : entry->first.is_for(vm))
      offers.push_back(&entry->second);
  }
}

}  // namespace

std::vector<GuestKernel> read_kept_kernels(Bytes packed) {
  std::vector<GuestKernel> kernels;
  for (const FoundKernel& found : unpack_kernels(packed))
    kernels.push_back(parse_found_kernel(found, "that was read from its memory"));
  return kernels;
}

GuestLocator::GuestLocator(const GuestOptions& options) {
  for (const GuestFile& file : options.ram) {
    for (const FoundKernel& found : find_kernels_in_dump(file.path)) {
      lists_.emplace_back(file, parse_found_kernel(found, "in " + in_quotes(file.path)));
      lists_.back().second.is_for_any_vm = file.vm.empty();
    }
  }
  for (const GuestFile& file : options.kallsyms) {
    lists_.emplace_back(file, GuestKernel{.symbols = read_named_kallsyms(file.path),
                                          .source = in_quotes(file.path),
                                          .is_for_any_vm = file.vm.empty()});
  }
  for (const GuestFile& file : options.vmlinux) {
    const ElfFile image = open_vmlinux(file.path);
    images_.emplace_back(file,
                         GuestKernel{read_vmlinux_symbols(image), in_quotes(file.path),
                                     hex_if_known(image.build_id()), file.path, file.vm.empty()});
  }
  for (const GuestFile& file : options.modules) {
    modules_.emplace_back(
        file, GuestModules{read_named_modules(file.path), in_quotes(file.path), file.vm.empty()});
  }
  for (const GuestFile& file : options.programs) {
    GuestProgram program = read_guest_program(file);
    for (const auto& [other, earlier] : programs_) {
      if (other.vm == file.vm) refuse_overlap(earlier, program);
    }
    programs_.emplace_back(file, std::move(program));
  }
  if (!options.mount) return;
  for (GuestFiles& files : find_mounted_guests(*options.mount)) {
    Mounted& mounted = mounted_[files.pid];
    mounted.modules = {std::move(files.modules),
                       in_quotes(formatted("{}/{}/proc/modules", *options.mount, raw(files.pid)))};
    mounted.files = std::move(files);
  }
}

void GuestLocator::offer_mounted(const Mounted& mounted, GuestOffers& offers) {
  mounted.reading.run([&] {
    const std::string path = mounted.files.kallsyms.value_or("");
    try {
      mounted.kernel = {read_named_kallsyms(path), in_quotes(path),
                        hex_if_known(mounted.files.build_id)};
    } catch (const Shortage&) {
      throw;
    } catch (const Error& error) {
      mounted.problem = error.what();
    }
  });
  offers.is_mounted = true;
  offers.problem = mounted.problem;
  if (mounted.problem.empty()) offers.lists.push_back(&mounted.kernel);
  offers.modules.push_back(&mounted.modules);
}

bool GuestLocator::has_program_at(Address address) const {
  return std::ranges::any_of(programs_, [&](const auto& named) {
    return named.second.start <= address && address < named.second.end;
  });
}

GuestOffers GuestLocator::offers_for(const VmIdentity& vm) const {
  GuestOffers offers;
  offer_named(lists_, vm, false, offers.lists);
  offer_named(images_, vm, false, offers.images);
  offer_named(modules_, vm, false, offers.modules);
  offer_named(programs_, vm, false, offers.programs);
  if (const auto mounted = mounted_.find(vm.pid); mounted != mounted_.end())
    offer_mounted(mounted->second, offers);

  if (offers.lists.empty()) offer_named(lists_, vm, true, offers.lists);
  if (offers.images.empty()) offer_named(images_, vm, true, offers.images);
  if (offers.modules.empty()) offer_named(modules_, vm, true, offers.modules);
  offer_named(programs_, vm, true, offers.programs);
  return offers;
}

}  // namespace reperf
