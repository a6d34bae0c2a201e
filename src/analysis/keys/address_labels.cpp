#include "analysis/keys/address_labels.h"

#include "base/strings/formatted.h"
#include "reading/samples/sample_reader.h"
#include "symbols/finding/data_symbols.h"

namespace reperf {
namespace {

/// Marks the index of a symbol that is in its binary's `variables`.
constexpr u32 kVariableBit = kFirstRangeIndex >> 1;
/// A label's text starts with its mode, as in "[k] ". If that is all, its number is an address.
constexpr size_t kModePrefixLength = 4;
constexpr size_t kLabelAddressDigits = 16;

bool is_bare_address(const KeyValue& value) { return value.text.size() == kModePrefixLength; }

std::string_view name_of_located(const Binary& binary, SymbolIndex symbol) {
  if (is_range(symbol) || (raw(symbol) & kVariableBit) == 0)
    return FunctionEntry(binary, symbol).name();
  return binary.variables().table()->name(SymbolIndex{raw(symbol) & ~kVariableBit});
}

}  // namespace

char mode_letter(const Binary* binary) {
  switch (binary != nullptr ? binary->identity().mode : CpuMode::user) {
    case CpuMode::kernel: return 'k';
    case CpuMode::user: return '.';
    case CpuMode::guest_kernel: return 'g';
    case CpuMode::guest_user: return 'u';
    default: return 'H';
  }
}

Place locate_instruction(const SampleReader& reader, const Frame& frame) {
  if (frame.named()) return {frame.binary->id(), frame.symbol, frame.symbol_offset};
  const PlaceInFunction own = reader.chains().raw_addresses
                                  ? PlaceInFunction{}
                                  : find_unnamed_function(*frame.binary, FileOffset{frame.offset});
  return {frame.binary->id(), own.function,
          own.function != SymbolIndex::none ? own.offset : frame.offset};
}

Place locate_function(const SampleReader& reader, const Frame& frame) {
  Place place = locate_instruction(reader, frame);
  if (place.named()) place.offset = 0;
  return place;
}

Place locate_data(const Frame& frame) {
  const Binary& binary = *frame.binary;
  if (!frame.named()) return {binary.id(), SymbolIndex::none, raw(frame.address)};
  const bool is_variable =
      binary.identity().kind == BinaryKind::file && frame.table == binary.variables().table();
  return {binary.id(), SymbolIndex{raw(frame.symbol) | (is_variable ? kVariableBit : 0)},
          frame.symbol_offset};
}

FileOffset start_of_function(const Binary& binary, SymbolIndex function) {
  return FileOffset{FunctionEntry(binary, function).extent().start -
                    (is_range(function) ? 0 : binary.symbols().bias)};
}

std::string source_line_at(const Binary& binary, FileOffset offset) {
  const SourceMap* map = binary.source_map();
  const auto sources = map != nullptr ? map->frames_at(offset) : std::span<const SourceFrame>();
  if (sources.empty() || sources[0].file.empty()) return {};
  return formatted("{}:{}", binary.shown_path(sources[0].file), sources[0].line);
}

Label describe_symbol(const Session& session, const Place& place) {
  const Binary& binary = session.binaries()[place.binary];
  Label label{static_cast<i64>(place.offset), {'[', mode_letter(&binary), ']', ' '}};
  if (!place.named()) return label;
  // Symbols of one name stay apart.
  label.number = static_cast<i64>(u64{raw(place.binary)} << 32 | raw(place.symbol));
  label.text += name_of_located(binary, place.symbol);
  if (label.text.size() == kModePrefixLength) label.text += '?';
  return label;
}

Label describe_symbol_and_offset(const Session& session, const Place& place) {
  Label label = describe_symbol(session, place);
  if (place.named()) label.text += formatted("+{:#x}", place.offset);
  return label;
}

void print_address_label(const KeyCell& cell, const KeyValue& value) {
  cell.out.put(value.text.substr(0, kModePrefixLength));
  if (!is_bare_address(value)) return cell.name(value.text.substr(kModePrefixLength));
  if (value.number != 0) cell.out.put("0x");
  cell.out.hex(value.number, kLabelAddressDigits, '0');
}

size_t measure_address_label(const KeyValue& value) {
  return value.text.size() + (is_bare_address(value) ? 2 + kLabelAddressDigits : 0);
}

std::string spell_address_label(const KeyValue& value) {
  return is_bare_address(value) ? prefixed_hex(value.number)
                                : std::string(value.text.substr(kModePrefixLength));
}

Label describe_binary(const Session& session, u64 id) {
  return {.text = session.binaries()[BinaryId{static_cast<u32>(id)}].short_name()};
}

Label describe_number(const Session&, u64 number) { return {static_cast<i64>(number)}; }

void print_number(const KeyCell& cell, const KeyValue& value) {
  cell.out.decimal(static_cast<u64>(value.number));
}

}  // namespace reperf
