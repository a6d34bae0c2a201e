#include "history/binaries/jit_code.h"

#include <algorithm>
#include "symbols/tables/jit/jit_symbols.h"

namespace reperf {
namespace {

const Region* find_in(const AddressSpace& space, Address address, RecordTime moment) {
  Interval valid;
  return find_region(space.tree_at(moment, valid), address, moment);
}

bool has_same_symbol(const Binary& binary, u64 start, std::string_view name) {
  const auto& table = binary.symbols().table;
  const SymbolIndex index = table ? table->find(start) : SymbolIndex::none;
  return index != SymbolIndex::none && (*table)[index].start == start &&
         table->linkage_name(index) == name;
}

}  // namespace

void JitCode::place_dump(const Binary& dump) const {
  const auto& contents = dump.symbols().jitdump;
  if (!contents) return;
  guessing_ = !monotonic_ || !contents->monotonic;
  std::vector<JitPlacement> placements = contents->placements;
  std::stable_sort(placements.begin(), placements.end(),
                   [](const JitPlacement& a, const JitPlacement& b) { return a.time < b.time; });
  for (const JitPlacement& placed : placements) {
    // The JIT's own file may have been read, which is ahead of the stream.
    const Region* known = &dump != dump_ ? find_in(dumped_, placed.start, kEndOfTime) : nullptr;
    if (known != nullptr && known->mapped.time >= placed.time) continue;
    dumped_.map(store_,
                {placed.start, placed.start + placed.size, placed.place, &dump, {placed.time}});
  }
}

void JitCode::place_lines(const Binary& whole, const Binary& part) {
  const auto& table = part.symbols().table;
  for (u32 index = 0; table && index < table->size(); ++index) {
    const Symbol& symbol = (*table)[SymbolIndex{index}];
    const Address start{symbol.start};
    // A function that is listed again must stay the same symbol, or a report would show it twice.
    const Region* known = find_in(listed_, start, kEndOfTime);
    if (!has_same_symbol(known != nullptr ? *known->binary : whole, symbol.start,
                         table->linkage_name(SymbolIndex{index})))
      listed_.map(store_, {start, start + symbol.size, symbol.start, &part});
  }
}

void JitCode::add_part(const Binary& whole, const Binary& part) {
  parts_.push_back(part.shared_from_this());
  if (whole.identity().kind == BinaryKind::jit) {
    place_lines(whole, part);
  } else if (&whole == dump_) {
    building_.run([&] { place_dump(whole); });
    place_dump(part);
  }
}

JitCode::Fork JitCode::fork_before(RecordTime moment) const {
  Interval valid;
  const Fork* fork = parents_.at(moment, valid);
  return fork != nullptr ? *fork : Fork{};
}

JitPlace JitCode::find_placed(Address address, Timestamp time) const {
  const Region* region = nullptr;
  if (dump_ != nullptr) {
    building_.run([&] { place_dump(*dump_); });
    region = find_in(dumped_, address, {guessing_ ? kEndOfTime.time : time});
  }
  if (region == nullptr) region = find_in(listed_, address, kEndOfTime);
  if (region == nullptr) return {};
  return {region->binary, address - region->start + region->offset};
}

JitPlace JitCode::find_listed(Address address) const {
  const SymbolTable* table = map_ != nullptr ? map_->symbols().table.get() : nullptr;
  if (table == nullptr || table->find(raw(address)) == SymbolIndex::none) return {};
  return {map_, raw(address)};
}

bool JitCode::lacks_names() const {
  if (map_ == nullptr || !map_->used() || dump_ != nullptr || !parts_.empty()) return false;
  const LoadedSymbols& symbols = map_->symbols();
  return symbols.problem.empty() && (!symbols.table || symbols.table->size() == 0);
}

}  // namespace reperf
