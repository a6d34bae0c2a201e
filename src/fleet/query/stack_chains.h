#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>
#include <optional>

#include "analysis/profile/profile.h"

namespace reperf {

/// Turns the texts of a store's stacks into a profile's frames.
class StackChains {
 public:
  /// A part of the profile's `frames`, never empty.
  struct Chain {
    u32 first = 0;
    u32 count = 0;
  };

  /// Without `call_chains`, only the innermost frame of each stack is kept.
  StackChains(Profile& profile, bool call_chains) : profile_(profile), call_chains_(call_chains) {}

  /// The first texts for an id stay. A frame that `binaries` or `kinds` has nothing for gets no
  /// binary, or the kind `other`.
  void add(i64 id, std::string_view stack, std::string_view binaries, std::string_view kinds);
  [[nodiscard]] std::optional<Chain> find(i64 id) const;
  /// A chain of one frame that stands for no code.
  Chain named(std::string_view name);

 private:
  void push_frame(std::string_view name, std::string_view binary, char kind);

  Profile& profile_;
  bool call_chains_;
  absl::flat_hash_map<i64, Chain> chains_;
  /// Its keys view `names_`.
  absl::flat_hash_map<std::tuple<std::string_view, std::string_view, char>, PlaceId> places_;
  std::deque<std::string> names_;
};

}  // namespace reperf
