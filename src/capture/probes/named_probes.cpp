#include "capture/probes/named_probes.h"

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "capture/probes/return_hazards.h"
#include "capture/probes/usdt.h"

namespace reperf {
namespace {

/// A loop may begin at a function's first instruction, where a probe would count its turns. Such a
/// function's calls are counted at its return instructions. Empty for any other function, and for
/// one that may also end in a tail call.
std::vector<ElfAddress> returns_of_looping_function(const ProbedBinary& binary, ElfAddress point) {
  const auto code = binary.code_around(point);
  if (!code) return {};
  const CodeWalk walk(binary, code->start);
  if (walk.first_taking_probe(code->start) != point ||
      !(walk.is_jump_target(point) || walk.is_jump_target(code->start)) || !walk.is_complete() ||
      walk.ranges().size() > 1)
    return {};
  std::vector<ElfAddress> returns;
  for (const auto& [address, instruction] : walk.instructions()) {
    if (jumps_indirectly(instruction) ||
        (jumps_directly(instruction) && !code->holds(target_of(address, instruction))))
      return {};
    if (instruction.flow == Instruction::Flow::ret && walk.takes_probe(address))
      returns.push_back(address);
  }
  return returns;
}

void add_function_sites(const ProbedBinary& binary, const NamedFunction& function, bool on_return,
                        std::vector<ProbeSite>& sites) {
  // The sites of one event are all return probes, or none is.
  const bool may_move = !on_return || function.starts.size() == 1;
  for (const ElfAddress point : function.starts) {
    const std::vector<ElfAddress> returns =
        may_move ? returns_of_looping_function(binary, point) : std::vector<ElfAddress>();
    for (const ElfAddress address : returns)
      sites.push_back({false, probe_place(binary, address),
                       !on_return        ? ""
                       : binary.is_x86() ? "retval=%ax"
                                         : "retval=%x0"});
    if (returns.empty())
      sites.push_back({on_return, probe_place(binary, point), on_return ? "retval=$retval" : ""});
  }
}

class NamedProbes final : public ProbeSource {
 public:
  std::vector<ProbeEvent> define(const ProbeName& name, const Tracefs& tracefs) override {
    ProbedBinaries binaries;
    const auto sites = find_sites(binaries, name);
    if (!run_) run_.emplace(tracefs);
    std::vector<ProbeEvent> events;
    events.reserve(sites.size());
    const bool is_pattern = name.point.find_first_of("*?[") != std::string_view::npos;
    for (const auto& [point, own_sites] : sites)
      events.push_back({is_pattern || sites.size() > 1 ? point : std::string(name.point),
                        run_->add(point, own_sites)});
    return events;
  }

 private:
  static std::map<std::string, std::vector<ProbeSite>> find_sites(ProbedBinaries& binaries,
                                                                  const ProbeName& name) {
    const ProbedBinary& binary = binaries.find(name.binary);
    if (name.kind == ProbeKind::usdt) return find_usdt_probes(binary, name.point);
    const bool on_return = name.kind == ProbeKind::on_return;
    std::map<std::string, std::vector<ProbeSite>> sites;
    for (const NamedFunction& function : find_probe_points(binary, name.point)) {
      if (on_return) require_safe_return_probe(binaries, binary, function);
      add_function_sites(binary, function, on_return, sites[function.name]);
    }
    return sites;
  }

  std::optional<RunProbes> run_;
};

}  // namespace

EventSources sources_with_probes() { return {.probes = std::make_shared<NamedProbes>()}; }

std::vector<std::string> list_probe_events(ProbeKind kind, std::string_view text) {
  const std::string_view prefix = take_until(text, ':');
  const std::string_view name = take_until(text, ':');
  ProbedBinaries binaries;
  const ProbedBinary& binary = binaries.find(name);
  std::set<std::string> points;
  if (kind == ProbeKind::usdt) {
    for (const UsdtNote& note : read_usdt_notes(binary.file())) points.insert(printable(note.name));
  } else {
    for (std::string& function : list_functions(binary, true)) points.insert(std::move(function));
  }
  std::vector<std::string> events;
  for (const std::string& point : points) {
    if (text.empty() || matches_glob(text, point))
      events.push_back(formatted("{}:{}:{}", prefix, printable(name), point));
  }
  return events;
}

}  // namespace reperf
