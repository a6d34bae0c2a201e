#include "symbols/tables/constrained_names.h"

#ifdef REPERF_HAS_LLVM_DEMANGLER

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <memory_resource>
#include <vector>

// LLVM's demangler is a template in one header. It gets a namespace of ours, since a program may
// link another LLVM beside this library, and it must not abort on a name from a binary.
#define DEMANGLE_ASSERT(holds, message) static_cast<void>(0)
#include <llvm/Demangle/DemangleConfig.h>
#undef DEMANGLE_NAMESPACE_BEGIN
#define DEMANGLE_NAMESPACE_BEGIN \
  namespace reperf {             \
  namespace itanium {
#include <llvm/Demangle/ItaniumDemangle.h>

namespace reperf {

/// The header leaves this to its user. A discriminator is _ and a digit, or __, a number and _.
const char* itanium::parse_discriminator(const char* first, const char* last) {
  const std::string_view rest(first, last);
  if (rest.size() >= 2 && rest[0] == '_' && rest[1] >= '0' && rest[1] <= '9') return first + 2;
  const size_t end = rest.starts_with("__") ? rest.find_first_not_of("0123456789", 2) : rest.size();
  return end < rest.size() && rest[end] == '_' ? first + end + 1 : first;
}

namespace {

using itanium::Node;

/// The allocator that the parser asks for, by its names.
class NodeArena {
 public:
  void reset() { memory_.release(); }

  template <class T, class... Arguments>
  T* makeNode(Arguments&&... arguments) {
    return new (memory_.allocate(sizeof(T), alignof(T))) T(std::forward<Arguments>(arguments)...);
  }

  void* allocateNodeArray(size_t count) {
    longest_list_ = std::max(longest_list_, count);
    return memory_.allocate((count + 1) * sizeof(void*), alignof(void*));
  }

  [[nodiscard]] size_t longest_list() const { return longest_list_; }

 private:
  std::pmr::monotonic_buffer_resource memory_;
  size_t longest_list_ = 1;
};

/// Whether printing visits at most `room` parts. It has no bound of its own, a part is printed as
/// often as it is referred to, and the pattern of a pack once for each of the pack's elements.
bool is_short_to_print(const Node* name, size_t longest_pack, size_t room) {
  std::vector<std::pair<const Node*, size_t>> waiting{{name, 1}};
  while (!waiting.empty()) {
    const Node* node = waiting.back().first;
    size_t times = waiting.back().second;
    waiting.pop_back();
    if (node == nullptr) continue;
    if (__builtin_sub_overflow(room, times, &room)) return false;
    const Node::Kind kind = node->getKind();
    if (kind == Node::KParameterPackExpansion || kind == Node::KSizeofParamPackExpr ||
        kind == Node::KFoldExpr)
      times *= longest_pack;
    const auto push = [&]<class Member>(const Member& member) {
      if constexpr (std::is_convertible_v<Member, const Node*>) {
        waiting.emplace_back(member, times);
      } else if constexpr (std::is_same_v<Member, itanium::NodeArray>) {
        for (const Node* element : member) waiting.emplace_back(element, times);
      }
    };
    node->visit([&]<class Kind>(const Kind* part) {
      if constexpr (std::is_same_v<Kind, itanium::ForwardTemplateReference>) {
        push(part->Ref);
      } else {
        part->match([&](const auto&... members) { (push(members), ...); });
      }
    });
  }
  return true;
}

}  // namespace

std::optional<std::string> demangle_constrained(std::string_view name, size_t most_parts) {
  itanium::ManglingParser<NodeArena> parser(name.begin(), name.end());
  const Node* root = parser.parse(false);
  if (root == nullptr || !is_short_to_print(root, parser.ASTAllocator.longest_list(), most_parts))
    return std::nullopt;
  itanium::OutputBuffer text;
  root->print(text);
  const std::unique_ptr<char, decltype(&std::free)> owner(text.getBuffer(), std::free);
  return owner ? std::optional(std::string(owner.get(), text.getCurrentPosition())) : std::nullopt;
}

}  // namespace reperf

#else

std::optional<std::string> reperf::demangle_constrained(std::string_view /*name*/,
                                                        size_t /*most_parts*/) {
  return std::nullopt;
}

#endif
