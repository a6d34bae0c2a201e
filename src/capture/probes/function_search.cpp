#include "capture/probes/function_search.h"

#include <algorithm>
#include "base/error.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "kernel/events/pmu.h"
#include "symbols/tables/demangle.h"
#include "symbols/tables/symbol_table.h"

namespace reperf {
namespace {

constexpr size_t kMostProbedFunctions = 500;

enum class Piece : u8 {
  whole,
  /// The rest of a function whose beginning was inlined. Its own entry calls it too.
  rest,
  /// Code that is no way into the function.
  inner,
};

struct SourceName {
  std::string linkage;
  Piece piece = Piece::whole;
};

/// Takes off what compilers append to the names of the copies that they make.
SourceName source_name(const ProbedBinary& binary, const FunctionSymbol& symbol) {
  const std::string& name = symbol.name;
  if (binary.is_go()) return {name.ends_with(".abi0") ? name.substr(0, name.rfind('.')) : name};
  // Rust's older names hold dots of their own, in pairs.
  size_t dot = name.find('.', 1);
  while (dot != std::string::npos && name[dot + 1] == '.') dot = name.find('.', dot + 2);
  if (dot == std::string::npos) return {name};
  SourceName source{name.substr(0, dot)};
  for (const std::string_view word : split(std::string_view(name).substr(dot), ".")) {
    if (word == "part") source.piece = std::max(source.piece, Piece::rest);
    if (is_one_of(word, "cold resolver _omp_fn resume destroy cleanup __part"))
      source.piece = Piece::inner;
  }
  return source;
}

std::string without_spaces(std::string text) {
  std::erase(text, ' ');
  return text;
}

/// "a::f" for "a::f[abi:cxx11]<int>".
std::string without_decoration(std::string name) {
  for (size_t tag = 0; (tag = name.find("[abi:")) != std::string::npos;)
    name.erase(tag, std::min(name.find(']', tag), name.size()) - tag + 1);
  if (name.find("operator") != std::string::npos || name.starts_with('<')) return name;
  std::string bare;
  int depth = 0;
  for (const char letter : name) {
    depth += letter == '<' ? 1 : 0;
    if (depth == 0) bare += letter;
    depth -= letter == '>' && depth > 0 ? 1 : 0;
  }
  return bare;
}

struct Candidate {
  const FunctionSymbol* symbol;
  SourceName source;
  std::string demangled;
};

std::vector<Candidate> candidates_in(const ProbedBinary& binary) {
  std::vector<Candidate> candidates;
  for (const FunctionSymbol& symbol : binary.functions()) {
    SourceName source = source_name(binary, symbol);
    std::string demangled = demangle(source.linkage.c_str());
    if (source.piece != Piece::inner)
      candidates.push_back({&symbol, std::move(source), std::move(demangled)});
  }
  return candidates;
}

bool is_called(const Candidate& candidate, const std::string& name) {
  if (name == candidate.demangled || name == candidate.source.linkage ||
      name == candidate.symbol->name)
    return true;
  if (candidate.demangled == candidate.source.linkage || candidate.demangled[0] != name[0])
    return false;
  const std::string wanted = without_spaces(name);
  if (wanted == without_spaces(candidate.demangled) ||
      name == without_decoration(candidate.demangled))
    return true;
  if (!wanted.starts_with(without_spaces(candidate.demangled) + "(")) return false;
  const std::string full =
      without_spaces(demangle_with_parameters(candidate.source.linkage.c_str()));
  return full == wanted || full == wanted + "const";
}

Error no_such_function(const ProbedBinary& binary, std::string_view name,
                       const std::vector<Candidate>& candidates) {
  const std::string cause =
      formatted("'{}' has no function '{}'", printable(binary.path()), printable(name));
  const std::string list =
      formatted("'reperf probe -x {} -F' lists its functions.", printable(binary.path()));
  if (binary.mentions(name) &&
      std::ranges::none_of(binary.functions(),
                           [&](const FunctionSymbol& own) { return own.name == name; }))
    return Error(cause, formatted("It calls one in a library. Name that: it needs {}.",
                                  printable(join(binary.dynamic_strings(DT_NEEDED), ", "))));
  std::vector<std::string> names;
  for (const Candidate& candidate : candidates) {
    const std::string& known = candidate.demangled;
    if (known.ends_with(formatted("::{}", name)) || known.ends_with(formatted(".{}", name)))
      return Error(cause, formatted("Did you mean '{}'? {}", printable(known), list));
    if (name.starts_with(known + "("))
      return Error(
          cause, formatted("Write parameters as in '{}', or leave them out.",
                           printable(demangle_with_parameters(candidate.source.linkage.c_str()))));
    names.push_back(printable(known));
  }
  const bool stripped = binary.file().find_section_of_type(SHT_SYMTAB) == nullptr;
  return Error(cause, formatted("{}{} {}", suggest(name, names), list,
                                stripped ? "It is stripped: install its debug symbols."
                                         : "One that was always inlined has no symbol."));
}

NamedFunction gather_starts(const ProbedBinary& binary, std::string name,
                            const std::vector<const Candidate*>& matches) {
  const bool has_whole = std::ranges::any_of(
      matches, [](const Candidate* match) { return match->source.piece == Piece::whole; });
  std::set<ElfAddress> starts;
  for (const Candidate* match : matches) {
    if (has_whole && match->source.piece != Piece::whole) continue;
    for (const ElfAddress start : starts_of(binary, *match->symbol)) starts.insert(start);
  }
  return {std::move(name), {starts.begin(), starts.end()}};
}

/// A Go function first checks its stack. If that must grow, or the goroutine must yield, it calls
/// the runtime and starts again.
ElfAddress after_stack_check(const CodeWalk& walk, ElfAddress start) {
  constexpr int kLongestCheck = 8;
  constexpr int kLongestRestart = 64;
  const auto& code = walk.instructions();
  const auto restarts = [&](ElfAddress block) {
    auto next = code.find(block);
    bool has_called = false;
    for (int count = 0; next != code.end() && count < kLongestRestart; ++next, ++count) {
      has_called = has_called || next->second.calls();
      if (next->second.flow != Instruction::Flow::next && !next->second.calls())
        return has_called && next->second.flow == Instruction::Flow::jump &&
               target_of(next->first, next->second) == start;
    }
    return false;
  };
  ElfAddress point = start;
  auto next = code.find(start);
  for (int count = 0; next != code.end() && count < kLongestCheck; ++next, ++count) {
    if (next->second.flow == Instruction::Flow::next) continue;
    if (next->second.flow != Instruction::Flow::branch ||
        !restarts(target_of(next->first, next->second)))
      break;
    point = next->first + next->second.size;
  }
  return point;
}

ElfAddress checked_instruction(const ProbedBinary& binary, ElfAddress address) {
  const auto code = binary.code_around(address);
  if (code && CodeWalk(binary, code->start).takes_probe(address)) return address;
  throw Error(
      formatted("no instruction that takes a probe is known to start at {} in '{}'",
                describe_address(binary, address), printable(binary.path())),
      "A probe there could corrupt the program. 'objdump -d' shows where instructions start.");
}

}  // namespace

std::vector<ElfAddress> starts_of(const ProbedBinary& binary, const FunctionSymbol& symbol) {
  if (!symbol.is_ifunc) return {symbol.code.start};
  const CodeWalk resolver(binary, symbol.code.start);
  std::vector<ElfAddress> starts;
  for (const ElfAddress address : resolver.references()) {
    if (const auto code = binary.code_around(address); code && code->start == address)
      starts.push_back(address);
  }
  return starts;
}

std::vector<NamedFunction> find_functions(const ProbedBinary& binary, std::string_view name) {
  const std::vector<Candidate> candidates = candidates_in(binary);
  const std::string wanted(name);
  std::map<std::string, std::vector<const Candidate*>> matches;
  // Names such as operator[] and Go's main.(*T).f look like patterns.
  for (const Candidate& candidate : candidates) {
    if (is_called(candidate, wanted)) matches[wanted].push_back(&candidate);
  }
  if (matches.empty()) {
    for (const Candidate& candidate : candidates) {
      if (matches_glob(name, candidate.demangled) ||
          (name.starts_with("_Z") && matches_glob(name, candidate.source.linkage)))
        matches[printable(candidate.demangled)].push_back(&candidate);
    }
  }
  if (matches.empty()) throw no_such_function(binary, name, candidates);
  if (matches.size() > kMostProbedFunctions) {
    throw Error(formatted("'{}' matches {} functions", printable(name), matches.size()),
                formatted("Narrow the pattern to at most {}.", kMostProbedFunctions));
  }
  std::vector<NamedFunction> functions;
  for (const auto& [shown, symbols] : matches) {
    if (NamedFunction function = gather_starts(binary, shown, symbols); !function.starts.empty())
      functions.push_back(std::move(function));
  }
  if (functions.empty()) {
    throw Error(
        formatted("'{}' is an IFUNC, and its implementations could not be found", printable(name)),
        "Name the one that runs, as 'reperf report' shows it.");
  }
  return functions;
}

std::vector<std::string> list_functions(const ProbedBinary& binary, bool demangled) {
  std::set<std::string> names;
  for (const Candidate& candidate : candidates_in(binary))
    names.insert(printable(demangled ? candidate.demangled : candidate.source.linkage));
  return {names.begin(), names.end()};
}

std::string describe_address(const ProbedBinary& binary, ElfAddress address) {
  const auto code = binary.code_around(address);
  const auto aliases = binary.functions_starting_at(code ? code->start : address);
  if (aliases.empty()) return prefixed_hex(raw(address));
  const FunctionSymbol& best = *std::ranges::max_element(
      aliases, {}, [](const FunctionSymbol& alias) { return name_preference(alias.name); });
  const std::string name = printable(demangle(best.name.c_str()));
  return address == best.code.start ? name : formatted("{}+{}", name, address - best.code.start);
}

ElfAddress entry_point(const ProbedBinary& binary, const CodeWalk& walk, ElfAddress start) {
  if (!binary.can_be_decoded()) return start;
  if (const auto point =
          walk.first_taking_probe(binary.is_go() ? after_stack_check(walk, start) : start))
    return *point;
  throw Error(formatted("{} starts with an instruction that takes no probe",
                        describe_address(binary, start)),
              "Probe a later one, as in FUNCTION+OFFSET, or a caller.");
}

std::vector<NamedFunction> find_probe_points(const ProbedBinary& binary, std::string_view point) {
  if (const auto address = point.starts_with("0x") ? parse_number(point) : std::nullopt)
    return {{std::string(point), {checked_instruction(binary, ElfAddress{*address})}}};
  const size_t plus = point.rfind('+');
  const std::string_view number =
      plus != std::string_view::npos && plus > 0 ? point.substr(plus + 1) : "";
  const bool has_offset = parse_number(number).has_value();
  const u64 offset = parse_number(number).value_or(0);
  std::vector<NamedFunction> functions =
      find_functions(binary, has_offset ? point.substr(0, plus) : point);
  for (NamedFunction& function : functions) {
    if (has_offset) function.name += point.substr(plus);
    for (ElfAddress& start : function.starts) {
      const auto code = binary.code_around(start);
      if (has_offset && code && offset >= code->size)
        throw Error(formatted("'{}' lies beyond the function's {} bytes", printable(function.name),
                              code->size),
                    "Give a smaller offset.");
      start = offset != 0 ? checked_instruction(binary, start + offset)
                          : entry_point(binary, CodeWalk(binary, start), start);
    }
  }
  return functions;
}

}  // namespace reperf
