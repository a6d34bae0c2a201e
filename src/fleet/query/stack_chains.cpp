#include "fleet/query/stack_chains.h"

#include <cstring>

#include "base/strings/text.h"
#include "fleet/store/layout.h"

namespace reperf {
namespace {

constexpr char kNoCodeLetter = kKindLetters[raw(CodeKind::other)];

/// Removes and returns what follows the last ';'.
std::string_view take_innermost(std::string_view& names) {
  if (names.empty()) return {};
  const auto* separator = static_cast<const char*>(::memrchr(names.data(), ';', names.size()));
  if (separator == nullptr) return std::exchange(names, {});
  const auto at = static_cast<size_t>(separator - names.data());
  return std::exchange(names, names.substr(0, at)).substr(at + 1);
}

}  // namespace

void StackChains::push_frame(std::string_view name, std::string_view binary, char kind) {
  auto known = places_.find({name, binary, kind});
  if (known == places_.end()) {
    const size_t letter = std::min<size_t>(kKindLetters.find(kind), raw(CodeKind::other));
    const PlaceId place{static_cast<u32>(profile_.places.size())};
    profile_.places.push_back(
        profile_.synthetic_place({name.empty() ? "[unknown]" : printable(name), printable(binary),
                                  static_cast<CodeKind>(letter)}));
    const std::string_view kept_name = names_.emplace_back(name);
    const std::string_view kept_binary = names_.emplace_back(binary);
    known = places_.try_emplace({kept_name, kept_binary, kind}, place).first;
  }
  profile_.frames.push_back(known->second);
}

void StackChains::add(i64 id, std::string_view stack, std::string_view binaries,
                      std::string_view kinds) {
  const auto [chain, is_new] = chains_.try_emplace(id);
  if (!is_new) return;
  const size_t first = profile_.frames.size();
  size_t kinds_left = kinds.size();
  do {
    push_frame(take_innermost(stack), take_innermost(binaries),
               kinds_left > 0 ? kinds[--kinds_left] : kNoCodeLetter);
  } while (call_chains_ && !stack.empty());
  chain->second = {static_cast<u32>(first), static_cast<u32>(profile_.frames.size() - first)};
}

std::optional<StackChains::Chain> StackChains::find(i64 id) const {
  const auto chain = chains_.find(id);
  return chain != chains_.end() ? std::optional(chain->second) : std::nullopt;
}

StackChains::Chain StackChains::named(std::string_view name) {
  push_frame(name, {}, kNoCodeLetter);
  return {static_cast<u32>(profile_.frames.size() - 1), 1};
}

}  // namespace reperf
