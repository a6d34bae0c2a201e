#pragma once

#include "analysis/report/annotation.h"

namespace reperf {

struct AnnotationLine {
  std::string text;
  /// Of the function's samples, in percent; 0 for source text.
  double share = 0;
  bool is_source = false;
};

enum class AnnotationFigure : u8 { percent, samples, period };

std::string annotation_title(const Annotation& annotation);

/// What follows the figure on an instruction's line, and on the line of source before it.
std::string instruction_text(const AnnotatedInstruction& instruction);
std::string source_text(const AnnotatedInstruction& instruction);

/// A jump within the function is marked with its direction, ^ or v, and its target with >.
std::vector<AnnotationLine> annotation_lines(const Annotation& annotation, AnnotationFigure figure,
                                             bool with_source);

}  // namespace reperf
