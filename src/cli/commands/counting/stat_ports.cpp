#include "cli/commands/counting/stat_ports.h"

#include "base/files/file.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "base/strings/word_table.h"
#include "kernel/events/event_parser.h"
#include "kernel/machine/topology.h"

namespace reperf {
namespace {

struct PortFlow {
  std::string_view heading;
  std::string_view terms;
};

/// Intel's UNC_IIO_DATA_REQ_OF_CPU and UNC_IIO_DATA_REQ_BY_CPU, with MEM_READ and MEM_WRITE.
constexpr auto kPortFlows = std::to_array<PortFlow>({
    {"Inbound Read(MB)", "event=0x83,umask=0x04"},
    {"Inbound Write(MB)", "event=0x83,umask=0x01"},
    {"Outbound Read(MB)", "event=0xc0,umask=0x04"},
    {"Outbound Write(MB)", "event=0xc0,umask=0x01"},
});
constexpr double kBytesPerPortCount = 4;

/// As the kernel writes it, if the text is DOMAIN:BUS; else empty.
std::string root_port_name(std::string_view text) {
  const auto domain = parse_integer<u32>(take_until(text, ':'), 16);
  const auto bus = parse_integer<u8>(text, 16);
  return domain && bus ? formatted("{:04x}:{:02x}", *domain, *bus) : "";
}

/// A box has four parts on Skylake, and eight from Ice Lake on, where the field is wider.
u64 mask_of_all_parts(const Pmu& box) {
  EventAttr trial;
  try {
    box.set_field("ch_mask", 0x100, trial);
    return 0xff;
  } catch (const Error&) {
    return 0x0f;
  }
}

}  // namespace

RootPorts::RootPorts(std::string_view choice, const PmuCatalog& pmus) {
  for (const Pmu* box : pmus.matching("uncore_iio")) {
    const CpuList cpus = box->representative_cpus().value_or(CpuList());
    for (size_t die = 0; die < cpus.size(); ++die) {
      const std::string name = root_port_name(read_line(
          formatted("{}/bus/event_source/devices/{}/die{}", sysfs_root(), box->name(), die)));
      if (!name.empty()) ports_.push_back({name, box, die, cpus[die]});
    }
  }
  if (ports_.empty()) {
    throw Error("this machine has no counters for its PCIe root ports",
                "Intel's Xeons have them from Skylake on, but virtual machines hide them.");
  }
  if (choice.empty()) return;
  std::vector<std::string_view> known;
  for (const Port& port : ports_) known.emplace_back(port.name);
  std::vector<std::string> wanted;
  for (const std::string_view word : split(choice, ",")) {
    if (std::ranges::count(known, wanted.emplace_back(root_port_name(word))) == 0)
      throw unknown_word("root port", word, known);
  }
  std::erase_if(ports_,
                [&](const Port& port) { return std::ranges::count(wanted, port.name) == 0; });
}

std::string RootPorts::listing() const {
  std::string text;
  for (const Port& port : ports_)
    text += formatted("S{}-{}<{}>\n", port.die, port.box->name(), port.name);
  return text;
}

EventSpecs RootPorts::events(const EventSources& sources) const {
  EventSpecs events;
  for (const Port& port : ports_) {
    for (const PortFlow& flow : kPortFlows) {
      const std::string text = formatted("{}/{},ch_mask={:#x},fc_mask=7/", port.box->name(),
                                         flow.terms, mask_of_all_parts(*port.box));
      events.push_back(parse_events(text, sources).at(0));
      events.back().cpus = CpuList{port.cpu};
    }
  }
  return events;
}

void RootPorts::fill_in(StatTable& table) const {
  table.aggregation = Aggregation::port;
  for (StatRow& row : table.rows) {
    const size_t flow = row.event % kPortFlows.size();
    row.place = ports_.at(row.event / kPortFlows.size()).name;
    row.metrics.clear();
    if (row.state != CountState::counted) continue;
    RowMetric& figure = row.metrics.emplace_back();
    figure.value = row.value * kBytesPerPortCount / kMiB;
    figure.unit = kPortFlows[flow].heading;
    figure.decimals = 0;
    figure.number = flow;
    figure.seen = static_cast<double>(row.running_nanos) / static_cast<double>(row.enabled_nanos);
  }
}

}  // namespace reperf
