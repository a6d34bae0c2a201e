#include "cli/shared/input_options.h"

#include <poll.h>
#include <unistd.h>

#include <csignal>

#include "base/file.h"
#include "base/formatted.h"
#include "base/parallel.h"
#include "base/text.h"
#include "kernel/machine/permissions.h"
#include "output/text/dump_text.h"
#include "output/text/header_text.h"

namespace reperf {
namespace {

constexpr unsigned kMaxJobs = 1024;
/// Beyond this, the serial skim and the merging of tables take what more workers would save.
constexpr unsigned kMaxDefaultJobs = 16;
constexpr u32 kLargestMaxStack = 8192;
constexpr int kPipePatienceMillis = 2000;

/// Splits at commas, but not at those between a template's brackets.
std::vector<std::string_view> split_names(std::string_view list) {
  std::vector<std::string_view> names;
  int depth = 0;
  size_t start = 0;
  for (size_t at = 0; at <= list.size(); ++at) {
    if (at == list.size() || (list[at] == ',' && depth == 0)) {
      names.push_back(list.substr(start, at - start));
      start = at + 1;
    } else if (list[at] == '<' && !list.substr(0, at).ends_with("operator") &&
               !list.substr(0, at).ends_with("operator<")) {
      ++depth;
    } else if (list[at] == '>' && depth > 0) {
      --depth;
    }
  }
  return names;
}

/// Names separated by commas; file://PATH stands for a file with one on each line.
void add_names(NameSet& names, std::string_view list) {
  constexpr std::string_view kFilePrefix = "file://";
  const auto add = [&](std::string_view name) {
    if (!trim(name).empty()) names.insert(printable(trim(name)));
  };
  for (const std::string_view entry : split_names(list)) {
    if (!entry.starts_with(kFilePrefix)) {
      add(entry);
      continue;
    }
    const std::string path(entry.substr(kFilePrefix.size()));
    const auto contents = read_file(path);
    if (!contents)
      throw system_error(formatted("cannot read '{}'", path), errno,
                         "Name a file with one name on each line.");
    for (const std::string_view line : split(without_byte_order_mark(*contents), "\r\n")) add(line);
  }
  if (names.empty()) throw Error("the list of names is empty", "Give names separated by commas.");
}

/// Whether standard output is, or may lead through a pipe to, the terminal that shows progress.
bool shares_terminal() {
  return ::isatty(STDOUT_FILENO) != 0 || S_ISFIFO(file_status(STDOUT_FILENO).st_mode);
}

Option names_option(std::string_view names, std::string_view help, NameSet& target) {
  return valued(names, "NAMES", help,
                [&target](std::string_view list) { add_names(target, list); });
}

}  // namespace

InputOptions::InputOptions(const KvmContext& context) : usual_path_(context.input) {
  symbols_.guests = context.guest_files;
  filter_.host = context.host;
  filter_.guests = context.guests;
}

Option InputOptions::jobs_option() {
  return number_option("jobs", "N", "Worker threads (default: one per CPU, up to 16)", jobs_, 1,
                       kMaxJobs);
}

OptionTable InputOptions::input_options() {
  return {
      text_option("i,input", "FILE",
                  "A file, a directory, or - for standard input (default: perf.data)", path_),
      flag("f,force", "Read it even if it belongs to another user", force_),
  };
}

OptionTable InputOptions::header_options() {
  return {
      flag("header", "First describe the recording", header_),
      flag("header-only", "Only describe the recording", header_only_),
      flag("D,dump-raw-trace", "Show the bytes and the meaning of every record", dump_),
  };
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

OptionTable InputOptions::analysis_options() {
  return symbol_options() + guest_file_options(symbols_.guests) +
         OptionTable{
             names_option("c,comms", "Only threads with these names", filter_.comms),
             names_option("d,dsos", "Only these binaries", filter_.binaries),
             names_option("S,symbols", "Only these functions", filter_.symbols),
             ids_option("pid", "PIDS", "Only these processes", filter_.pids),
             ids_option("tid", "TIDS", "Only these threads", filter_.tids),
             valued("C,cpu", "CPUS", "Only these CPUs, as in 0,2-5",
                    [this](std::string_view list) { filter_.cpus = parse_cpu_list(list); }),
             text_option("time", "RANGES",
                         "Only these times: START,STOP in seconds, 10%/2 or 0%-25%", times_),
             number_option("max-stack", "N", "Use at most N frames of a call chain (default: 127)",
                           chains_.max_stack, 0, kLargestMaxStack),
             jobs_option(),
             valued("s390-guest-rule", "RULE", "Tell s390 guests by level (default), or by hpp",
                    [this](std::string_view name) {
                      if (!is_one_of(name, "level hpp"))
                        throw Error("the value must be level or hpp");
                      s390_guest_rule_ = name == "hpp" ? S390GuestRule::host_parameter
                                                       : S390GuestRule::configuration_level;
                    }),
             {"no-itrace", Takes::nothing, "",
              "Do not mention hardware trace, which is never decoded",
              [this](std::string_view) { skips_hardware_trace_ = true; }},
             {"inline", Takes::nothing, "",
              "Show inlined functions in all call chains (default: in DWARF ones; --no-inline)",
              [this](std::string_view) { chains_.inlines = Inlines::all; },
              [this] { chains_.inlines = Inlines::none; }},
             valued("addr2line", "PROGRAM", "Has no effect: reperf reads lines itself",
                    [](std::string_view) {}),
         };
}

std::string InputOptions::path() const {
  if (path_ || usual_path_ != KvmContext().input) return path_.value_or(usual_path_);
  // perf reads any pipe on standard input, and so hangs when a parent leaves an idle one there.
  // An existing perf.data therefore wins, unless the pipe has something to say.
  struct stat input {};
  if (::fstat(STDIN_FILENO, &input) != 0 || !S_ISFIFO(input.st_mode)) return "perf.data";
  pollfd readable{STDIN_FILENO, POLLIN, 0};
  const bool has_file = ::access("perf.data", F_OK) == 0;
  ::poll(&readable, 1, has_file ? kPipePatienceMillis : -1);
  return (readable.revents & POLLIN) != 0 ? "-" : "perf.data";
}

void InputOptions::allow_rereading() {
  path_ = path();
  if (path_ == "-" && ::isatty(STDIN_FILENO) == 0) spooled_ = spool_standard_input();
}

Recording InputOptions::open() const {
  // A closed pipe then shows as an error from write, which ends the command with status 0.
  std::signal(SIGPIPE, SIG_IGN);
  if (spooled_) return open_recording(duplicate(spooled_.get()), "-");
  return open_recording(path(), force_ ? ForeignOwner::accept : ForeignOwner::refuse);
}

bool InputOptions::show_header(const Recording& recording) const {
  if (header_ || header_only_) print(describe_recording(recording));
  return header_only_;
}

SampleFilter InputOptions::filter(const Recording& recording) {
  SampleFilter filter = filter_;
  const GuestOptions& guests = symbols_.guests;
  if (usual_path_ == KvmContext().input &&
      (guests.kallsyms || guests.modules || guests.vmlinux || guests.mount))
    filter.guests = true;
  hides_guests_ = !filter.guests;
  if (times_) filter.times = parse_time_ranges(*times_, recording.features);
  return filter;
}

std::unique_ptr<Session> InputOptions::start(Recording recording, bool wants_symbols,
                                             bool streams_output) {
  SessionOptions options{.jobs = jobs_ != 0 ? jobs_ : std::min(available_cpus(), kMaxDefaultJobs),
                         .symbols = symbols_,
                         .wants_symbols = wants_symbols,
                         .s390_guest_rule = s390_guest_rule_};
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

int InputOptions::conclude(const Session& session) {
  end_progress();
  for (const std::string& warning : session.warnings()) print_note(warning);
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
  return corruption ? 1 : 0;
}

int InputOptions::dump(Recording recording) {
  const auto session = start(std::move(recording), false, true);
  write_dump(print, *session);
  print(describe_counts(session->counts(), session->recording().events));
  return conclude(*session);
}

std::vector<SortKey> parse_sort_keys(std::string_view list) {
  const std::vector<std::string> names{"comm", "pid",    "dso",     "symbol",
                                       "cpu",  "cgroup", "srcline", "srcfile"};
  std::vector<SortKey> keys;
  if (list.starts_with('+')) keys = HistogramOptions().keys;
  for (const std::string_view word : split(list, "+, ")) {
    // Rows are ordered by overhead first in any case.
    if (word == "overhead") continue;
    const std::string wanted = word == "tid" ? "pid" : lower_case(word);
    const auto name = std::find_if(names.begin(), names.end(),
                                   [&](const std::string& n) { return n.starts_with(wanted); });
    if (name == names.end()) {
      throw Error(formatted("reperf cannot sort by '{}'", printable(word)),
                  formatted("{}The keys are {}.", suggest(word, names), join(names, ", ")));
    }
    const auto key = static_cast<SortKey>(name - names.begin());
    if (std::find(keys.begin(), keys.end(), key) == keys.end()) keys.push_back(key);
  }
  if (keys.empty())
    throw Error("no key is named", formatted("The keys are {}.", join(names, ", ")));
  return keys;
}

}  // namespace reperf
