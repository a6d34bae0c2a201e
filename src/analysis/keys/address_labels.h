#pragma once

// What the keys of further addresses share: those of data, and of a branch's two ends. A sample is
// labelled with them, so unlike its own place, they are kept as text.

#include "analysis/keys/keys.h"

namespace reperf {

struct Frame;

/// What stands in brackets before a symbol: 'k' for the kernel, '.' for user code.
char mode_letter(const Binary* binary);

/// These give values for `Key::locate`. Without a name, both keep the offset in the binary.
Place locate_function(const SampleReader& reader, const Frame& frame);
Place locate_instruction(const SampleReader& reader, const Frame& frame);
/// Without a name, it keeps the address.
Place locate_data(const Frame& frame);

FileOffset start_of_function(const Binary& binary, SymbolIndex function);
/// As in "main.c:12"; empty if that is not known.
std::string source_line_at(const Binary& binary, FileOffset offset);

/// As in "[.] main", or in "[.] main+0x1c".
Label describe_symbol(const Session& session, const Place& place);
Label describe_symbol_and_offset(const Session& session, const Place& place);

void print_address_label(const KeyCell& cell, const KeyValue& value);
size_t measure_address_label(const KeyValue& value);
std::string spell_address_label(const KeyValue& value);

/// For `Key::describe`, where the packed value is a BinaryId.
Label describe_binary(const Session& session, u64 id);
Label describe_number(const Session& session, u64 number);
void print_number(const KeyCell& cell, const KeyValue& value);

/// Completes a row that has `locate` and one of the two `describe_symbol`. Its name is its field.
constexpr Key address_key(Key key) {
  key.is_final = true;
  key.print = print_address_label;
  key.measure = measure_address_label;
  key.text_field = key.name;
  key.spell = spell_address_label;
  return key;
}

/// Completes a row whose labels are plain text. Its name is its field.
constexpr Key text_key(Key key) {
  key.is_final = true;
  key.text_field = key.name;
  return key;
}

constexpr Key of_data_source(Key key) {
  return needing(PERF_SAMPLE_DATA_SRC, "where data was found", "-d", key);
}

constexpr Key needing_branches(Key key) {
  return needing(PERF_SAMPLE_BRANCH_STACK, "which branches were taken", "-b", key);
}

constexpr Key of_branch(Key key) {
  key.is_of_branch = true;
  return needing_branches(key);
}

}  // namespace reperf
