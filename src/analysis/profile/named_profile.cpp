#include "analysis/profile/named_profile.h"

#include <absl/container/flat_hash_map.h>
#include <algorithm>
#include <numeric>
#include "base/formatted.h"
#include "base/parallel.h"
#include "base/text.h"

namespace reperf {
namespace {

constexpr u32 kUnused = ~u32{0};

/// Sorts items, merges the equal ones, and returns where each went.
template <class Item, class Key>
std::vector<u32> sort_and_merge(std::vector<Item>& items, Key key) {
  std::vector<u32> order(items.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](u32 a, u32 b) { return key(items[a]) < key(items[b]); });
  std::vector<u32> places(items.size());
  std::vector<Item> merged;
  for (const u32 index : order) {
    if (merged.empty() || key(merged.back()) != key(items[index]))
      merged.push_back(std::move(items[index]));
    places[index] = static_cast<u32>(merged.size() - 1);
  }
  items = std::move(merged);
  return places;
}

void normalise(NamedProfile& profile) {
  const auto itself = [](const auto& item) -> const auto& { return item; };
  const std::vector<u32> modules = sort_and_merge(profile.modules, itself);
  const std::vector<u32> threads = sort_and_merge(profile.threads, itself);
  for (NamedProfile::Function& function : profile.functions)
    function.module = modules[function.module];
  const std::vector<u32> functions =
      sort_and_merge(profile.functions, [](const NamedProfile::Function& function) {
        return std::tie(function.module, function.name, function.kind, function.file,
                        function.line);
      });
  for (u32& frame : profile.frames) frame = functions[frame];
  for (NamedProfile::Instruction& instruction : profile.instructions)
    instruction.function = functions[instruction.function];
  for (NamedProfile::Stack& stack : profile.stacks) {
    stack.self = functions[stack.self];
    stack.thread = threads[stack.thread];
  }
}

CodeKind code_kind(const BinaryIdentity& binary) {
  if (is_guest(binary.mode)) return CodeKind::guest;
  if (binary.kind == BinaryKind::jit || binary.kind == BinaryKind::jitdump) return CodeKind::jit;
  return binary.mode == CpuMode::user ? CodeKind::user : CodeKind::kernel;
}

NamedProfile::Function name_place(const BinaryCatalog& binaries, const Place& place) {
  const Binary& binary = binaries[place.binary];
  NamedProfile::Function function{.kind = code_kind(binary.identity())};
  if (!place.named()) {
    const std::string& own = binary.short_name();
    function.name = place.offset != 0      ? formatted("{:#018x}", place.offset)
                    : own.starts_with('[') ? own
                                           : formatted("[{}]", own);
    return function;
  }
  function.name = place_name(binaries, place);
  const SourceDetail* detail = place_detail(binaries, place);
  if (detail != nullptr)
    std::tie(function.file, function.line) = std::tie(detail->file, detail->line);
  if (detail != nullptr && !detail->inlined.empty()) {
    function.kind = CodeKind::inlined;
  } else {
    std::tie(function.binary, function.symbol) = std::pair(&binary, place.symbol);
  }
  return function;
}

/// Copies an item on first use, and returns its new index.
template <class Item>
u32 carry_over(u32 index, const std::vector<Item>& from, std::vector<Item>& to,
               std::vector<u32>& places) {
  if (places.empty()) places.resize(from.size(), kUnused);
  if (places[index] == kUnused) {
    places[index] = static_cast<u32>(to.size());
    to.push_back(from[index]);
  }
  return places[index];
}

void append_used(NamedProfile& sum, const NamedProfile& part) {
  std::vector<u32> modules;
  std::vector<u32> functions;
  std::vector<u32> threads;
  const auto function = [&](u32 index) {
    const size_t known = sum.functions.size();
    const u32 place = carry_over(index, part.functions, sum.functions, functions);
    if (place == known)
      sum.functions[place].module =
          carry_over(part.functions[index].module, part.modules, sum.modules, modules);
    return place;
  };
  for (const NamedProfile::Stack& stack : part.stacks) {
    if (stack.weight.samples == 0) continue;
    sum.stacks.push_back({stack.event, carry_over(stack.thread, part.threads, sum.threads, threads),
                          function(stack.self), static_cast<u32>(sum.frames.size()),
                          stack.frame_count, stack.weight});
    for (const u32 frame : part.chain(stack)) sum.frames.push_back(function(frame));
  }
  for (const NamedProfile::Instruction& each : part.instructions) {
    if (each.weight.samples > 0)
      sum.instructions.push_back({each.event, function(each.function), each.offset, each.weight});
  }
  for (size_t event = 0; event < part.events.size(); ++event) {
    event < sum.events.size()
        ? static_cast<void>(sum.events[event].total += part.events[event].total)
        : sum.events.push_back(part.events[event]);
  }
  sum.lost += part.lost;
}

/// Adds the weight of each item to the first with its key, and drops it.
template <class Item, class Key>
void merge_weights(std::vector<Item>& items, Key key) {
  absl::flat_hash_map<decltype(key(items[0])), size_t> firsts;
  std::vector<Item> merged;
  for (const Item& item : items) {
    const auto [first, added] = firsts.try_emplace(key(item), merged.size());
    added ? merged.push_back(item) : static_cast<void>(merged[first->second].weight += item.weight);
  }
  items = std::move(merged);
}

}  // namespace

