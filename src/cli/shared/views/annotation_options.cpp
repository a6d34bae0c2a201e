#include "cli/shared/views/annotation_options.h"

#include "cli/syntax/choices.h"

namespace reperf {
namespace {

constexpr auto kAssemblySyntaxes = word_table<AssemblySyntax>(
    "syntax", {{"att", AssemblySyntax::att}, {"intel", AssemblySyntax::intel}});
constexpr auto kPercentTypes =
    word_table<PercentType>("type of percentage", {{"local-period", {false, false}},
                                                   {"global-period", {true, false}},
                                                   {"local-hits", {false, true}},
                                                   {"global-hits", {true, true}}});

}  // namespace

OptionTable annotation_options(AnnotationOptions& options) {
  return {
      choice_option("M,disassembler-style", "SYNTAX", "Write x86 instructions as {}",
                    kAssemblySyntaxes, options.code.syntax),
      flag("source", "Show source lines among instructions (default; --no-source)",
           options.style.with_source),
      flag("asm-raw", "Show the bytes of each instruction", options.style.with_bytes),
      choice_option("percent-type", "TYPE",
                    "An instruction's share is of its function or of all, by period or samples: {}",
                    kPercentTypes, options.style.percent),
      text_option("prefix", "DIRECTORY", "Look for source files below this",
                  options.code.source_prefix),
      number_option("prefix-strip", "N", "First take N folders off the start of their paths",
                    options.code.stripped_folders),
      valued("objdump", "PROGRAM", "Has no effect: reperf disassembles by itself",
             [](std::string_view) {}),
  };
}

}  // namespace reperf
