#include "output/export/svg_sheet.h"

#include "base/strings/formatted.h"
#include "output/text/escaping.h"

namespace reperf {
namespace {

constexpr int kSheetWidth = 1200;
constexpr int kSheetMargin = 12;
constexpr double kSheetInnerWidth = kSheetWidth - 2 * kSheetMargin;
constexpr int kBoxPitch = 17;
constexpr int kSheetFontSize = 12;
/// A character's width for each pixel of font size, in the usual monospaced fonts, rounded up.
constexpr double kCharacterAspect = 0.61;
constexpr size_t kLongestTooltipName = 240;

/// The text as XML, cut to that many columns. Any character outside ASCII counts as two.
std::string xml_text(std::string_view raw_text, size_t columns) {
  // No byte past these can show, and a name may have megabytes.
  const std::string text = printable(raw_text.substr(0, 4 * (columns + 2)));
  size_t used = 0;
  size_t size_before_dots = 0;
  for (size_t at = 0; at < text.size();) {
    const int length = std::max(1, std::countl_one(static_cast<u8>(text[at])));
    at += length;
    used += length > 1 ? 2 : 1;
    if (used > columns) return xml_escaped(text.substr(0, size_before_dots)) + "…";
    if (used < columns) size_before_dots = at;
  }
  return xml_escaped(text);
}

size_t columns_in(double pixels, int font_size) {
  return static_cast<size_t>(std::max(0.0, pixels) / (kCharacterAspect * font_size));
}

}  // namespace

SvgSheet::SvgSheet(std::string title) : title_(std::move(title)) {
  add_line(title_, 16, R"(class="strong" fill="#1b2030" font-weight="bold")");
}

void SvgSheet::add_line(std::string_view text, int size, std::string_view attributes) {
  bottom_ += size + 7;
  body_.put(formatted(R"(<text x="{}" y="{}" font-size="{}" {}>{}</text>)"
                      "\n",
                      kSheetMargin, bottom_, size, attributes,
                      xml_text(text, columns_in(kSheetInnerWidth, size))));
}

void SvgSheet::add_heading(std::string_view text) {
  bottom_ += 8;
  add_line(text, 14, R"(class="strong" fill="#1b2030" font-weight="bold")");
}

void SvgSheet::add_remark(std::string_view text) {
  add_line(text, kSheetFontSize, R"(class="faint" fill="#535c70")");
}

void SvgSheet::add_legend(std::span<const LegendEntry> entries) {
  bottom_ += kSheetFontSize + 9;
  double left = kSheetMargin;
  for (const auto& [name, colour] : entries) {
    body_.put(formatted(R"(<rect x="{:.0f}" y="{}" width="12" height="12" rx="2" fill="{}"/>)"
                        R"(<text x="{:.0f}" y="{}" class="faint" fill="#535c70">{}</text>)"
                        "\n",
                        left, bottom_ - 10, colour, left + 17, bottom_,
                        xml_text(name, name.size())));
    left += 34 + static_cast<double>(name.size()) * kCharacterAspect * kSheetFontSize;
  }
}

void SvgSheet::start_block(u32 rows) { bottom_ += 10 + static_cast<int>(rows) * kBoxPitch; }

void SvgSheet::add_box(const Box& box) {
  constexpr size_t kFewestColumns = 3;
  const double left = kSheetMargin + box.left * kSheetInnerWidth;
  const double width = box.width * kSheetInnerWidth;
  const int top = bottom_ - static_cast<int>(box.row + 1) * kBoxPitch;
  body_.put(formatted(R"(<g><title>{}{}</title>)"
                      R"(<rect x="{:.1f}" y="{}" width="{:.1f}" height="{}" rx="2" fill="{}"/>)",
                      xml_text(box.name, kLongestTooltipName),
                      xml_text(box.details, kLongestTooltipName), left, top,
                      width > 2 ? width - 0.6 : width, kBoxPitch - 1, box.colour));
  if (const size_t columns = columns_in(width - 6, kSheetFontSize); columns >= kFewestColumns)
    body_.put(formatted(R"(<text x="{:.1f}" y="{}">{}</text>)", left + 3, top + kSheetFontSize,
                        xml_text(box.name, columns)));
  body_.put("</g>\n");
}

void SvgSheet::write(const Sink& sink) {
  sink(formatted(
      R"(<?xml version="1.0" encoding="UTF-8"?>
<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" role="img")"
      R"( font-family="ui-monospace,Menlo,Consolas,'DejaVu Sans Mono',monospace" font-size="{2}")"
      R"( fill="#10131a">
<title>{3}</title>
<style>g:hover rect{{stroke:#2563eb}}@media(prefers-color-scheme:dark){{)"
      R"(.sheet{{fill:#191d27}}.strong{{fill:#e4e7ee}}.faint{{fill:#a5adc0}}}}</style>
<rect class="sheet" width="{0}" height="{1}" rx="6" fill="#fafbfc"/>
)",
      kSheetWidth, bottom_ + kSheetMargin, kSheetFontSize, xml_text(title_, kLongestTooltipName)));
  body_.put("</svg>\n");
  body_.flush_to(sink);
}

}  // namespace reperf
