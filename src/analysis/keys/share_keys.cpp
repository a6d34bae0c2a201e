// The key table's rows that divide a row's accesses among a few classes, each with a column.

#include "analysis/keys/address_labels.h"
#include "format/records/samples/data_source.h"
#include "reading/samples/sample_reader.h"

namespace reperf {
namespace {

/// The last class of each key is for all other accesses.
constexpr auto kOperationClasses =
    std::to_array<std::string_view>({"Load", "Store", "Ld+St", "Pfetch", "Exec", "Other"});
constexpr auto kCacheClasses =
    std::to_array<std::string_view>({"L1", "L2", "L3", "L4", "L1-buf", "L2-buf", "Other"});
constexpr auto kMemoryClasses =
    std::to_array<std::string_view>({"RAM", "MSC", "Uncach", "CXL", "IO", "PMEM", "Other"});
constexpr auto kSnoopClasses = std::to_array<std::string_view>({"Hit", "HitM", "Miss", "Other"});
constexpr auto kTlbClasses =
    std::to_array<std::string_view>({"L1-Hit", "L2-Hit", "L?-Hit", "Miss", "Other"});

/// PERF_MEM_LVLNUM_* values that older headers lack.
constexpr u32 kL2MissBuffer = 5;
constexpr u32 kMemorySideCache = 6;
constexpr u32 kUncachedMemory = 8;
constexpr u32 kCxlMemory = 9;
constexpr u32 kIoMemory = 10;

/// Past the end if it is none of them.
u64 position_among(u32 value, std::initializer_list<u32> values) {
  return static_cast<u64>(std::ranges::find(values, value) - values.begin());
}

/// Older kernels say only in the bits of `level` where the data was found.
u32 level_number_of(const DataSource& source) {
  if (source.level_number != 0 && source.level_number != PERF_MEM_LVLNUM_NA)
    return source.level_number;
  if ((source.level & PERF_MEM_LVL_HIT) == 0) return PERF_MEM_LVLNUM_NA;
  switch (source.level & ~u32{PERF_MEM_LVL_HIT}) {
    case PERF_MEM_LVL_L1: return PERF_MEM_LVLNUM_L1;
    case PERF_MEM_LVL_LFB: return PERF_MEM_LVLNUM_LFB;
    case PERF_MEM_LVL_L2: return PERF_MEM_LVLNUM_L2;
    case PERF_MEM_LVL_L3: return PERF_MEM_LVLNUM_L3;
    case PERF_MEM_LVL_LOC_RAM:
    case PERF_MEM_LVL_REM_RAM1:
    case PERF_MEM_LVL_REM_RAM2: return PERF_MEM_LVLNUM_RAM;
    case PERF_MEM_LVL_IO: return kIoMemory;
    case PERF_MEM_LVL_UNC: return kUncachedMemory;
    default: return PERF_MEM_LVLNUM_NA;
  }
}

u64 operation_class(const DataSource& source) {
  return position_among(source.operation,
                        {PERF_MEM_OP_LOAD, PERF_MEM_OP_STORE, PERF_MEM_OP_LOAD | PERF_MEM_OP_STORE,
                         PERF_MEM_OP_PFETCH, PERF_MEM_OP_EXEC});
}

u64 cache_class(const DataSource& source) {
  return position_among(level_number_of(source),
                        {PERF_MEM_LVLNUM_L1, PERF_MEM_LVLNUM_L2, PERF_MEM_LVLNUM_L3,
                         PERF_MEM_LVLNUM_L4, PERF_MEM_LVLNUM_LFB, kL2MissBuffer});
}

u64 memory_class(const DataSource& source) {
  return position_among(level_number_of(source),
                        {PERF_MEM_LVLNUM_RAM, kMemorySideCache, kUncachedMemory, kCxlMemory,
                         kIoMemory, PERF_MEM_LVLNUM_PMEM});
}

u64 snoop_class(const DataSource& source) {
  return position_among(source.snoop,
                        {PERF_MEM_SNOOP_HIT, PERF_MEM_SNOOP_HITM, PERF_MEM_SNOOP_MISS});
}

u64 tlb_class(const DataSource& source) {
  constexpr u32 kHit = PERF_MEM_TLB_HIT;
  const u32 outcome = (source.tlb & PERF_MEM_TLB_MISS) != 0 ? PERF_MEM_TLB_MISS : source.tlb;
  return position_among(outcome, {kHit | PERF_MEM_TLB_L1, kHit | PERF_MEM_TLB_L2,
                                  kHit | PERF_MEM_TLB_L1 | PERF_MEM_TLB_L2, PERF_MEM_TLB_MISS});
}

template <u64 (*Classify)(const DataSource&), const auto& Classes>
constexpr Key share_key(std::string_view name, std::string_view heading) {
  return of_data_source(text_key(
      {.name = name,
       .heading = heading,
       .read = [](SampleReader& reader,
                  const SortKeys&) { return Classify(DataSource(reader.whole().data_src)); },
       .describe =
           [](const Session&, u64 index) {
             return Label{static_cast<i64>(index), std::string(Classes[index])};
           },
       .in_row = InRow::shares,
       .classes = Classes}));
}

// In --sort, op and snoop are the keys of memory_keys.cpp.
constexpr std::array kShareKeys{
    share_key<operation_class, kOperationClasses>("op", "Mem Op"),
    share_key<cache_class, kCacheClasses>("cache", "Cache"),
    share_key<memory_class, kMemoryClasses>("memory", "Memory"),
    share_key<snoop_class, kSnoopClasses>("snoop", "Snoop"),
    share_key<tlb_class, kTlbClasses>("dtlb", "D-TLB"),
};

}  // namespace

std::span<const Key> share_key_table() { return kShareKeys; }

}  // namespace reperf
