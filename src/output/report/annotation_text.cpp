#include "output/report/annotation_text.h"

#include "base/formatted.h"
#include "base/text.h"

namespace reperf {
std::string annotation_title(const Annotation& annotation) {
  const u64 lost = annotation.losses.samples;
  return formatted("{} in {}: {} of {}{}", annotation.function, annotation.module,
                   counted(annotation.total.samples, "sample"), annotation.event,
                   lost > 0 ? formatted(" (the recording lost {})", lost) : "");
}

std::string source_text(const AnnotatedInstruction& instruction) {
  return formatted(" : {}  {}", instruction.location, instruction.source);
}

std::string instruction_text(const AnnotatedInstruction& instruction) {
  const auto& target = instruction.target;
  const char direction = !target ? ' ' : *target > instruction.address ? 'v' : '^';
  return formatted(" : {} {:>6x}: {} {}", instruction.is_target ? '>' : ' ',
                   raw(instruction.address), direction, instruction.text);
}

std::vector<AnnotationLine> annotation_lines(const Annotation& annotation, AnnotationFigure figure,
                                             bool with_source) {
  std::vector<AnnotationLine> lines;
  for (const AnnotatedInstruction& each : annotation.instructions) {
    if (with_source && !each.location.empty())
      lines.push_back({formatted("{:8}{}", "", source_text(each)), 0, true});
    const double share = percent_of(each.weight.period, annotation.total.period);
    const std::string value =
        figure == AnnotationFigure::percent
            ? formatted("{:.2f}", share)
            : std::to_string(figure == AnnotationFigure::samples ? each.weight.samples
                                                                 : each.weight.period);
    lines.push_back({formatted("{:>8}{}", value, instruction_text(each)), share});
  }
  return lines;
}

}  // namespace reperf
