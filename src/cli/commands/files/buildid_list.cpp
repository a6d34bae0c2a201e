#include <set>

#include "analysis/profile/used_binaries.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "cli/commands/commands.h"
#include "cli/shared/input/input_options.h"
#include "kernel/machine/permissions.h"
#include "kernel/machine/running_kernel.h"
#include "symbols/finding/content_id.h"
#include "symbols/tables/kernel/kallsyms.h"

namespace reperf {
namespace {

void print_id(const BuildId& id, std::string_view owner) {
  if (id.empty()) throw Error(formatted("{} has no build id", owner), "Link it with --build-id.");
  print(id.hex() + '\n');
}

void print_kernel_maps() {
  const auto print_map = [](const BuildId& id, Address start, Address end, std::string_view name) {
    print(formatted("{:<40} {:16x} {:16x} [{}]\n", id.empty() ? "" : id.hex(), raw(start), raw(end),
                    printable(name)));
  };
  const Address start = running_kernel_anchor().address;
  Address end = start;
  for_each_kallsyms_line(read_file("/proc/kallsyms").value_or(""), [&](const KallsymsLine& line) {
    if (line.module.empty() && (line.name == "_etext" || line.name == "_edata"))
      end = std::max(end, line.address);
  });
  print_map(running_kernel_build_id(), start, end, "kernel.kallsyms");
  std::vector<KernelModule> modules = running_modules();
  std::ranges::stable_sort(modules, {}, &KernelModule::start);
  for (const KernelModule& module : modules)
    print_map(module.build_id, module.start, module.start + module.size, module.name);
  if (start == Address{})
    print_note(formatted("The addresses are hidden. {}", fix_for_hidden_addresses()));
}

std::string describe_whereabouts(const BuildId& id, const std::string& path) {
  if (id == running_kernel_build_id()) return "is the running kernel";
  if (const auto file = ElfFile::open(open_regular_file(path)); file && has_identity(*file, id))
    return "is at its path";
  const SymbolDirectories directories = SymbolDirectories::standard();
  for (const char* leaf : {"elf", "kallsyms", "vdso", "zip", "debug"}) {
    if (const std::string copy = directories.cached(id, leaf); open_regular_file(copy))
      return formatted("is cached as {}", printable(copy));
  }
  return "is neither at its path nor in the cache";
}

/// Prints each pair of a build id and a path once.
class IdList {
 public:
  explicit IdList(bool verbose) : verbose_(verbose) {}

  void add(const BuildId& id, const std::string& path) {
    const std::string line = formatted("{:<40} {}\n", id.empty() ? "" : id.hex(), printable(path));
    if (!seen_.insert(line).second) return;
    print(line);
    if (verbose_ && !id.empty())
      print_status(formatted("{} {}\n", printable(path), describe_whereabouts(id, path)));
  }

 private:
  bool verbose_;
  std::set<std::string> seen_;
};

void print_all(Session& session, IdList& list) {
  session.skim();
  for (const BuildIdEntry& entry : session.recording().features.build_ids)
    list.add(entry.id, entry.path);
  std::set<std::string> listed;
  for (const BuildIdEntry& entry : session.recording().features.build_ids)
    listed.insert(entry.id.hex());
  // A record of a mapping can carry a build id that the header lacks.
  for (u32 id = 0; id < session.binaries().size(); ++id) {
    const BinaryIdentity& binary = session.binaries()[BinaryId{id}].identity();
    if (!binary.build_id.empty() && !listed.contains(binary.build_id.hex()))
      list.add(binary.build_id, binary.path);
  }
}

void print_those_hit(Session& session, IdList& list) {
  for (const BinaryId id : find_used_binaries(session, false)) {
    const BinaryIdentity& binary = session.binaries()[id].identity();
    if (binary.kind != BinaryKind::unknown) list.add(binary.build_id, binary.path);
  }
}

struct BuildIdListRequest {
  bool with_hits = false;
  bool kernel = false;
  bool kernel_maps = false;
  bool verbose = false;
};

int run_buildid_list(InputOptions& input, const BuildIdListRequest& request) {
  if (request.kernel) {
    print_id(running_kernel_build_id(), "the running kernel");
    return 0;
  }
  if (request.kernel_maps) {
    print_kernel_maps();
    return 0;
  }
  if (const auto binary = ElfFile::open(open_regular_file(input.path()))) {
    print_id(binary->build_id(), formatted("'{}'", printable(input.path())));
    return 0;
  }
  const auto session = input.start(input.open(), false, true);
  IdList list(request.verbose);
  request.with_hits ? print_those_hit(*session, list) : print_all(*session, list);
  return input.conclude(*session);
}

}  // namespace

Command buildid_list_command(const KvmContext& context) {
  const auto input = std::make_shared<InputOptions>(context);
  const auto request = std::make_shared<BuildIdListRequest>();
  return {
      .description = "Lists the build ids in a recording, or shows that of an ELF file.",
      .options = input->input_options() +
                 OptionTable{
                     flag("H,with-hits", "Only binaries in which samples fell", request->with_hits),
                     flag("k,kernel", "Show the running kernel's instead", request->kernel),
                     flag("m,kernel-maps",
                          "Show those of the running kernel and its modules, with addresses",
                          request->kernel_maps),
                     flag("v,verbose", "Say where each build is to be found", request->verbose)},
      .run = [=](const Invocation&) { return run_buildid_list(*input, *request); }};
}

}  // namespace reperf
