#pragma once

#include <memory>

#include "cli/syntax/command.h"

namespace reperf {

/// Options that may stand before a subcommand's name, and are passed on to the subcommand. Copies
/// share what was given.
class EarlyOptions {
 public:
  /// `parent` is the command's name, for messages.
  explicit EarlyOptions(std::string_view parent) : parent_(parent) {}

  /// Without a `value_name`, it is a flag.
  [[nodiscard]] Option option(std::string_view names, std::string_view value_name,
                              std::string_view help) const;
  /// Making it throws if it lacks one of the options that were given.
  [[nodiscard]] Subcommand subcommand(std::string_view name, std::string_view summary,
                                      std::function<Command()> make) const;

 private:
  /// Long names, with their values.
  using Given = std::vector<std::pair<std::string_view, std::string>>;

  std::string_view parent_;
  std::shared_ptr<Given> given_ = std::make_shared<Given>();
};

}  // namespace reperf
