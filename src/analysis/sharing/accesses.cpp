#include "analysis/sharing/accesses.h"

#include "base/strings/formatted.h"

namespace reperf {
namespace {

constexpr u64 kAccessFields = PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC;

bool describes_accesses(const EventAttr& attr) {
  return (attr.sample_type & kAccessFields) == kAccessFields;
}

MemoryPlace place_in_memory(SampleReader& reader) {
  using Space = MemoryPlace::Space;
  const Address address = reader.head().addr;
  if (raw(address) >> 63 != 0) return {Space::kernel, 0, raw(address)};
  const Region* region = find_region(reader.task().user_regions, address, kEndOfTime);
  if (region != nullptr && region->binary != nullptr && region->is_shared)
    return {Space::shared_mapping, raw(region->binary->id()),
            address - region->start + region->offset};
  return {Space::process, static_cast<u32>(raw(reader.head().pid)), raw(address)};
}

auto identity_of(const Access& access) {
  return std::tuple(access.place.space, access.place.owner, access.place.position, access.task.pid,
                    access.task.tid, access.data.address, access.code.address,
                    access.code.binary->id(), access.cpu, access.physical_address, access.source,
                    access.stack.index);
}

/// One worker's accesses.
class alignas(64) AccessTable {
 public:
  void add(SampleReader& reader, HeldStack stack) {
    const Sample& sample = reader.whole();
    Access access{.place = place_in_memory(reader),
                  .task = {sample.pid, sample.tid},
                  .cpu = sample.cpu,
                  .physical_address = sample.phys_addr,
                  .source = sample.data_src,
                  .code = reader.self(),
                  .data = {.address = sample.addr},
                  .stack = stack};
    const auto [entry, is_new] = numbers_.try_emplace(identity_of(access), accesses_.size());
    if (is_new) {
      access.data = reader.data();
      accesses_.push_back(access);
    }
    Access& sum = accesses_[entry->second];
    ++sum.samples;
    sum.cycles += Latencies(reader.attr(), sample.weight).access;
  }

  void move_into(std::vector<Access>& all) {
    numbers_ = {};
    all.insert(all.end(), accesses_.begin(), accesses_.end());
    accesses_ = std::vector<Access>();
  }

 private:
  absl::flat_hash_map<decltype(identity_of(Access())), size_t> numbers_;
  std::vector<Access> accesses_;
};

}  // namespace

void Access::count_into(AccessCounts& counts) const {
  const bool has_address = data.address != Address{};
  counts.add(DataSource(source), has_address, samples);
  const auto is_unmapped = [](const Frame& frame) {
    return frame.binary->identity().kind == BinaryKind::unknown;
  };
  if (has_address && (is_unmapped(code) || is_unmapped(data))) counts.unmapped += samples;
}

std::vector<Access> read_accesses(Session& session, const ProfileOptions& options,
                                  StackLedger* ledger) {
  const Recording& recording = session.recording();
  if (std::none_of(recording.events.begin(), recording.events.end(),
                   [](const RecordedEvent& event) { return describes_accesses(event.attr); })) {
    throw Error(formatted("'{}' does not say which memory was accessed", printable(recording.name)),
                "Record with 'reperf c2c record'.");
  }
  std::vector<AccessTable> tables(session.jobs());
  {
    SampleReaders readers(session, options.filter, options.chains);
    session.visit_samples([&](std::span<const TimedRecord> records, unsigned worker) {
      SampleReader& reader = readers[worker];
      reader.start_run(options.naming());
      for (const TimedRecord& timed : records) {
        if (!describes_accesses(timed.event->attr) || !reader.seek(timed) || !reader.is_wanted())
          continue;
        tables[worker].add(reader, ledger != nullptr ? ledger->hold(reader, worker) : HeldStack());
      }
    });
  }
  if (ledger != nullptr) ledger->end_visit();
  std::vector<Access> accesses;
  for (AccessTable& table : tables) table.move_into(accesses);
  std::sort(accesses.begin(), accesses.end(),
            [](const Access& a, const Access& b) { return identity_of(a) < identity_of(b); });
  return accesses;
}

}  // namespace reperf
