// The key table's rows for branches. Each reads the branch that the reader is at.

#include "analysis/keys/address_labels.h"
#include "reading/samples/sample_reader.h"

namespace reperf {
namespace {

/// `SampleReader::branch_source` or `branch_target`.
using BranchEnd = const Frame& (SampleReader::*)();
constexpr BranchEnd kBranchSource = &SampleReader::branch_source;
constexpr BranchEnd kBranchTarget = &SampleReader::branch_target;

template <BranchEnd End>
constexpr Key branch_binary_key(std::string_view name, std::string_view heading) {
  return of_branch(
      text_key({.name = name,
                .heading = heading,
                .read = [](SampleReader& reader,
                           const SortKeys&) { return u64{raw((reader.*End)().binary->id())}; },
                .describe = describe_binary}));
}

template <BranchEnd End>
constexpr Key branch_symbol_key(std::string_view name, std::string_view heading) {
  return of_branch(address_key(
      {.name = name,
       .heading = heading,
       .locate = [](SampleReader& reader) { return locate_function(reader, (reader.*End)()); },
       .describe_place = describe_symbol}));
}

template <BranchEnd End>
constexpr Key branch_address_key(std::string_view name, std::string_view heading) {
  return of_branch(address_key(
      {.name = name,
       .heading = heading,
       .locate = [](SampleReader& reader) { return locate_instruction(reader, (reader.*End)()); },
       .describe_place =
           [](const Session& session, const Place& place) {
             return (place.offset != 0 ? describe_symbol_and_offset : describe_symbol)(session,
                                                                                       place);
           }}));
}

Label describe_source_line(const Session& session, const Place& place) {
  const std::string line =
      source_line_at(session.binaries()[place.binary], FileOffset{place.offset});
  return {.text = line.empty() ? "??:0" : line};
}

template <BranchEnd End>
constexpr Key branch_line_key(std::string_view name, std::string_view heading) {
  return of_branch(
      text_key({.name = name,
                .heading = heading,
                .locate =
                    [](SampleReader& reader) {
                      const Frame& frame = (reader.*End)();
                      return Place{frame.binary->id(), SymbolIndex::none, frame.offset};
                    },
                .describe_place = describe_source_line}));
}

/// A key that shows `Mark` for the branches that have a flag, and a dot for the others.
template <bool (BranchFlags::*Flag)() const, char Mark>
constexpr Key branch_flag_key(std::string_view name, std::string_view heading) {
  return of_branch(text_key(
      {.name = name,
       .heading = heading,
       .read = [](SampleReader& reader,
                  const SortKeys&) { return static_cast<u64>((reader.branch().flags.*Flag)()); },
       .describe =
           [](const Session&, u64 is_set) {
             return Label{.text = std::string(1, is_set != 0 ? Mark : '.')};
           }}));
}

constexpr auto kPredictionNames = std::to_array<std::string_view>({"N/A", "N", "Y"});

u64 read_prediction(SampleReader& reader, const SortKeys&) {
  const BranchFlags& flags = reader.branch().flags;
  return flags.predicted() ? 1 : flags.mispredicted() ? 2 : 0;
}

constexpr std::array kBranchKeys{
    branch_binary_key<kBranchSource>("dso_from", "Source Shared Object"),
    branch_binary_key<kBranchTarget>("dso_to", "Target Shared Object"),
    branch_symbol_key<kBranchSource>("symbol_from", "Source Symbol"),
    branch_symbol_key<kBranchTarget>("symbol_to", "Target Symbol"),
    branch_line_key<kBranchSource>("srcline_from", "From Source:Line"),
    branch_line_key<kBranchTarget>("srcline_to", "To Source:Line"),
    branch_address_key<kBranchSource>("addr_from", "Source Address"),
    branch_address_key<kBranchTarget>("addr_to", "Target Address"),
    of_branch(text_key({.name = "mispredict",
                        .heading = "Branch Mispredicted",
                        .read = read_prediction,
                        .describe =
                            [](const Session&, u64 prediction) {
                              return Label{.text = std::string(kPredictionNames[prediction])};
                            }})),
    branch_flag_key<&BranchFlags::aborts, 'A'>("abort", "Transaction abort"),
    branch_flag_key<&BranchFlags::in_transaction, 'T'>("in_tx", "Branch in transaction"),
    of_branch({.name = "cycles",
               .heading = "Basic Block Cycles",
               .read = [](SampleReader& reader,
                          const SortKeys&) { return reader.branch().flags.cycles(); },
               .describe = describe_number,
               .is_final = true,
               .print =
                   [](const KeyCell& cell, const KeyValue& value) {
                     value.number == 0 ? cell.out.put('-') : cell.out.decimal(value.number);
                   },
               .measure = [](const KeyValue&) { return size_t{0}; },
               .number_field = "cycles"}),
    of_branch(text_key(
        {.name = "branch_type",
         .heading = "Branch Type",
         .read = [](SampleReader& reader, const SortKeys&) { return reader.branch().flags.type(); },
         .describe =
             [](const Session&, u64 type) {
               const std::string_view name = branch_type_name(type);
               return Label{.text = std::string(name.empty() ? "N/A" : name)};
             }})),
};

}  // namespace

std::span<const Key> branch_key_table() { return kBranchKeys; }

}  // namespace reperf
