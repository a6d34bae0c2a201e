#include "cli/shared/input/filter_options.h"

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "cli/shared/input/list_file.h"
#include "cli/shared/vm_options.h"

namespace reperf {
namespace {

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

void add_names_in_file(NameSet& names, const ListFile& file) {
  if (file.lines.empty())
    throw Error(formatted("'{}' holds no name", printable(file.path)),
                "Write one name on each line.");
  for (const std::string& name : file.lines) {
    // In another encoding it would match nothing.
    if (printable(name) != name) {
      throw Error(
          formatted("'{}' in '{}' is not plain UTF-8 text", printable(name), printable(file.path)),
          "Save the file as UTF-8, with one name on each line, spelt as reports show it.");
    }
    names.emplace(name);
  }
}

/// Names separated by commas; file://PATH stands for a file with one on each line.
void add_names(NameSet& names, std::string_view list) {
  for (const std::string_view entry : split_names(list)) {
    const std::string_view name = trim(entry);
    if (const auto file = read_list_file(name, "Name a UTF-8 file with one name on each line.")) {
      add_names_in_file(names, *file);
    } else if (!name.empty()) {
      names.insert(printable(name));
    }
  }
  if (names.empty()) throw Error("the list of names is empty", "Give names separated by commas.");
}

CpuList cpus_of_socket(i32 socket, const Recording& recording) {
  const std::vector<CpuPlace>& places = recording.features.cpu_places;
  CpuList cpus;
  for (i32 cpu = 0; cpu < std::ssize(places); ++cpu) {
    if (places[cpu].socket == socket) cpus.push_back(Cpu{cpu});
  }
  if (!cpus.empty()) return cpus;
  throw Error(formatted("'{}' knows of no CPU in socket {}", recording.name, socket),
              "'reperf report --header-only -I' lists the sockets. Or choose CPUs with --cpu.");
}

}  // namespace

Option names_option(std::string_view names, std::string_view help, NameSet& target) {
  return valued(names, "NAMES", help,
                [&target](std::string_view list) { add_names(target, list); });
}

OptionTable FilterOptions::options() {
  return OptionTable{
             names_option("c,comms", "Only threads with these names", filter_.comms),
             names_option("d,dsos", "Only these binaries", filter_.binaries),
             names_option("S,symbols", "Only these functions", filter_.symbols),
             pids_or_vms_option("pid", "Only these processes, or the VMs of these names",
                                filter_.vms),
             vm_option("Only these VMs, by name or pid", filter_.vms),
             ids_option("tid", "TIDS", "Only these threads", filter_.tids),
             cpus_option("C,cpu", "Only these CPUs, as in 0,2-5", filter_.cpus),
             text_option("time", "RANGES",
                         "Only these times: START,STOP in seconds, 10%/2 or 0%-25%", times_),
             number_option("socket-filter", "N", "Only the CPUs of this processor socket",
                           filter_.socket, 0, kMaxCpus),
         } +
         switch_options();
}

OptionTable FilterOptions::switch_options() {
  return {
      text_option("switch-on", "EVENT", "Only what follows a sample of this event", switches_.on),
      text_option("switch-off", "EVENT",
                  "Leave out what follows a sample of this one, up to the next --switch-on",
                  switches_.off),
      flag("show-on-off-events", "Also show the samples that switch", switches_.shows_flips),
  };
}

const SwitchOptions& FilterOptions::switches() const {
  if (switches_.shows_flips && !switches_.any())
    throw Error("--show-on-off-events shows the samples that switch, and no event does",
                "Name one with --switch-on or --switch-off.");
  return switches_;
}

Option FilterOptions::critical_path_option() {
  return flag("critical-path", "Of a --wall recording, only the time that its end had to wait for",
              filter_.critical_path);
}

SampleFilter FilterOptions::filter(const Recording& recording) const {
  SampleFilter filter = filter_;
  if (!filter.vms.has_names()) filter.pids = std::exchange(filter.vms, {}).plain_pids();
  if (times_) filter.times = parse_time_ranges(*times_, recording.features);
  if (filter.socket) filter.socket_cpus = cpus_of_socket(*filter.socket, recording);
  return filter;
}

}  // namespace reperf
