#include "cli/shared/input/input_options.h"

#include <unistd.h>

#include <csignal>
#include <numeric>
#include <tuple>

#include "analysis/profile/losses.h"
#include "base/files/file.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "base/threads/parallel.h"
#include "cli/shared/console/persona.h"
#include "cli/shared/export/output_guard.h"
#include "cli/shared/input/default_input.h"
#include "cli/syntax/choices.h"
#include "kernel/machine/permissions.h"
#include "output/records/dump_text.h"
#include "output/records/header_text.h"
#include "symbols/finding/symbol_sources.h"

namespace reperf {
namespace {

constexpr unsigned kMaxJobs = 1024;
/// Each worker has some megabytes of caches, and beyond this, starting them costs what they save.
constexpr unsigned kMaxDefaultJobs = 64;
constexpr u32 kLargestMaxStack = 8192;

constexpr auto kS390GuestRules = word_table<S390GuestRule>(
    "rule",
    {{"level", S390GuestRule::configuration_level}, {"hpp", S390GuestRule::host_parameter}});

/// Whether standard output is, or may lead through a pipe to, the terminal that shows progress.
bool shares_terminal() {
  return ::isatty(STDOUT_FILENO) != 0 || S_ISFIFO(file_status(STDOUT_FILENO).st_mode);
}

/// perf's choice among outside tools, none of which reperf needs. The names are still checked.
Option tool_choice_option(std::string_view names, std::string_view help, std::string_view tools) {
  return valued(names, "TOOLS", help, [tools](std::string_view list) {
    for (const std::string_view tool : split(list, ", ")) {
      if (!is_one_of(tool, tools)) throw unknown_word("tool", tool, split(tools, " "));
    }
  });
}

void explain_reading(const Session& session) {
  const RecordCounts& counts = session.counts();
  print_note(formatted(
      "Read {} of '{}', with {}, on {}.",
      counted(std::accumulate(counts.of_type.begin(), counts.of_type.end(), u64{0}), "record"),
      session.recording().name, counted(counts[RecordType::sample], "sample"),
      counted(session.jobs(), "thread")));
  std::set<std::string> sources;
  for (u32 id = 0; id < session.binaries().size(); ++id) {
    const Binary& binary = session.binaries()[BinaryId{id}];
    if (binary.used()) sources.insert(describe_symbol_source(binary));
  }
  sources.erase("");
  for (const std::string& source : sources) print_note(source);
}

}  // namespace

InputOptions::InputOptions(const KvmContext& context) : kvm_(context) {
  symbols_.guests = context.guest_files;
  if (context.under_kvm) default_path_ = context.input;
}

Option InputOptions::jobs_option() {
  return number_option("jobs", "N", "Worker threads (default: one per CPU, up to 64)", jobs_, 1,
                       kMaxJobs);
}

OptionTable InputOptions::input_options() {
  return {
      text_option("i,input", "FILE",
                  kvm_.under_kvm
                      ? "A file, a directory, or - for standard input (default: the file that kvm "
                        "records into)"
                      : "A file, a directory, or - for standard input (default: perf.data)",
                  path_),
      force_option(),
  };
}

Option InputOptions::force_option() {
  return flag("f,force", "Read it even if it belongs to another user", force_);
}

OptionTable InputOptions::dump_option() {
  return {flag("D,dump-raw-trace", "Show the bytes and the meaning of every record", dump_)};
}

OptionTable InputOptions::header_options() {
  return OptionTable{flag("header", "First describe the recording", header_),
                     flag("header-only", "Only describe the recording", header_only_),
                     flag("I,show-info", "Describe it with the machine's CPUs, caches and nodes",
                          full_header_)} +
         dump_option();
}

OptionTable InputOptions::symbol_options() {
  return {
      text_option("symfs", "DIRECTORY", "Look for the recorded machine's files below this",
                  symbols_.directories.root),
      text_option("kallsyms", "FILE", "The recorded machine's /proc/kallsyms", symbols_.kallsyms),
      text_option("k,vmlinux", "FILE", "The recorded kernel's image, with symbols",
                  symbols_.vmlinux),
  };
}

OptionTable InputOptions::stack_symbol_options() {
  return noting_use(without_letters(symbol_options(), "k"), names_stack_symbols_);
}

Option InputOptions::verbose_option() {
  return {"v,verbose",
          Takes::nothing,
          "",
          "Say what was read, and where each binary's symbols came from",
          [this](std::string_view) { ++verbosity_; },
          [this] { verbosity_ = 0; }};
}

OptionTable InputOptions::spelling_options() {
  return {
      flag("demangle", "Show C++ and Rust names as in the source (default; --no-demangle)",
           symbols_.demangles),
      flag("demangle-kernel", "The same for the kernel's (default; --no-demangle-kernel)",
           symbols_.demangles_kernel),
      flag("full-source-path", "Show source files with their directories",
           symbols_.full_source_paths),
  };
}

OptionTable InputOptions::finding_options() {
  return {
      flag("ignore-vmlinux", "Use no image of the kernel, found or named",
           symbols_.looks_for_vmlinux, false),
      without_effect("m,modules", "Load the symbols of kernel modules, which reperf always does"),
      tool_choice_option("addr2line-style", "Has no effect: reperf reads lines itself",
                         "libdw llvm libbfd addr2line"),
      tool_choice_option("unwind-style", "Has no effect: reperf unwinds stacks itself",
                         "libdw libunwind"),
  };
}

Option InputOptions::ignore_callees_option() {
  return valued("ignore-callees", "REGEX",
                "Count what the functions that match have called as their own",
                [this](std::string_view text) { chains_.ignores_callees_of.emplace(text); });
}

OptionTable InputOptions::analysis_options() {
  return OptionTable{verbose_option()} + symbol_options() + finding_options() + spelling_options() +
         guest_options() + filters_.options() +
         OptionTable{
             number_option(
                 "max-stack", "N",
                 "Use at most N frames of a call chain (default: 127; all that -g unwound)",
                 chains_.max_stack, 0, kLargestMaxStack),
             jobs_option(),
             choice_option("s390-guest-rule", "RULE", "Tell s390 guests by {}", kS390GuestRules,
                           s390_guest_rule_),
             {"no-itrace", Takes::nothing, "",
              "Do not mention hardware trace, which is never decoded",
              [this](std::string_view) { skips_hardware_trace_ = true; }},
             {"inline", Takes::nothing, "",
              "Show inlined functions in all call chains (default: in DWARF ones; --no-inline)",
              [this](std::string_view) { chains_.inlines = Inlines::all; },
              [this] { chains_.inlines = Inlines::none; }},
             flag("stitch-lbr", "Lengthen LBR call stacks by those of the samples before",
                  stitches_calls_),
             flag("raw-chains",
                  "Show call chains as recorded, even where their frame pointers are false",
                  chains_.raw_chains),
             flag("raw-addresses", "Do not group stripped code by function, or guests' user code",
                  chains_.raw_addresses),
             valued("addr2line", "PROGRAM", "Has no effect: reperf reads lines itself",
                    [](std::string_view) {}),
         };
}

std::string InputOptions::path() const {
  if (path_) return *path_;
  if (!default_path_) default_path_ = default_input_path();
  return *default_path_;
}

void InputOptions::allow_rereading() {
  path_ = path();
  if (path_ == "-" && ::isatty(STDIN_FILENO) == 0) spooled_ = spool_standard_input();
}

Recording InputOptions::open() const {
  // A closed pipe then shows as an error from write, which ends the command with status 0.
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  if (struct stat output{}; ::fstat(STDOUT_FILENO, &output) == 0 && S_ISREG(output.st_mode))
    guard_output("-", {path()});
  if (spooled_) return open_recording(duplicate(spooled_.get()), "-");
  return open_recording(path(), force_ ? ForeignOwner::accept : ForeignOwner::refuse);
}

bool InputOptions::show_header(const Recording& recording) const {
  if (shows_header() || header_only_) print(describe_recording(recording, full_header_));
  return header_only_;
}

SampleFilter InputOptions::filter(const Recording& recording) {
  SampleFilter filter = filters_.filter(recording);
  const GuestOptions& files = symbols_.guests;
  // Outside `kvm` there is no --guest, so naming a guest's files asks for its samples.
  const bool names_guest_files = !files.files().empty() || files.mount;
  filter.host = kvm_.host;
  filter.guests = kvm_.under_kvm ? kvm_.guests : names_guest_files || !filter.vms.empty();
  hides_guests_ = !filter.guests;
  return filter;
}

std::unique_ptr<Session> InputOptions::start(Recording recording, bool wants_symbols,
                                             bool streams_output) {
  SessionOptions options{.jobs = jobs_ != 0 ? jobs_ : std::min(available_cpus(), kMaxDefaultJobs),
                         .symbols = symbols_,
                         .wants_symbols = wants_symbols,
                         .maps_files = true,
                         .s390_guest_rule = s390_guest_rule_,
                         .switches = switches(),
                         .stitches_calls = stitches_calls_};
  // The directory that `record --kcore` makes.
  if (std::string kept = recording.name + "/kcore_dir/kallsyms";
      !symbols_.kallsyms && open_regular_file(kept))
    options.symbols.kallsyms = std::move(kept);
  if (!symbols_.looks_for_vmlinux) options.symbols.vmlinux.reset();
  if (!streams_output || !shares_terminal()) {
    options.progress = [this](std::string_view activity, double share) {
      progress_.update(activity, share);
    };
  }
  options.symbols.trusts_any_owner = force_;
  if (Debuginfod::is_configured()) {
    options.symbols.debuginfod = std::make_shared<Debuginfod>(
        [this](std::string_view activity, double share) { progress_.update(activity, share); });
  }
  // Binaries stay open for their unwind rules and lines.
  raise_descriptor_limit(0);
  return std::make_unique<Session>(std::move(recording), std::move(options));
}

std::vector<std::string> warnings_of(const Session& session) {
  std::vector<std::string> warnings = session.warnings();
  if (std::string losses = Losses::in(session.counts()).describe(); !losses.empty())
    warnings.insert(warnings.begin(), std::move(losses));
  return warnings;
}

void InputOptions::print_advice_as_comments(const Session& session) {
  advice_shown_ = true;
  for (const std::string& remark : session.advice()) {
    for (const std::string_view line : split(remark, "\n"))
      print(formatted("# {}\n", printable(line)));
  }
}

int InputOptions::conclude(const Session& session) {
  end_progress();
  if (verbosity_ > 0) explain_reading(session);
  const std::vector<std::string> shown =
      advice_shown_ ? session.advice() : std::vector<std::string>();
  for (const std::string& warning : losses_shown_ ? session.warnings() : warnings_of(session)) {
    if (std::ranges::find(shown, warning) == shown.end()) print_note(warning);
  }
  if (const u64 bytes = session.counts().hardware_trace_bytes;
      bytes > 0 && !skips_hardware_trace_) {
    print_note(formatted("Stepped over {} of hardware trace, which reperf does not decode.",
                         counted(bytes, "byte")));
  }
  if (const u64 guests = session.counts().guest_samples; guests > 0 && hides_guests_) {
    print_note(
        formatted("Left out {} taken in guests. 'reperf kvm --host --guest -i FILE report' shows "
                  "them, as does any option such as --guestkallsyms.",
                  counted(guests, "sample")));
  }
  const auto corruption = session.corruption();
  if (corruption) print_error(*corruption);
  return corruption || (session.recording().damage.is_cut() && persona().fails_on_cut_recording)
             ? 1
             : 0;
}

int InputOptions::dump(Recording recording) {
  const auto session = start(std::move(recording), false, true);
  write_dump(print, *session);
  print(describe_counts(session->counts(), session->recording().events));
  return conclude(*session);
}

}  // namespace reperf
