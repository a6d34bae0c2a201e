#include "output/report/annotation_text.h"

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "format/tracepoints/pointer_text.h"
#include "output/report/table_fields.h"

namespace reperf {
namespace {

constexpr size_t kAnnotationCellWidth = 8;

/// One for each event.
class AnnotationCells {
 public:
  AnnotationCells(const Annotation& annotation, const AnnotationStyle& style)
      : events_(annotation.events), style_(style) {
    for (const AnnotatedEvent& event : events_) {
      const size_t gap = &event == events_.data() ? 0 : 1;
      cell_ = std::max(cell_, gap + figure(event, event.in_function).size());
    }
  }

  [[nodiscard]] size_t width() const { return cell_ * events_.size(); }

  void add(AnnotationLine& line, size_t member, const Weight& weight) const {
    const AnnotatedEvent& event = events_[member];
    line.share = std::max(line.share, share(event, weight));
    line.figures += formatted(
        "{:>{}}", style_.compact && weight.samples == 0 ? "" : figure(event, weight), cell_);
  }

 private:
  [[nodiscard]] double share(const AnnotatedEvent& event, const Weight& weight) const {
    const Weight& whole = style_.percent.is_global ? event.in_recording : event.in_function;
    return style_.percent.by_hits ? percent_of(weight.samples, whole.samples)
                                  : percent_of(weight.period, whole.period);
  }
  [[nodiscard]] std::string figure(const AnnotatedEvent& event, const Weight& weight) const {
    if (style_.figure == AnnotationFigure::percent)
      return formatted("{:.2f}", share(event, weight));
    return std::to_string(style_.figure == AnnotationFigure::samples ? weight.samples
                                                                     : weight.period);
  }

