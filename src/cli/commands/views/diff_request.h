#pragma once

#include "cli/shared/export/disclosure.h"
#include "cli/shared/input/input_options.h"
#include "cli/shared/views/sort_options.h"
#include "cli/syntax/command.h"
#include "output/report/diff_text.h"

namespace reperf {

/// What `diff` compares, and where the result goes.
enum class DiffKind : u8 { rows, counts, page, picture, blocks, streams, dump };

bool has_branches_to_compare(const Recording& recording);

/// The options of `diff`.
struct DiffRequest {
  DiffStyle style;
  SortOptions sort;
  Disclosure disclosure;
  std::optional<std::string> page;
  std::optional<std::string> picture;
  std::optional<std::string> times;
  /// The value of --order. Without it, `style.file` has the default or a setting's value.
  std::optional<u32> order;
  bool relative = false;
  bool json = false;
  bool streams = false;
  /// Whether an option was given that means nothing for files of counts.
  bool shapes_profiles = false;

  OptionTable options(InputOptions& input);
  /// Notes the files in `style`, and throws if the options do not fit them or each other. Defaults
  /// from settings that do not fit give way.
  DiffKind settle(const InputOptions& input, const Arguments& paths,
                  std::span<const Recording> recordings, const OptionNames& typed);
  /// --time may have a part for each file.
  [[nodiscard]] SampleFilter filter(InputOptions& input, const Recording& recording,
                                    size_t file) const;
};

}  // namespace reperf
