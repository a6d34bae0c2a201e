#include "format/tracepoints/tracepoint_text.h"

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "format/tracepoints/pointer_text.h"

namespace reperf {
namespace {

using Kind = TraceExpression::Kind;

size_t arguments_needed(std::span<const PrintfPiece> pieces) {
  size_t count = 0;
  for (const PrintfPiece& piece : pieces) {
    for (const bool takes_one :
         {piece.conversion != '\0', piece.width == PrintfPiece::kFromArgument,
          piece.precision == PrintfPiece::kFromArgument}) {
      count += takes_one ? 1 : 0;
    }
  }
  return count;
}

/// A format may end a line or align with tabs, but has no other business with the terminal.
std::string printable_literal(std::string_view literal) {
  std::string result;
  for (size_t end = 0; (end = literal.find_first_of("\n\t")) != std::string_view::npos;
       literal.remove_prefix(end + 1)) {
    result += printable(literal.substr(0, end)) + literal[end];
  }
  return result + printable(literal);
}

void write_hex(TextBuffer& out, u64 value) {
  out.put("0x");
  out.hex(value);
}

void write_symbolic(TextBuffer& out, const TraceExpression& table, u64 value) {
  const auto entry = std::find_if(table.names.begin(), table.names.end(),
                                  [&](const auto& candidate) { return candidate.first == value; });
  entry != table.names.end() ? out.put_printable(entry->second) : write_hex(out, value);
}

void write_flags(TextBuffer& out, const TraceExpression& table, u64 value) {
  std::string_view separator;
  for (const auto& [mask, name] : table.names) {
    if (mask == 0 || (value & mask) != mask) continue;
    out.put_printable(std::exchange(separator, table.text));
    out.put_printable(name);
    value &= ~mask;
  }
  if (value == 0) return;
  out.put_printable(separator);
  write_hex(out, value);
}

/// The highest bits first, with a comma between groups of 32.
void write_bitmask(TextBuffer& out, Bytes bytes, ByteOrder order) {
  for (size_t left = bytes.size(); left > 0; --left) {
    out.hex(static_cast<u8>(bytes[order == ByteOrder::little ? left - 1 : bytes.size() - left]), 2,
            '0');
    if (left > 1 && (left - 1) % 4 == 0) out.put(',');
  }
}

void write_array(TextBuffer& out, Bytes bytes, u64 count, u64 element_size, ByteOrder order) {
  if (element_size == 0 || element_size > sizeof(u64)) return;
  for (u64 index = 0; index < std::min<u64>(count, bytes.size() / element_size); ++index) {
    if (index > 0) out.put(' ');
    out.decimal(load_unsigned(bytes.subspan(index * element_size), element_size, order));
  }
}

}  // namespace

TracepointPrinter::TracepointPrinter(const TracepointCatalog& catalog,
                                     const TracepointFormat& format, ByteOrder order)
    : catalog_(catalog), format_(format), order_(order) {
  auto expressions = parse_print_format(format, catalog.long_size());
  auto pieces = expressions ? parse_printf_pattern(expressions->front().text, catalog.long_size())
                            : std::nullopt;
  if (!pieces || arguments_needed(*pieces) >= expressions->size()) return;
  pieces_ = std::move(*pieces);
  for (PrintfPiece& piece : pieces_) piece.literal = printable_literal(piece.literal);
  arguments_.assign(std::make_move_iterator(expressions->begin() + 1),
                    std::make_move_iterator(expressions->end()));
}

[[gnu::always_inline]] inline void TracepointPrinter::write_conversion(
    TextBuffer& out, const PrintfPiece& piece, Arguments& argument, Bytes data,
    const KernelNamer& namer) const {
  const auto resolve = [&](int width) {
    return width != PrintfPiece::kFromArgument
               ? width
               : static_cast<int>(
                     std::min<u64>((argument++)->evaluate(data, order_), PrintfPiece::kMaxWidth));
  };
  const int width = resolve(piece.width);
  const int precision = resolve(piece.precision);
  const TraceExpression& expression = *argument++;
  const size_t start = out.size();
  if (piece.conversion == 's') {
    write_text(out, expression, data);
    if (precision >= 0) out.truncate(start + precision);
  } else if (piece.conversion == 'c') {
    const auto character = static_cast<char>(expression.evaluate(data, order_));
    out.put_printable({&character, 1});
  } else if (piece.conversion == 'p') {
    write_pointer(out, piece, expression, data, width, namer);
  } else {
    write_integer(out, piece, expression.evaluate(data, order_), width, precision);
  }
  if (width > 0) piece.left ? out.pad_from(start, width) : out.pad_before(start, width);
}

void TracepointPrinter::write(TextBuffer& out, Bytes data, const KernelNamer& namer) const {
  if (pieces_.empty()) {
    out.put("[FAILED TO PARSE]");
    write_raw_fields(out, data);
  }
  auto argument = arguments_.begin();
  for (const PrintfPiece& piece : pieces_) {
    out.put(piece.literal);
    if (piece.conversion == '\0') break;
    write_conversion(out, piece, argument, data, namer);
  }
}

void TracepointPrinter::write_field(TextBuffer& out, const TraceField& field, Bytes data,
                                    const KernelNamer& namer) const {
  std::string_view prefix;
  auto piece = std::ranges::find_if(pieces_, [&](const PrintfPiece& candidate) {
    prefix = candidate.literal;
    prefix.remove_prefix(prefix.rfind(' ') + 1);
    return candidate.conversion != '\0' && take_until(prefix, '=') == field.name &&
           candidate.literal.ends_with(prefix.empty() ? "=" : prefix);
  });
  if (piece == pieces_.end()) return write_raw_field(out, field, data);
  auto argument =
      arguments_.begin() + static_cast<ptrdiff_t>(arguments_needed({pieces_.begin(), piece}));
  out.put(prefix);
  // A value may be made of several conversions, as in "dev=%d:%d".
  while (true) {
    write_conversion(out, *piece, argument, data, namer);
    if (++piece == pieces_.end()) return;
    const std::string_view literal = piece->literal;
    const size_t end = literal.find_first_of(" \t\n");
    const std::string_view rest = literal.substr(0, end);
    if (end == std::string_view::npos || rest != ",") out.put(rest);
    if (end != std::string_view::npos || piece->conversion == '\0') return;
  }
}

Bytes TracepointPrinter::bytes_of(const TraceExpression& expression, Bytes data) const {
  return expression.kind == Kind::field ? expression.field->bytes_in(data, order_) : Bytes();
}

void TracepointPrinter::write_text(TextBuffer& out, const TraceExpression& expression,
                                   Bytes data) const {
  const auto operand = [&](size_t index) {
    return expression.operands[index].evaluate(data, order_);
  };
  switch (expression.kind) {
    case Kind::text:
    case Kind::unknown_name: out.put_printable(expression.text); break;
    case Kind::field: write_field_text(out, *expression.field, data); break;
    case Kind::cast: write_text(out, expression.operands[0], data); break;
    case Kind::choice: write_text(out, expression.operands[operand(0) != 0 ? 1 : 2], data); break;
    case Kind::symbolic: write_symbolic(out, expression, operand(0)); break;
    case Kind::flags: write_flags(out, expression, operand(0)); break;
    case Kind::bitmask: write_bitmask(out, expression.field->bytes_in(data, order_), order_); break;
    case Kind::array:
      write_array(out, bytes_of(expression.operands[0], data), operand(1), operand(2), order_);
      break;
    case Kind::hex:
    case Kind::hex_string: {
      const Bytes bytes = bytes_of(expression.operands[0], data);
      out.put(hex_bytes(bytes.first(std::min<u64>(bytes.size(), operand(1))),
                        expression.kind == Kind::hex ? " " : ""));
      break;
    }
    default: break;
  }
}

void TracepointPrinter::write_field_text(TextBuffer& out, const TraceField& field,
                                         Bytes data) const {
  if (field.storage != TraceField::Storage::scalar || field.size != catalog_.long_size()) {
    out.put_printable(until_nul(field.bytes_in(data, order_)));
    return;
  }
  // A pointer, which may be to one of the kernel's constant strings.
  const u64 address = field.number_in(data, order_);
  const std::string* text = catalog_.constant_string(address);
  text != nullptr ? out.put_printable(*text) : out.hex(address);
}

void TracepointPrinter::write_pointer(TextBuffer& out, const PrintfPiece& piece,
                                      const TraceExpression& expression, Bytes data, int width,
                                      const KernelNamer& namer) const {
  const std::string_view kind = piece.pointer_kind;
  const u64 value = expression.evaluate(data, order_);
  const Bytes bytes = bytes_of(expression, data);
  if (is_one_of(kind.substr(0, 1), "s S f F B")) {
    if (!namer(out, Address{value}, !is_one_of(kind, "s f"))) write_hex(out, value);
  } else if (kind.starts_with('h')) {
    const std::string_view separator = kind == "hC"   ? ":"
                                       : kind == "hD" ? "-"
                                       : kind == "hN" ? ""
                                                      : " ";
    out.put(
        hex_bytes(bytes.first(std::min<size_t>(bytes.size(), width < 0 ? 1 : width)), separator));
  } else if (const auto text =
                 kind.empty() ? std::nullopt : format_pointed_to(kind, bytes, order_)) {
    out.put(*text);
  } else {
    value == 0 ? out.put("(nil)") : write_hex(out, value);
  }
}

void TracepointPrinter::write_raw_fields(TextBuffer& out, Bytes data) const {
  for (const TraceField& field : format_.fields) {
    if (field.name.starts_with("common_")) continue;
    out.put(' ');
    out.put_printable(field.name);
    out.put('=');
    write_raw_field(out, field, data);
  }
}

void TracepointPrinter::write_raw_field(TextBuffer& out, const TraceField& field,
                                        Bytes data) const {
  const Bytes bytes = field.bytes_in(data, order_);
  const std::string_view text = until_nul(bytes);
  if (field.storage != TraceField::Storage::scalar) {
    out.put(field.is_text() && printable(text) == text
                ? std::string(text)
                : formatted("ARRAY[{}]", hex_bytes(bytes, ", ")));
  } else if (field.type.find('*') != std::string::npos ||
             (!field.is_signed && field.type.find("long") != std::string::npos)) {
    write_hex(out, field.number_in(data, order_));
  } else {
    const PrintfPiece number{.conversion = field.is_signed ? 'd' : 'u',
                             .size = std::clamp<u32>(field.size, 1, sizeof(u64))};
    write_integer(out, number, field.number_in(data, order_), 0, PrintfPiece::kUnset);
  }
}

}  // namespace reperf
