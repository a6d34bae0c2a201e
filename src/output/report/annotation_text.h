#pragma once

#include "analysis/report/code/annotation.h"

namespace reperf {

enum class AnnotationFigure : u8 { percent, samples, period };

/// What an instruction's percentage is a share of: perf's --percent-type.
struct PercentType {
  /// Of the whole recording, not of the function.
  bool is_global = false;
  /// Of samples, not of their periods.
  bool by_hits = false;

  bool operator==(const PercentType&) const = default;
};

struct AnnotationStyle {
  AnnotationFigure figure = AnnotationFigure::percent;
  PercentType percent;
  bool with_source = true;
  /// Each instruction's encoding.
  bool with_bytes = false;
  bool full_paths = false;
  /// As perf's --stdio2: no zeros, and offsets at the targets of jumps in place of all addresses.
  bool compact = false;
};

/// All that the user can say about annotations.
struct AnnotationOptions {
  CodeOptions code;
  AnnotationStyle style;
};

struct AnnotationLine {
  /// A cell for each event, and what follows them.
  std::string figures;
  std::string text;
  /// The instruction that it shows, or that it is the source of.
  size_t instruction = 0;
  /// The greatest of its events' shares, in percent; 0 for source text.
  double share = 0;
  bool is_source = false;
};

std::string annotation_title(const Annotation& annotation, const AnnotationStyle& style);
/// As wide as a line's figures.
std::string figures_heading(const Annotation& annotation, const AnnotationStyle& style);

/// What follows the figure on an instruction's line, and on the line of source before it.
std::string instruction_text(const AnnotatedInstruction& instruction);
std::string source_text(const AnnotatedInstruction& instruction);

/// A jump within the function is marked with its direction, ^ or v, and its target with >.
std::vector<AnnotationLine> annotation_lines(const Annotation& annotation,
                                             const AnnotationStyle& style);

/// The lines with a heading, to which `remark` is added.
std::string annotation_listing(const Annotation& annotation, const AnnotationStyle& style,
                               std::string_view remark, bool colors);

/// The source lines that have a noticeable share, heaviest first. Empty if none is known.
std::string source_line_summary(const Annotation& annotation, const AnnotationStyle& style);

}  // namespace reperf
