// parse_print_format: a recursive-descent parser for the C that tracefs leaves in its formats.
#include <array>

#include "base/strings/text.h"
#include "base/strings/word_table.h"
#include "format/tracepoints/trace_expression.h"

namespace reperf {
namespace {

using Kind = TraceExpression::Kind;

/// These bound the recursion, here and in evaluation, and the work for each sample.
constexpr size_t kMaxDepth = 200;
constexpr size_t kMaxTextSize = 64 * kKiB;

/// Binary operators, from the lowest precedence to the highest.
constexpr auto kOperatorLevels = std::to_array<std::string_view>(
    {"||", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "+ -", "* / %"});

/// The kernel's macros that take the name of a field.
constexpr auto kFieldMacros =
    word_table<Kind>("macro", {{"__get_str", Kind::field},
                               {"__get_rel_str", Kind::field},
                               {"__get_dynamic_array", Kind::field},
                               {"__get_rel_dynamic_array", Kind::field},
                               {"__get_sockaddr", Kind::field},
                               {"__get_dynamic_array_len", Kind::field_length},
                               {"__get_rel_dynamic_array_len", Kind::field_length},
                               {"__get_bitmask", Kind::bitmask},
                               {"__get_rel_bitmask", Kind::bitmask},
                               {"__get_cpumask", Kind::bitmask},
                               {"__get_rel_cpumask", Kind::bitmask}});
/// Those that take a value and a table of names.
constexpr auto kTableMacros = word_table<Kind>("macro", {{"__print_flags", Kind::flags},
                                                         {"__print_flags_u64", Kind::flags},
                                                         {"__print_symbolic", Kind::symbolic},
                                                         {"__print_symbolic_u64", Kind::symbolic}});

/// Thrown for C that this parser does not know.
struct Unsupported {};

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_word_character(char c) {
  return is_digit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}
bool is_name(std::string_view token) {
  return !token.empty() && is_word_character(token[0]) && !is_digit(token[0]);
}

std::vector<std::string_view> tokenize(std::string_view text) {
  std::vector<std::string_view> tokens;
  while (!(text = trim(text)).empty()) {
    size_t length = is_one_of(text.substr(0, 2), "-> << >> <= >= == != && ||") ? 2 : 1;
    if (is_word_character(text[0])) {
      length = std::find_if_not(text.begin(), text.end(), is_word_character) - text.begin();
    } else if (text[0] == '"' || text[0] == '\'') {
      while (length < text.size() && text[length] != text[0])
        length += text[length] == '\\' ? 2 : 1;
      if (length++ >= text.size()) throw Unsupported{};
    }
    tokens.push_back(text.substr(0, length));
    text.remove_prefix(length);
  }
  return tokens;
}

std::string unquote(std::string_view literal) {
  std::string text;
  for (size_t at = 1; at + 1 < literal.size(); ++at) {
    const bool escaped = literal[at] == '\\';
    const char c = literal[escaped ? ++at : at];
    text += escaped && c == 'n' ? '\n' : escaped && c == 't' ? '\t' : c;
  }
  return text;
}

u64 parse_literal(std::string_view token) {
  token = token.substr(0, token.find_last_not_of("uUlL") + 1);
  const auto number = token.size() > 1 && token[0] == '0' && is_digit(token[1])
                          ? parse_integer<u64>(token, 8)
                          : parse_number(token);
  if (!number) throw Unsupported{};
  return *number;
}

bool is_constant(const TraceExpression& expression) {
  return expression.field == nullptr && expression.kind != Kind::unknown_name &&
         std::all_of(expression.operands.begin(), expression.operands.end(), is_constant);
}

template <class... Operands>
TraceExpression combine(Kind kind, std::string_view text, Operands... operands) {
  TraceExpression result{.kind = kind, .text = std::string(text)};
  (result.operands.push_back(std::move(operands)), ...);
  // Macros leave long constant expressions behind, which would otherwise be worked out for every
  // sample.
  const auto is_number = [](const TraceExpression& operand) {
    return operand.kind == Kind::number;
  };
  const bool folds = (kind == Kind::unary || kind == Kind::binary || kind == Kind::choice) &&
                     std::all_of(result.operands.begin(), result.operands.end(), is_number);
  if (folds) return {.number = result.evaluate({}, ByteOrder::native)};
  return result;
}

class Parser {
 public:
  Parser(const TracepointFormat& format, u32 long_size)
      : format_(format), long_size_(long_size), tokens_(tokenize(format.print_format)) {}

