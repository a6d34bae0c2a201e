#include "capture/probes/named_probes.h"

#include "base/formatted.h"
#include "base/text.h"
#include "capture/probes/return_hazards.h"
#include "capture/probes/usdt.h"

namespace reperf {
namespace {

class NamedProbes final : public ProbeSource {
 public:
  std::vector<ProbeEvent> define(const ProbeName& name, const Tracefs& tracefs) override {
    ProbedBinaries binaries;
    const auto sites = find_sites(binaries, name);
    if (!run_) run_.emplace(tracefs);
    std::vector<ProbeEvent> events;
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
      for (const ElfAddress point : function.starts)
        sites[function.name].push_back(
            {on_return, probe_place(binary, point), on_return ? "retval=$retval" : ""});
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
