#include <set>

#include "analysis/profile/used_binaries.h"
#include "base/formatted.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/shared/input_options.h"
#include "kernel/machine/running_kernel.h"
#include "reading/session/packing.h"
#include "symbols/tables/elf_file.h"

namespace reperf {
namespace {

void print_id(const BuildId& id, std::string_view owner) {
  if (id.empty()) throw Error(formatted("{} has no build id", owner), "Link it with --build-id.");
  print(id.hex() + '\n');
}

/// Prints each pair of a build id and a path once.
class IdList {
 public:
  void add(const BuildId& id, const std::string& path) {
    const std::string line = formatted("{:<40} {}\n", id.empty() ? "" : id.hex(), printable(path));
    if (seen_.insert(line).second) print(line);
  }

 private:
  std::set<std::string> seen_;
};

void print_all(Session& session) {
  session.skim();
  IdList list;
  for (const BuildIdEntry& entry : session.recording().features.build_ids)
    list.add(entry.id, entry.path);
  std::set<std::string> listed;
  for (const BuildIdEntry& entry : session.recording().features.build_ids)
    listed.insert(entry.id.hex());
  // Mappings can carry their own.
  for (u32 id = 0; id < session.binaries().size(); ++id) {
    const BinaryIdentity& binary = session.binaries()[BinaryId{id}].identity();
    if (!binary.build_id.empty() && !listed.contains(binary.build_id.hex()))
      list.add(binary.build_id, binary.path);
  }
}

void print_those_hit(Session& session) {
  IdList list;
  for (const BinaryId id : find_used_binaries(session, false)) {
    const BinaryIdentity& binary = session.binaries()[id].identity();
    if (binary.kind != BinaryKind::unknown) list.add(binary.build_id, binary.path);
  }
}

struct BuildIdListRequest {
  bool with_hits = false;
  bool kernel = false;
};

int run_buildid_list(InputOptions& input, const BuildIdListRequest& request) {
  if (request.kernel) {
    print_id(running_kernel_build_id(), "the running kernel");
    return 0;
  }
  if (const auto binary = ElfFile::open(open_regular_file(input.path()))) {
    print_id(binary->build_id(), formatted("'{}'", printable(input.path())));
    return 0;
  }
  const auto session = input.start(input.open(), false, true);
  request.with_hits ? print_those_hit(*session) : print_all(*session);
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
                     flag("k,kernel", "Show the running kernel's instead", request->kernel)},
      .refused = "m,kernel-maps v,verbose",
      .run = [=](const Invocation&) { return run_buildid_list(*input, *request); }};
}

}  // namespace reperf