  std::vector<TraceExpression> list() {
    std::vector<TraceExpression> expressions;
    do {
      expressions.push_back(expression(0));
    } while (take(","));
    if (next_ != tokens_.size() || expressions[0].kind != Kind::text) throw Unsupported{};
    return expressions;
  }

 private:
  [[nodiscard]] std::string_view peek(size_t ahead = 0) const {
    return next_ + ahead < tokens_.size() ? tokens_[next_ + ahead] : "";
  }

  std::string_view take() {
    if (next_ == tokens_.size()) throw Unsupported{};
    return tokens_[next_++];
  }

  bool take(std::string_view wanted) { return peek() == wanted && !take().empty(); }

  void expect(std::string_view wanted) {
    if (!take(wanted)) throw Unsupported{};
  }

  TraceExpression expression(size_t depth) {
    TraceExpression condition = binary(0, depth + 1);
    if (!take("?")) return condition;
    TraceExpression if_true = expression(depth + 1);
    expect(":");
    return combine(Kind::choice, "", std::move(condition), std::move(if_true),
                   expression(depth + 1));
  }

  [[nodiscard]] std::optional<size_t> operator_level() const {
    for (size_t level = 0; level < kOperatorLevels.size(); ++level) {
      if (is_one_of(peek(), kOperatorLevels[level])) return level;
    }
    return std::nullopt;
  }

  TraceExpression binary(size_t least_level, size_t depth) {
    TraceExpression left = unary(depth + 1);
    for (auto level = operator_level(); level && *level >= least_level; level = operator_level()) {
      const std::string_view op = take();
      left = combine(Kind::binary, op, std::move(left), binary(*level + 1, ++depth));
    }
    return left;
  }

  TraceExpression unary(size_t depth) {
    if (depth > kMaxDepth) throw Unsupported{};
    if (is_one_of(peek(), "! ~ - +")) {
      const std::string_view op = take();
      return combine(Kind::unary, op, unary(depth + 1));
    }
    if (const auto type = take_cast()) {
      const u32 size = size_of_type(*type, sizeof(u64));
      TraceExpression cast = combine(Kind::cast, "", unary(depth + 1));
      if (size == 0 || size == sizeof(u64)) return std::move(cast.operands[0]);
      cast.number = (u64{1} << (8 * size)) - 1;
      if (cast.operands[0].kind == Kind::number)
        return {.number = cast.evaluate({}, ByteOrder::native)};
      return cast;
    }
    TraceExpression operand = primary(depth);
    if (!take("[")) return operand;
    if (operand.kind != Kind::field) throw Unsupported{};
    operand.kind = Kind::element;
    operand.operands.push_back(expression(depth));
    expect("]");
    return operand;
  }

  /// Takes a cast and returns its type. Without a list of typedefs, a cast is known by its shape:
  /// names and stars in parentheses, followed by something that can only be an operand.
  std::optional<std::string> take_cast() {
    if (peek() != "(" || !is_name(peek(1))) return std::nullopt;
    size_t length = 1;
    std::string type;
    for (; is_name(peek(length)) || peek(length) == "*"; ++length)
      type.append(peek(length)).push_back(' ');
    const std::string_view after = peek(length + 1);
    const bool operand_follows =
        !after.empty() &&
        (is_word_character(after[0]) || after[0] == '"' || is_one_of(after, "( ! ~") ||
         (after == "-" && size_of_type(type, long_size_) != 0));
    if (peek(length) != ")" || !operand_follows) return std::nullopt;
    next_ += length + 1;
    return type;
  }

