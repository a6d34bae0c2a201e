#include "reading/session/preloading.h"

#include <absl/container/flat_hash_map.h>

#include "base/threads/parallel.h"
#include "history/resolver.h"

namespace reperf {
namespace {

struct BusyBinary {
  const Binary* binary = nullptr;
  std::vector<u64> offsets;
};

/// Those with at least one sample in a hundred, the busiest first.
std::vector<BusyBinary> find_busy_binaries(const Session& session,
                                           std::span<const TimedRecord> samples) {
  absl::flat_hash_map<const Binary*, std::vector<u64>> offsets;
  Resolver resolver(session.history(), session.binaries(), Naming::none);
  for (const TimedRecord& timed : samples) {
    Sample sample;
    session.decode_head(timed, sample);
    if (is_guest(sample.mode)) continue;
    resolver.enter(sample.pid, sample.tid, timed.moment);
    const Frame frame = resolver.resolve(sample.mode, sample.ip);
    offsets[frame.binary].push_back(frame.offset);
  }
  std::vector<BusyBinary> busy;
  for (auto& [binary, own] : offsets) {
    // A stream may still add to a JIT's names, and does so only for those that are not yet loaded,
    // or used.
    const BinaryKind kind = binary->identity().kind;
    if (kind == BinaryKind::jit || kind == BinaryKind::jitdump) continue;
    if (own.size() * 100 >= samples.size()) busy.push_back({binary, std::move(own)});
  }
  std::ranges::sort(busy, std::greater(), [](const BusyBinary& one) { return one.offsets.size(); });
  return busy;
}

void preload(const BusyBinary& busy, SymbolNeeds needs) {
  const LoadedSymbols& symbols = busy.binary->preload();
  const auto has_name = [&](u64 offset) {
    return symbols.table && symbols.table->find(offset + symbols.bias) != SymbolIndex::none;
  };
  if (needs == SymbolNeeds::functions && !std::ranges::all_of(busy.offsets, has_name))
    function_map_of(*busy.binary);
}

}  // namespace

void preload_busy_binaries(const Session& session, std::span<const TimedRecord> samples,
                           SymbolNeeds needs) {
  const std::vector<BusyBinary> busy = find_busy_binaries(session, samples);
  std::vector<std::function<void()>> tasks;
  bool wants_map = needs >= SymbolNeeds::functions;
  for (const BusyBinary& each : busy) {
    tasks.emplace_back([&] { preload(each, needs); });
    // The busiest may be stripped, and to learn that first would leave the other workers idle.
    if (!wants_map || each.binary->identity().mode != CpuMode::user) continue;
    tasks.emplace_back([&] { function_map_of(*each.binary); });
    wants_map = needs == SymbolNeeds::frames;
  }
  parallel_for(tasks.size(), session.jobs(), [&](size_t task, unsigned) {
    try {
      tasks[task]();
    } catch (const Error&) {
      // Whoever needs this binary will try again, and report it.
    }
  });
}

}  // namespace reperf
