#include "capture/sampling/machine_features.h"

#include <sys/sysinfo.h>

#include <ctime>
#include <set>

#include "base/clock_reading.h"
#include "format/tracepoints/tracing_data.h"
#include "kernel/machine/cpu_id.h"
#include "kernel/machine/memory_topology.h"
#include "kernel/machine/running_kernel.h"
#include "kernel/machine/topology.h"
#include "kernel/opening/ring.h"

namespace reperf {
namespace {

void add_processor(Features& features) {
  const Processor processor = describe_processor();
  features.cpu_description = processor.description;
  features.cpu_id = processor.recorded_id;
  if (!features.cpu_description.empty()) features.add(Feature::cpu_description);
  if (!features.cpu_id.empty()) features.add(Feature::cpu_id);
}

void add_cpu_places(Features& features, const Topology& topology) {
  features.cpu_places = topology.places();
  features.cpus_available = static_cast<u32>(features.cpu_places.size());
  features.add(Feature::cpu_topology);
  features.add(Feature::numa_topology);
}

/// Stitching call stacks needs the size of the hardware's ring of branches.
void add_branch_ring(Features& features, const PmuCatalog& pmus) {
  for (const Pmu& pmu : pmus.all()) {
    const u64 size = pmu.is_core() ? pmu.capability("branches") : 0;
    if (size == 0) continue;
    features.cpu_pmu_caps = {{"branches", std::to_string(size)}};
    return features.add(Feature::cpu_pmu_caps);
  }
}

void add_groups(Features& features, const EventSpecs& events) {
  for (size_t index = 0; index < events.size(); index = group_of(events, index).end) {
    const auto members = static_cast<u32>(group_of(events, index).end - index);
    if (members == 1) continue;
    const std::string& name = events[index].group_name;
    features.groups.push_back({name.empty() ? std::string(kUnnamedGroup) : name,
                               EventIndex{static_cast<u32>(index)}, members});
    features.add(Feature::group_description);
  }
}

void add_clock(Features& features, i32 clock) {
  timespec resolution{};
  if (::clock_getres(clock, &resolution) != 0) return;
  features.clock_resolution_nanos = resolution.tv_sec * kNanosPerSecond + resolution.tv_nsec;
  features.clock_reference = {static_cast<u32>(clock), raw(time_on(CLOCK_REALTIME)),
                              time_on(clock)};
  features.add(Feature::clock_id);
  features.add(Feature::clock_data);
}

void add_memory_nodes(Features& features) {
  const MemoryNodes nodes = read_memory_nodes();
  if (nodes.blocks.empty()) return;
  ByteWriter section;
  encode_memory_nodes(section, nodes);
  features.verbatim[Feature::memory_topology].assign(section.bytes().data(),
                                                     section.bytes().size());
  features.add(Feature::memory_topology);
}

void add_tracing_data(Features& features, const EventSpecs& events, const Tracefs& tracefs) {
  std::set<std::string> tracepoints;
  for (const EventSpec& event : events) {
    if (!event.tracepoint.empty()) tracepoints.insert(event.tracepoint);
  }
  if (tracepoints.empty()) return;
  TracingData data{.page_size = static_cast<u32>(page_size()),
                   .header_page = tracefs.read("events/header_page"),
                   .header_event = tracefs.read("events/header_event"),
                   .printk_formats = tracefs.read("printk_formats")};
  for (const std::string& tracepoint : tracepoints) {
    data.formats[tracepoint.substr(0, tracepoint.find(':'))].push_back(
        tracefs.format_of(tracepoint));
  }
  features.tracing_data = encode_tracing_data(data);
  features.add(Feature::tracing_data);
}

}  // namespace

Features describe_machine(const EventSpecs& events, const EventSources& sources,
                          const Provenance& provenance) {
  const SystemNames names = system_names();
  const Topology topology;
  struct sysinfo memory {};
  ::sysinfo(&memory);
  Features features{.hostname = names.hostname,
                    .os_release = names.release,
                    .version = provenance.version,
                    .arch = names.machine,
                    .cpus_online = static_cast<u32>(topology.online().size()),
                    .total_memory_kib = u64{memory.totalram} * memory.mem_unit / kKiB,
                    .command_line = provenance.command_line};
  for (const Feature feature :
       {Feature::hostname, Feature::os_release, Feature::version, Feature::arch, Feature::cpu_count,
        Feature::total_memory, Feature::command_line, Feature::event_description}) {
    features.add(feature);
  }
  for (const Pmu& pmu : sources.pmus.all()) {
    features.pmu_mappings.emplace_back(pmu.type(), pmu.name());
    features.add(Feature::pmu_mappings);
  }
  add_processor(features);
  add_cpu_places(features, topology);
  add_groups(features, events);
  if (std::ranges::any_of(events, [](const EventSpec& event) {
        return (event.attr.branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX) != 0;
      }))
    add_branch_ring(features, sources.pmus);
  if (!events.empty() && events[0].attr.samples(PERF_SAMPLE_BRANCH_STACK) &&
      (events[0].attr.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK) == 0)
    features.add(Feature::branch_stack);
  if (!events.empty() && events[0].attr.has(AttrFlag::use_clockid))
    add_clock(features, events[0].attr.clockid);
  if (!events.empty() && events[0].attr.samples(PERF_SAMPLE_PHYS_ADDR)) add_memory_nodes(features);
  // Reading the caches takes some twenty files for each core, so only samples of accesses get them.
  if (!events.empty() && events[0].attr.samples(PERF_SAMPLE_DATA_SRC))
    add_cpu_sharing(features, {topology.caches()});
  add_tracing_data(features, events, sources.tracefs);
  return features;
}

}  // namespace reperf