  TraceExpression primary(size_t depth) {
    if (peek().starts_with('"')) return {.kind = Kind::text, .text = strings()};
    if (peek() == "(" && peek(1) == "REC" && peek(2) == ")") {
      next_ += 3;
      return member();
    }
    const std::string_view token = take();
    if (token == "(") return then_close(expression(depth));
    if (token[0] == '\'') return {.number = static_cast<u8>(unquote(token).c_str()[0])};
    if (is_digit(token[0])) return {.number = parse_literal(token)};
    if (token == "REC") return member();
    if (!is_name(token)) throw Unsupported{};
    if (take("(")) return then_close(call(token, depth));
    if (is_one_of(token, "true false NULL")) return {.number = static_cast<u64>(token == "true")};
    return {.kind = Kind::unknown_name, .text = std::string(token)};
  }

  TraceExpression then_close(TraceExpression inner) {
    expect(")");
    return inner;
  }

  std::string strings() {
    std::string text;
    while (peek().starts_with('"')) text += unquote(take());
    return text;
  }

  TraceExpression member() {
    expect("->");
    return named_field(Kind::field);
  }

  TraceExpression named_field(Kind kind) {
    const TraceField* field = format_.find(take());
    if (field == nullptr) throw Unsupported{};
    return {.kind = kind, .field = field};
  }

  TraceExpression call(std::string_view name, size_t depth) {
    if (const auto kind = kFieldMacros.find(name)) return named_field(*kind);
    if (name == "sizeof") return size_of();
    if (name == "__builtin_expect") return std::move(arguments(Kind::number, 2, depth).operands[0]);
    if (name == "__print_hex") return arguments(Kind::hex, 2, depth);
    if (name == "__print_hex_str") return arguments(Kind::hex_string, 2, depth);
    if (name == "__print_array") return arguments(Kind::array, 3, depth);
    const auto kind = kTableMacros.find(name);
    if (!kind) throw Unsupported{};
    TraceExpression result = arguments(*kind, 1, depth);
    if (kind == Kind::flags && take(",")) result.text = strings();
    while (take(",") && take("{")) add_table_entry(result, depth);
    return result;
  }

  TraceExpression arguments(Kind kind, size_t count, size_t depth) {
    TraceExpression result{.kind = kind};
    while (result.operands.size() < count) {
      if (!result.operands.empty()) expect(",");
      result.operands.push_back(expression(depth));
    }
    return result;
  }

  void add_table_entry(TraceExpression& table, size_t depth) {
    if (take("}")) return;
    const TraceExpression value = expression(depth);
    expect(",");
    TraceExpression name = expression(depth);
    expect("}");
    if (is_constant(value) && name.kind == Kind::text)
      table.names.emplace_back(value.evaluate({}, ByteOrder::native), std::move(name.text));
  }

  TraceExpression size_of() {
    if (take("REC")) return {.number = member().field->size};
    std::string type;
    while (peek() != ")") type.append(take()).push_back(' ');
    const u32 size = size_of_type(type, long_size_);
    if (size == 0) throw Unsupported{};
    return {.number = size};
  }

  const TracepointFormat& format_;
  u32 long_size_;
  std::vector<std::string_view> tokens_;
  size_t next_ = 0;
};

}  // namespace

std::optional<std::vector<TraceExpression>> parse_print_format(const TracepointFormat& format,
                                                               u32 long_size) {
  if (format.print_format.size() > kMaxTextSize) return std::nullopt;
  try {
    return Parser(format, long_size).list();
  } catch (const Unsupported&) {
    return std::nullopt;
  }
}

}  // namespace reperf