char mode_mark(CpuMode mode) {
  switch (mode) {
    case CpuMode::kernel: return 'k';
    case CpuMode::user: return '.';
    case CpuMode::guest_kernel: return 'g';
    case CpuMode::guest_user: return 'u';
    default: return 'H';
  }
}

u32 NamedProfile::main_event() const {
  const auto first = std::find_if(events.begin(), events.end(),
                                  [](const Event& event) { return event.total.samples > 0; });
  return first != events.end() ? static_cast<u32>(first - events.begin()) : 0;
}

NamedProfile name_profile(const Session& session, Profile profile) {
  const BinaryCatalog& binaries = session.binaries();
  NamedProfile named{.samples = std::move(profile.samples), .lost = session.counts().lost()};
  for (const RecordedEvent& event : session.recording().events)
    named.events.push_back({event.name, event.attr.is_clock(), profile.totals[raw(event.index)]});

  named.functions.resize(profile.places.size());
  constexpr size_t kPlacesPerItem = 1024;
  parallel_for((profile.places.size() + kPlacesPerItem - 1) / kPlacesPerItem, session.jobs(),
               [&](size_t item, unsigned) {
                 for (size_t index = item * kPlacesPerItem;
                      index < std::min(profile.places.size(), (item + 1) * kPlacesPerItem); ++index)
                   named.functions[index] = name_place(binaries, profile.places[index]);
               });
  absl::flat_hash_map<BinaryId, u32> modules;
  for (size_t index = 0; index < profile.places.size(); ++index) {
    const Binary& binary = binaries[profile.places[index].binary];
    const auto [module, added] =
        modules.try_emplace(binary.id(), static_cast<u32>(named.modules.size()));
    const BuildId& id = binary.identity().build_id;
    if (added)
      named.modules.push_back({binary.short_name(), binary.long_name(), id.empty() ? "" : id.hex(),
                               binary.identity().mode});
    named.functions[index].module = module->second;
  }

  const TaskHistory& history = session.history();
  absl::flat_hash_map<std::pair<CommId, Tid>, u32> threads;
  for (const Stack& stack : profile.stacks) {
    const StackOrigin& origin = stack.origin;
    const auto [thread, added] = threads.try_emplace(std::pair(origin.comm, origin.tid),
                                                     static_cast<u32>(named.threads.size()));
    if (added)
      named.threads.push_back(
          {history.label(origin.comm, origin.tid), history.process_of(origin.tid), origin.tid});
    const auto first = static_cast<u32>(named.frames.size());
    const auto chain = profile.chain(stack);
    for (auto frame = chain.rbegin(); frame != chain.rend(); ++frame)
      named.frames.push_back(raw(*frame));
    // A chain may be missing, or start a little after a precise sample.
    const Place& self = profile.place(origin.self);
    if (chain.empty() || profile.place(chain[0]).binary != self.binary ||
        profile.place(chain[0]).symbol != self.symbol)
      named.frames.push_back(raw(origin.self));
    named.stacks.push_back({raw(origin.event), thread->second, raw(origin.self), first,
                            static_cast<u32>(named.frames.size() - first), stack.weight});
  }
  named.instructions.reserve(profile.hits.size());
  for (const Hit& hit : profile.hits)
    named.instructions.push_back({raw(hit.event), raw(hit.function), hit.offset, hit.weight});
  normalise(named);
  return named;
}

NamedProfile combine(const NamedProfile& first, const NamedProfile& second) {
  NamedProfile sum;
  // Of equal functions the first stays, and the newer one knows where its code is.
  append_used(sum, second);
  append_used(sum, first);
  normalise(sum);
  merge_weights(sum.stacks, [&](const NamedProfile::Stack& stack) {
    const auto chain = std::as_bytes(sum.chain(stack));
    return std::tuple(stack.event, stack.thread,
                      std::string(reinterpret_cast<const char*>(chain.data()), chain.size()));
  });
  merge_weights(sum.instructions, [](const NamedProfile::Instruction& each) {
    return std::tuple(each.event, each.function, each.offset);
  });
  return sum;
}

void decay(NamedProfile& profile) {
  const auto lessen = [](Weight& weight) {
    if (weight.samples == 0) return;
    const u64 kept = weight.samples - (weight.samples + 7) / 8;
    weight = {kept, weight.period / weight.samples * kept};
  };
  for (NamedProfile::Event& event : profile.events) event.total = {};
  for (NamedProfile::Instruction& instruction : profile.instructions) lessen(instruction.weight);
  for (NamedProfile::Stack& stack : profile.stacks) {
    lessen(stack.weight);
    profile.events[stack.event].total += stack.weight;
  }
}

}  // namespace reperf
