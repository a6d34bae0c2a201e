#include "analysis/profile/used_binaries.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "cli/commands/commands.h"
#include "cli/commands/files/known_build_ids.h"
#include "cli/shared/console/console.h"
#include "cli/shared/export/output_guard.h"
#include "cli/shared/input/input_options.h"
#include "kernel/machine/running_kernel.h"
#include "reading/editing/address_hiding.h"
#include "reading/editing/sleep_weights.h"
#include "reading/samples/unwound_copy.h"
#include "reading/session/packing.h"
#include "symbols/tables/kernel/vmlinux.h"

namespace reperf {
namespace {

struct InjectRequest {
  std::string output = "-";
  bool build_ids = false;
  bool all_build_ids = false;
  bool used_mappings = false;
  bool all_mappings = false;
  KnownBuildIds known;
  std::optional<std::string> guest_mount;
  bool jit = false;
  bool unwinds = false;
  bool weighs_sleeps = false;
  bool hides_addresses = false;

  [[nodiscard]] bool rewrites_mappings() const { return used_mappings || all_mappings; }
};

std::set<BinaryId> every_binary(const Session& session) {
  std::set<BinaryId> binaries;
  for (u32 id = 0; id < session.binaries().size(); ++id) binaries.insert(BinaryId{id});
  return binaries;
}

void add_kernel_build_id(Features& features, const Session& session) {
  const BinaryIdentity& kernel = session.binaries().kernel().identity();
  const SymbolLoader& loader = session.binaries().loader();
  if (!kernel.build_id.empty() || kernel.length == 0) return;
  BuildId id;
  if (const auto& vmlinux = loader.options().vmlinux) {
    id = open_vmlinux(*vmlinux).build_id();
  } else if (loader.origin().is_running_kernel()) {
    id = running_kernel_build_id();
  }
  features.add_build_id({CpuMode::kernel, Pid::none, id, kernel.path});
}

/// The session's features, with the ids of those binaries and those that the request gives.
Features with_build_ids(const Session& session, const std::set<BinaryId>& binaries,
                        const InjectRequest& request) {
  Features features = session.recording().features;
  add_missing_build_ids(features, session, binaries);
  if (!binaries.empty()) add_kernel_build_id(features, session);
  KnownBuildIds known = request.known;
  for (const BinaryId id : every_binary(session)) {
    const BinaryIdentity& binary = session.binaries()[id].identity();
    const auto given = known.extract(binary.path);
    if (!given) continue;
    std::erase_if(features.build_ids,
                  [&](const BuildIdEntry& entry) { return entry.path == binary.path; });
    features.add_build_id({binary.mode, Pid::none, given.mapped(), binary.path});
  }
  if (!request.guest_mount) return features;
  for (const GuestFiles& guest : find_mounted_guests(*request.guest_mount)) {
    const BuildIdEntry entry{CpuMode::guest_kernel, guest.pid, guest.build_id,
                             guest_kernel_name(guest.pid)};
    if (std::ranges::find(features.build_ids, entry.path, &BuildIdEntry::path) ==
        features.build_ids.end())
      features.add_build_id(entry);
  }
  return features;
}

void mention_new_build_ids(const Features& before, const Features& after) {
  for (const BuildIdEntry& entry : after.build_ids) {
    if (std::ranges::find(before.build_ids, entry) == before.build_ids.end())
      print_status(formatted("Added {} {}\n", entry.id.hex(), printable(entry.path)));
  }
}

std::vector<Attachment> files_to_add(const Session& session, const InjectRequest& request) {
  const SymbolOptions& symbols = session.binaries().loader().options();
  std::vector<Attachment> files;
  if ((symbols.kallsyms || symbols.vmlinux) && !request.hides_addresses) {
    std::set<BinaryId> kernel = every_binary(session);
    std::erase_if(kernel, [&](BinaryId id) {
      const BinaryIdentity& binary = session.binaries()[id].identity();
      return binary.mode != CpuMode::kernel || binary.length == 0;
    });
    kernel.insert(session.binaries().kernel().id());
    files = collect_symbol_files(session, kernel);
    std::erase_if(files, [](const Attachment& file) { return file.name != kKallsymsAttachment; });
  }
  if (!request.jit) return files;
  for (Attachment& file : collect_jit_files(session)) files.push_back(std::move(file));
  return files;
}

RecordEdits plan_edits(InputOptions& input, const InjectRequest& request) {
  const auto reread = [&] { return input.start(input.open(), false, true); };
  RecordEdits edits;
  if (request.used_mappings && !request.all_mappings)
    edits.push_back(drop_unused_mappings(*reread()));
  if (request.rewrites_mappings()) edits.push_back(put_build_ids_in_mappings());
  if (!request.known.empty()) edits.push_back(replace_build_ids(request.known));
  if (request.weighs_sleeps) edits.push_back(weigh_switches_by_sleep(*reread()));
  // Last, since the others look up addresses.
  if (request.hides_addresses) edits.push_back(hide_addresses(*reread()));
  return edits;
}

EventList edited_events(const EventList& events, const RecordEdits& edits) {
  EventList edited;
  for (RecordedEvent event : events) {
    for (const auto& edit : edits) edit->edit_event(event);
    edited.add({event.attr, event.name, event.ids});
  }
  return edited;
}

void mention_what_is_left_out(const Session& session, const InjectRequest& request) {
  const Recording& recording = session.recording();
  if (request.unwinds && !recording.events.samples(PERF_SAMPLE_STACK_USER))
    print_note("There were no stack copies to convert; --call-graph dwarf records them.");
  if (!request.hides_addresses) return;
  if (recording.events.samples(PERF_SAMPLE_PHYS_ADDR))
    print_note("Left out the samples with physical addresses. Record without --phys-data.");
  if (recording.attachments || !collect_jit_files(session).empty())
    print_note(
        "Left out the files inside the recording and the names of JIT code, which hold "
        "addresses.");
}

int run_inject(InputOptions& input, const InjectRequest& request) {
  if (!input.names_input()) input.set_path("-");
  if (request.jit && request.output == "-")
    throw Error("JIT symbols cannot go into a pipe", "Name a file with -o.");
  if (request.jit && request.hides_addresses)
    throw Error("JIT symbols hold the addresses that --aslr hides", "Leave out one of the two.");
  guard_output(request.output, {input.path()}, EarlierOutput::kept_as_old);
  input.allow_rereading();
  const auto session = input.start(input.open(), false, true);
  std::set<BinaryId> listed = find_used_binaries(*session, false);
  if (request.all_build_ids) listed = every_binary(*session);
  if (!request.build_ids && !request.all_build_ids) listed.clear();
  const Recording& original = session->recording();
  Features features = with_build_ids(*session, listed, request);
  if (input.verbosity() > 0) mention_new_build_ids(original.features, features);

  const RecordEdits edits = plan_edits(input, request);
  const bool unwinds = (request.unwinds || request.hides_addresses) &&
                       original.events.samples(PERF_SAMPLE_STACK_USER);
  // Hardware trace lies between the records, at offsets that an index holds, so nothing may move.
  const bool has_trace = session->counts()[RecordType::auxtrace] > 0;
  if (has_trace && (unwinds || !edits.empty()))
    throw Error("the records of a recording with hardware trace cannot be rewritten",
                "Use only -b, --buildid-all or --jit.");
  const EventList events = unwinds ? edited_events(without_stack_copies(original.events), edits)
                                   : edited_events(original.events, edits);
  CopyChanges changes;
  if (unwinds || !edits.empty() || (features.has(Feature::compressed) && !has_trace)) {
    changes.events = &events;
    changes.write_records = [&](RecordingWriter& writer) {
      Recording source = input.open();
      if (request.rewrites_mappings())
        source.features.build_ids =
            with_build_ids(*session, every_binary(*session), request).build_ids;
      write_unwound_records(*input.start(std::move(source), false, true), events, writer, edits);
    };
  }
  Recording recording = input.open();
  if (request.hides_addresses) {
    recording.attachments.reset();
    changes.dropped_features.push_back(Feature::bpf_prog_info);
  }
  const std::vector<Feature> left_out = copy_recording(
      recording, std::move(features), files_to_add(*session, request), request.output, changes);
  if (!left_out.empty()) {
    print_note(
        formatted("Left out {} that a pipe has no place for. Name a file with -o to keep all.",
                  counted(left_out.size(), "header section")));
  }
  mention_what_is_left_out(*session, request);
  return input.conclude(*session);
}

OptionTable inject_options(InjectRequest& request) {
  return {
      text_option("o,output", "FILE", "Where to write (default: standard output)", request.output),
      flag("b,build-ids", "Add the build ids of binaries with samples", request.build_ids),
      flag("buildid-all", "Add those of all binaries", request.all_build_ids),
      flag("B,mmap2-buildids", "Put build ids in the mappings, and drop those without samples",
           request.used_mappings),
      flag("mmap2-buildid-all", "Put build ids in the mappings, and keep all",
           request.all_mappings),
      valued("known-build-ids", "PAIRS", "Give paths these ids: 'ID PATH,ID PATH' or file://LIST",
             [&](std::string_view list) { parse_known_build_ids(list, request.known); }),
      text_option("guestmount", "DIRECTORY", "Add the build ids of the guests' kernels below this",
                  request.guest_mount),
      flag("j,jit", "Add the jitdump files and JIT maps", request.jit),
      flag("convert-callchain", "Replace stack copies by the call chains that they give",
           request.unwinds),
      flag("s,sched-stat", "Weigh each sched_switch by the wait that sched_stat_* report",
           request.weighs_sleeps),
      flag("aslr", "Move all addresses, so that they do not tell where code was loaded",
           request.hides_addresses)};
}

}  // namespace

Command inject_command() {
  const auto input = std::make_shared<InputOptions>();
  const auto request = std::make_shared<InjectRequest>();
  OptionTable reading = input->input_options();
  option_named(reading, "input").help = "What to read (default: standard input)";
  return {.description =
              "Copies a recording uncompressed, and adds what its readers would otherwise have to "
              "find.\nWith --kallsyms or --vmlinux, a file also gets the kernel's names.",
          .options = reading + inject_options(*request) + input->symbol_options() +
                     without(input->finding_options(), "modules addr2line-style") +
                     OptionTable{input->verbose_option()},
          .refused = "guest-data itrace strip vm-time-correlation",
          .run = [=](const Invocation&) { return run_inject(*input, *request); }};
}

}  // namespace reperf
