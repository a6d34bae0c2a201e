// The key table's rows for memory accesses, and for what else is told of a sampled instruction.

#include "analysis/keys/address_labels.h"
#include "base/strings/formatted.h"
#include "format/records/samples/data_source.h"
#include "reading/samples/sample_reader.h"

namespace reperf {
namespace {

constexpr u64 kCacheLineSize = 64;

constexpr Key of_data_address(Key key) {
  return needing(PERF_SAMPLE_ADDR, "which addresses were accessed", "-d", key);
}

/// A key for the part of the data source that a member function of DataSource names.
template <auto Name>
constexpr Key source_key(std::string_view name, std::string_view heading) {
  return of_data_source(text_key(
      {.name = name,
       .heading = heading,
       .read = [](SampleReader& reader, const SortKeys&) { return reader.whole().data_src; },
       .describe =
           [](const Session&, u64 source) {
             return Label{.text = std::string((DataSource(source).*Name)())};
           }}));
}

template <u64 Latencies::*Which>
constexpr Key latency_key(std::string_view name, std::string_view heading, InRow in_row) {
  return needing(Which == &Latencies::access ? kWeightFields : u64{PERF_SAMPLE_WEIGHT_STRUCT},
                 "how long its samples took", "-W",
                 {.name = name,
                  .heading = heading,
                  .read =
                      [](SampleReader& reader, const SortKeys&) {
                        return Latencies(reader.attr(), reader.whole().weight).*Which;
                      },
                  .describe = describe_number,
                  .is_final = true,
                  .in_row = in_row,
                  .print = print_number,
                  .measure =
                      [](const KeyValue& value) {
                        return std::to_string(static_cast<u64>(value.number)).size();
                      },
                  .number_field = name});
}

template <u64 Latencies::*Which>
constexpr Key mean_latency_key(std::string_view name, std::string_view heading) {
  Key key = latency_key<Which>(name, heading, InRow::mean);
  key.describe = [](const Session& session, u64 cycles) {
    return describe_number(session, cycles * kMeanScale);
  };
  key.print = [](const KeyCell& cell, const KeyValue& value) {
    const auto tenths = static_cast<u64>(value.number);
    cell.out.put(formatted("{}.{}", tenths / kMeanScale, tenths % kMeanScale));
  };
  key.measure = nullptr;
  key.aligns_right = true;
  key.least_width = 8;
  return key;
}

template <u64 Sample::*Which>
constexpr Key page_size_key(std::string_view name, std::string_view heading) {
  return {.name = name,
          .heading = heading,
          .read = [](SampleReader& reader, const SortKeys&) { return reader.whole().*Which; },
          .describe = describe_number,
          .is_final = true,
          .print = [](const KeyCell& cell,
                      const KeyValue& value) { cell.out.put(page_size_name(value.number)); },
          .number_field = name};
}

/// By the variable at its start.
Place locate_cache_line(SampleReader& reader) {
  const Sample& sample = reader.head();
  const Address start{raw(sample.addr) / kCacheLineSize * kCacheLineSize};
  return locate_data(reader.resolver().resolve_data(sample.mode, start));
}

Place locate_physical_address(SampleReader& reader) {
  return {reader.session().binaries().unknown(reader.head().mode).id(), SymbolIndex::none,
          reader.whole().phys_addr};
}

Place locate_sampled_instruction(SampleReader& reader) {
  return locate_instruction(reader, reader.named_self());
}

u64 read_nothing(SampleReader&, const SortKeys&) { return 0; }

constexpr std::array kMemoryKeys{
    source_key<&DataSource::level_name>("mem", "Memory access"),
    source_key<&DataSource::operation_name>("op", "Mem Op"),
    source_key<&DataSource::snoop_name>("snoop", "Snoop"),
    source_key<&DataSource::tlb_name>("tlb", "TLB access"),
    source_key<&DataSource::lock_name>("locked", "Locked"),
    source_key<&DataSource::blocked_name>("blocked", "Blocked"),

    latency_key<&Latencies::access>("weight", "Weight", InRow::sum),
    latency_key<&Latencies::access>("local_weight", "Local Weight", InRow::as_it_is),
    latency_key<&Latencies::instruction>("ins_lat", "INSTR Latency", InRow::sum),
    latency_key<&Latencies::instruction>("local_ins_lat", "Local INSTR Latency", InRow::as_it_is),
    latency_key<&Latencies::retirement>("retire_lat", "Retire Latency", InRow::sum),
    latency_key<&Latencies::retirement>("local_retire_lat", "Local Retire Latency",
                                        InRow::as_it_is),
    mean_latency_key<&Latencies::access>("weight1", "Weight1"),
    mean_latency_key<&Latencies::instruction>("weight2", "Weight2"),
    mean_latency_key<&Latencies::retirement>("weight3", "Weight3"),
    // The same field, by the name that it has on POWER.
    latency_key<&Latencies::retirement>("p_stage_cyc", "Retire Latency", InRow::sum),
    latency_key<&Latencies::retirement>("local_p_stage_cyc", "Local Retire Latency",
                                        InRow::as_it_is),

    of_data_address(
        address_key({.name = "symbol_daddr",
                     .heading = "Data Symbol",
                     .locate = [](SampleReader& reader) { return locate_data(reader.data()); },
                     .describe_place = describe_symbol_and_offset})),
    of_data_address(
        text_key({.name = "dso_daddr",
                  .heading = "Data Object",
                  .read = [](SampleReader& reader,
                             const SortKeys&) { return u64{raw(reader.data().binary->id())}; },
                  .describe = describe_binary})),
    of_data_address(address_key({.name = "variable",
                                 .heading = "Variable",
                                 .locate =
                                     [](SampleReader& reader) {
                                       Place place = locate_data(reader.data());
                                       place.offset = 0;
                                       return place;
                                     },
                                 .describe_place =
                                     [](const Session& session, const Place& place) {
                                       Label label = describe_symbol(session, place);
                                       if (!place.named())
                                         label.text +=
                                             unnamed_part(session.binaries()[place.binary]);
                                       return label;
                                     }})),
    of_data_address(address_key({.name = "dcacheline",
                                 .heading = "Data Cacheline",
                                 .locate = locate_cache_line,
                                 .describe_place = describe_symbol_and_offset})),
    needing(PERF_SAMPLE_PHYS_ADDR, "which physical addresses were accessed", "--phys-data",
            address_key({.name = "phys_daddr",
                         .heading = "Data Physical Address",
                         .locate = locate_physical_address,
                         .describe_place = describe_symbol})),
    needing(PERF_SAMPLE_DATA_PAGE_SIZE, "how large the pages of data were", "--data-page-size",
            page_size_key<&Sample::data_page_size>("data_page_size", "Data Page Size")),
    needing(PERF_SAMPLE_CODE_PAGE_SIZE, "how large the pages of code were", "--code-page-size",
            page_size_key<&Sample::code_page_size>("code_page_size", "Code Page Size")),

    address_key({.name = "symbol_iaddr",
                 .heading = "Code Symbol",
                 .locate = locate_sampled_instruction,
                 .describe_place = describe_symbol_and_offset}),
    address_key({.name = "symoff",
                 .heading = "Symbol Offset",
                 .locate = locate_sampled_instruction,
                 .describe_place = describe_symbol_and_offset}),
    text_key({.name = "addr",
              .heading = "Address",
              .read = [](SampleReader& reader, const SortKeys&) { return raw(reader.head().ip); },
              .describe = [](const Session&,
                             u64 address) { return Label{.text = prefixed_hex(address)}; }}),
    needing(PERF_SAMPLE_TRANSACTION, "why transactions aborted", "--transaction",
            text_key({.name = "transaction",
                      .heading = "Transaction",
                      .read = [](SampleReader& reader,
                                 const SortKeys&) { return reader.whole().transaction; },
                      .describe =
                          [](const Session&, u64 transaction) {
                            return Label{.text = transaction_name(transaction)};
                          }})),
    // Only Arm's SPE tells of vector operations, so for other samples this is empty, as in perf.
    text_key(
        {.name = "simd", .heading = "Simd   ", .read = read_nothing, .describe = describe_number}),
    // What perf shows in place of ipc_lbr where it has no figures.
    text_key({.name = "ipc_null",
              .heading = "IPC   [IPC Coverage]",
              .read = read_nothing,
              .describe = [](const Session&, u64) { return Label{.text = "-      -"}; }}),
};

}  // namespace

std::span<const Key> memory_key_table() { return kMemoryKeys; }

}  // namespace reperf
