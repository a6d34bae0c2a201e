#include "format/tracepoints/trace_expression.h"

namespace reperf {
namespace {

u64 compare(std::string_view op, u64 a, u64 b) {
  const bool or_equal = op.size() == 2;
  switch (op[0]) {
    case '=': return static_cast<u64>(a == b);
    case '!': return static_cast<u64>(a != b);
    case '<': return static_cast<u64>(a < b || (or_equal && a == b));
    default: return static_cast<u64>(a > b || (or_equal && a == b));
  }
}

u64 apply(std::string_view op, u64 a, u64 b) {
  const bool doubled = op.size() == 2 && op[0] == op[1];
  switch (op[0]) {
    case '+': return a + b;
    case '-': return a - b;
    case '*': return a * b;
    case '/': return b != 0 ? a / b : 0;
    case '%': return b != 0 ? a % b : 0;
    case '^': return a ^ b;
    case '&': return doubled ? static_cast<u64>(a != 0 && b != 0) : a & b;
    case '|': return doubled ? static_cast<u64>(a != 0 || b != 0) : a | b;
    case '<': return doubled ? a << (b % 64) : compare(op, a, b);
    case '>': return doubled ? a >> (b % 64) : compare(op, a, b);
    default: return compare(op, a, b);
  }
}

}  // namespace

u64 TraceExpression::evaluate(Bytes data, ByteOrder order) const {
  const auto operand = [&](size_t index) { return operands[index].evaluate(data, order); };
  switch (kind) {
    case Kind::number: return number;
    case Kind::field: return field->number_in(data, order);
    case Kind::element: {
      const Bytes elements = field->bytes_in(data, order);
      const u64 index = operand(0);
      if (index >= elements.size() || index * field->element_size >= elements.size()) return 0;
      return load_unsigned(elements.subspan(index * field->element_size), field->element_size,
                           order);
    }
    case Kind::field_length: return field->bytes_in(data, order).size();
    case Kind::cast: return operand(0) & number;
    case Kind::unary:
      return text == "!"   ? static_cast<u64>(operand(0) == 0)
             : text == "~" ? ~operand(0)
                           : apply(text, 0, operand(0));
    case Kind::binary: return apply(text, operand(0), operand(1));
    case Kind::choice: return operand(operand(0) != 0 ? 1 : 2);
    default: return 0;
  }
}

}  // namespace reperf
