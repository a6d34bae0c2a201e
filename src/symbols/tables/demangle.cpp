#include "symbols/tables/demangle.h"

#include <absl/strings/ascii.h>
#include <algorithm>
#include <cstdlib>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>
#include "base/types.h"

// Keeps libiberty from declaring a basename that conflicts with the C library's.
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>
#include "symbols/tables/constrained_names.h"

// A mangled name refers back to its own parts, so each few bytes can double what it stands for.
// libiberty bounds its recursion, but neither its output nor its time. Its output comes through a
// callback, which ends the work when there is too much. Each demangler also has one loop that can
// run for years and print nothing, so names are checked for those beforehand.

namespace reperf {
namespace {

constexpr size_t kLongestDemangled = 64 * kKiB;
/// libiberty's own limit, which keeps its tables on the stack small.
constexpr size_t kLongestCppName = DEMANGLE_RECURSION_LIMIT / 2;
constexpr size_t kLongestRustName = 16 * kKiB;
/// The parts of a C++ name, each counted as often as it is referred to.
constexpr size_t kMostComponents = 2 * kLongestDemangled;
/// The same for LLVM's demangler, which prints all of a name before its length is known.
constexpr size_t kMostPrintedParts = 8 * kKiB;

struct OutputTooLong {};

std::optional<std::string> run_demangler(decltype(&::rust_demangle_callback) demangler,
                                         const char* name, int options = DMGL_AUTO) {
  const auto append = [](const char* text, size_t size, void* target) {
    std::string& output = *static_cast<std::string*>(target);
    // The demanglers keep their state on the stack, so they can be left like this.
    if (output.size() + size > kLongestDemangled) throw OutputTooLong{};
    output.append(text, size);
  };
  std::string plain;
  try {
    if (demangler(name, options, append, &plain) == 0) return std::nullopt;
  } catch (const OutputTooLong&) {
    return std::nullopt;
  }
  return plain;
}

/// Null stands for an absent part.
void push_parts(const demangle_component& whole, std::vector<const demangle_component*>& parts) {
  switch (whole.type) {
    case DEMANGLE_COMPONENT_NAME:
    case DEMANGLE_COMPONENT_TEMPLATE_PARAM:
    case DEMANGLE_COMPONENT_FUNCTION_PARAM:
    case DEMANGLE_COMPONENT_SUB_STD:
    case DEMANGLE_COMPONENT_BUILTIN_TYPE:
    case DEMANGLE_COMPONENT_EXTENDED_BUILTIN_TYPE:
    case DEMANGLE_COMPONENT_FIXED_TYPE:
    case DEMANGLE_COMPONENT_OPERATOR:
    case DEMANGLE_COMPONENT_CHARACTER:
    case DEMANGLE_COMPONENT_NUMBER:
    case DEMANGLE_COMPONENT_UNNAMED_TYPE: break;
    case DEMANGLE_COMPONENT_CTOR: parts.push_back(whole.u.s_ctor.name); break;
    case DEMANGLE_COMPONENT_DTOR: parts.push_back(whole.u.s_dtor.name); break;
    case DEMANGLE_COMPONENT_EXTENDED_OPERATOR:
      parts.push_back(whole.u.s_extended_operator.name);
      break;
    case DEMANGLE_COMPONENT_LAMBDA:
    case DEMANGLE_COMPONENT_DEFAULT_ARG: parts.push_back(whole.u.s_unary_num.sub); break;
    default: parts.insert(parts.end(), {whole.u.s_binary.left, whole.u.s_binary.right});
  }
}

/// Before it prints a pack expansion or a pack's size, libiberty searches the whole pattern.
bool hides_long_search(std::string_view name, bool with_parameters = false) {
  // Each reference starts with an S, and at most doubles the pattern.
  constexpr ptrdiff_t kHarmlessReferences = 12;
  const auto has = [&](std::string_view code) { return name.find(code) != std::string_view::npos; };
  if (std::ranges::count(name, 'S') <= kHarmlessReferences || !has("_Z") ||
      !(has("Dp") || has("sp") || has("sZ") || has("sP")))
    return false;

  void* memory = nullptr;
  std::vector<const demangle_component*> waiting{::cplus_demangle_v3_components(
      &name[name.find("_Z")], name.starts_with("_Z") && !with_parameters ? 0 : DMGL_PARAMS,
      &memory)};
  if (waiting[0] == nullptr) return true;
  const std::unique_ptr<void, decltype(&std::free)> owner(memory, std::free);
  for (size_t count = 0; !waiting.empty();) {
    const demangle_component* next = waiting.back();
    waiting.pop_back();
    if (next == nullptr) continue;
    if (++count > kMostComponents) return true;
    push_parts(*next, waiting);
  }
  return false;
}

/// In Rust's v0 scheme, "FG" or "DG" and a number declare that many lifetimes, and libiberty counts
/// through them even in the parts that it does not print. Real numbers have one digit. The same
/// letters can stand in an identifier, and only there does the name survive a change of the G.
bool hides_long_count(std::string_view name) {
  std::string changed;
  for (size_t at = 1; (at = name.find('G', at)) != std::string_view::npos && at + 2 < name.size();
       ++at) {
    const auto is_digit = [&](size_t index) {
      return absl::ascii_isalnum(static_cast<u8>(name[index]));
    };
    if ((name[at - 1] != 'F' && name[at - 1] != 'D') || !is_digit(at + 1) || !is_digit(at + 2))
      continue;
    if (changed.empty()) changed = name;
    changed[at] = 'H';
  }
  return !changed.empty() && !run_demangler(::rust_demangle_callback, changed.c_str());
}

}  // namespace

std::string demangle(const char* name) {
  const std::string_view mangled = name;
  const bool is_rust_v0 = mangled.starts_with("_R");
  if (!is_rust_v0 && !mangled.starts_with("_Z") && !mangled.starts_with("_GLOBAL_")) return name;
  if (mangled.size() > kLongestRustName || (is_rust_v0 && hides_long_count(mangled))) return name;
  // Rust's older scheme is a form of C++'s, so Rust goes first.
  auto plain = run_demangler(::rust_demangle_callback, name);
  if (plain) return std::move(*plain);
  if (is_rust_v0 || mangled.size() > kLongestCppName) return name;
  if (!hides_long_search(mangled)) plain = run_demangler(::cplus_demangle_v3_callback, name);
  if (!plain && mangled.starts_with("_Z")) plain = demangle_constrained(mangled, kMostPrintedParts);
  return plain && plain->size() <= kLongestDemangled ? std::move(*plain) : name;
}

std::string demangle_with_parameters(const char* name) {
  const std::string_view mangled = name;
  if (!mangled.starts_with("_Z") || mangled.size() > kLongestCppName ||
      hides_long_search(mangled, true))
    return demangle(name);
  auto plain = run_demangler(::cplus_demangle_v3_callback, name,
                             DMGL_AUTO | DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP);
  return plain ? std::move(*plain) : demangle(name);
}

}  // namespace reperf