  std::span<const AnnotatedEvent> events_;
  const AnnotationStyle& style_;
  size_t cell_ = kAnnotationCellWidth;
};

std::string assembly_text(const AnnotatedInstruction& instruction, std::string_view operands) {
  return std::string(trim(formatted("{:<7} {}", instruction.mnemonic, operands)));
}

std::string full_instruction(const AnnotatedInstruction& instruction, std::string_view bytes) {
  const auto& target = instruction.target;
  const char direction = !target ? ' ' : *target > instruction.address ? 'v' : '^';
  const std::string& name = instruction.target_name;
  return formatted(" : {} {:>6x}: {} {}{}{}", instruction.is_target ? '>' : ' ',
                   raw(instruction.address), direction, bytes,
                   assembly_text(instruction, instruction.operands),
                   name.empty() ? "" : formatted(" <{}>", name));
}

std::string_view flow_arrow(const AnnotatedInstruction& instruction) {
  if (instruction.flow == ControlFlow::returns) return "←";
  if (instruction.flow == ControlFlow::goes_on) return " ";
  if (instruction.flow == ControlFlow::calls || !instruction.target) return "→";
  return *instruction.target > instruction.address ? "↓" : "↑";
}

std::string compact_instruction(const Annotation& annotation, const AnnotatedInstruction& each,
                                std::string_view bytes) {
  std::string operands = each.operands;
  // Where it leads is said in place of the address, which is the last operand.
  if (each.target || each.callee.function != SymbolIndex::none)
    operands.erase(operands.rfind(' ') + 1);
  if (each.target && each.flow == ControlFlow::jumps) {
    operands += formatted("{:x}", *each.target - annotation.instructions[0].address);
  } else {
    operands += (operands.empty() || operands.ends_with(' ') ? "" : " ") + each.target_name;
  }
  return formatted(" {:>6} {} {}{}",
                   each.is_target ? formatted("{:x}:", annotation.offset_of(each)) : "",
                   flow_arrow(each), bytes, assembly_text(each, operands));
}

std::string located_source(const AnnotatedInstruction& instruction, u32 line, std::string_view text,
                           const AnnotationStyle& style) {
  const std::string& location = instruction.location;
  return formatted("{}{}:{}{}{}", style.compact ? "  " : " : ",
                   style.full_paths ? instruction.file : location.substr(0, location.rfind(':')),
                   line, text.empty() ? "" : "  ", text);
}

std::string describe_percent_type(PercentType type) {
  return formatted("{} {}", type.is_global ? "global" : "local", type.by_hits ? "hits" : "period");
}

std::string compact_heading(const Annotation& annotation, const AnnotationStyle& style,
                            std::string_view remark) {
  Weight sum;
  std::vector<std::string_view> names;
  for (const AnnotatedEvent& event : annotation.events) {
    sum += event.in_function;
    names.push_back(event.name);
  }
  const u64 lost = annotation.losses.samples;
  return formatted(
      "Samples: {} of event{} '{}', Event count (approx.): {}, [percent: {}]{}\n{}() {}{}\n{}\n",
      sum.samples, names.size() > 1 ? "s" : "", join(names, ", "), sum.period,
      describe_percent_type(style.percent),
      lost > 0 ? formatted(" (the recording lost {})", lost) : "", annotation.function,
      annotation.path, remark, trim(figures_heading(annotation, style)));
}

}  // namespace

std::string annotation_title(const Annotation& annotation, const AnnotationStyle& style) {
  std::vector<std::string> counts;
  counts.reserve(annotation.events.size());
  for (const AnnotatedEvent& event : annotation.events)
    counts.push_back(
        formatted("{} of {}", counted(event.in_function.samples, "sample"), event.name));
  if (style.percent != PercentType{} && style.figure == AnnotationFigure::percent)
    counts.push_back("percent: " + describe_percent_type(style.percent));
  const u64 lost = annotation.losses.samples;
  return formatted("{} in {}: {}{}", annotation.function,
                   style.full_paths ? annotation.path : annotation.module, join(counts, ", "),
                   lost > 0 ? formatted(" (the recording lost {})", lost) : "");
}

std::string figures_heading(const Annotation& annotation, const AnnotationStyle& style) {
  return formatted("{:>{}}", std::to_array({"Percent", "Samples", "Period"})[raw(style.figure)],
                   AnnotationCells(annotation, style).width());
}

std::string source_text(const AnnotatedInstruction& instruction) {
  return located_source(instruction, instruction.line, instruction.source, {});
}

std::string instruction_text(const AnnotatedInstruction& instruction) {
  return full_instruction(instruction, "");
}

std::vector<AnnotationLine> annotation_lines(const Annotation& annotation,
                                             const AnnotationStyle& style) {
  const AnnotationCells cells(annotation, style);
  size_t longest = 0;
  for (const AnnotatedInstruction& each : annotation.instructions)
    longest = std::max(longest, each.bytes.size());
  std::vector<AnnotationLine> lines;
  for (size_t index = 0; index < annotation.instructions.size(); ++index) {
    const AnnotatedInstruction& each = annotation.instructions[index];
    const auto add_line = [&](std::string text) -> AnnotationLine& {
      AnnotationLine& line = lines.emplace_back();
      line.text = std::move(text);
      line.instruction = index;
      return line;
    };
    const auto add_source = [&](u32 number, std::string_view text) {
      AnnotationLine& line = add_line(located_source(each, number, text, style));
      line.figures.assign(cells.width(), ' ');
      line.is_source = true;
    };
    if (style.with_source && !each.location.empty()) {
      u32 number = each.line - static_cast<u32>(each.source_before.size());
      for (const std::string& text : each.source_before) add_source(number++, text);
      add_source(each.line, each.source);
    }
    const std::string bytes =
        style.with_bytes ? formatted("{:<{}}", hex_bytes(each.bytes, " "), 3 * longest + 1) : "";
    AnnotationLine& line = add_line(style.compact ? compact_instruction(annotation, each, bytes)
                                                  : full_instruction(each, bytes));
    for (size_t member = 0; member < annotation.events.size(); ++member)
      cells.add(line, member, annotation.events[member].weights[index]);
  }
  return lines;
}

std::string annotation_listing(const Annotation& annotation, const AnnotationStyle& style,
                               std::string_view remark, bool colors) {
  const std::string title = formatted("{} | {}{}", figures_heading(annotation, style),
                                      annotation_title(annotation, style), remark);
  std::string text = style.compact ? compact_heading(annotation, style, remark)
                                   : formatted("{}\n{}\n", title, std::string(title.size(), '-'));
  for (const AnnotationLine& line : annotation_lines(annotation, style)) {
    const std::string_view color = colors ? color_for(line.share) : "";
    text +=
        formatted("{}{}{}{}\n", color, line.figures, color.empty() ? "" : kEndOfColor, line.text);
  }
  return text + '\n';
}

std::string source_line_summary(const Annotation& annotation, const AnnotationStyle& style) {
  const AnnotationCells cells(annotation, style);
  std::string text;
  for (const auto& [first, weights] : weights_by_line(annotation)) {
    AnnotationLine line;
    for (size_t member = 0; member < weights.size(); ++member)
      cells.add(line, member, weights[member]);
    if (line.share >= kWarmShare)
      text += line.figures + located_source(*first, first->line, first->source, style) + '\n';
  }
  return text.empty() ? text
                      : formatted("The hottest lines of {}:\n{}\n", annotation.function, text);
}

}  // namespace reperf
