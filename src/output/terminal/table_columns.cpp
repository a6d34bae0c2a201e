#include "output/terminal/table_columns.h"

namespace reperf {
namespace {

/// On a narrower screen the number of samples is left out, and the gaps shrink.
constexpr size_t kRoomyScreen = 72;

bool is_figure_column(const ReportColumn& column) { return column.field.figure != Figure::none; }

bool can_be_cut(const ReportColumn& column) {
  return column.names_rows && !column.field.key->text_field.empty();
}

}  // namespace

TableColumns::TableColumns(const Profile& profile, const Histogram& histogram,
                           HistogramOptions options, ReportStyle style, const Layout& layout)
    : profile_(profile),
      histogram_(histogram),
      options_(std::move(options)),
      style_(std::move(style)),
      layout_(layout),
      gap_(layout.width.value_or(kRoomyScreen) >= kRoomyScreen ? 2 : 1) {
  options_.children = layout.has_totals;
  // A column stays even if a filter leaves it one value.
  options_.filter.comms = options_.filter.binaries = options_.filter.symbols = {};
  style_.show_samples = style_.show_samples || gap_ > 1;
  style_.show_metrics = true;
  style_.colors = false;
  columns_.emplace(profile, histogram, options_, style_);
  style_.widths = fitted_widths();
  columns_.emplace(profile, histogram, options_, style_);
}

size_t TableColumns::width_of(const ReportColumn& column) const {
  return is_figure_column(column)
             ? std::max(column.heading.size(), column.cell_width * layout_.events)
             : column.width;
}

std::vector<size_t> TableColumns::fitted_widths() const {
  constexpr size_t kSamplesWidth = 8;
  // A live table does not jump about as binaries come and go.
  constexpr size_t kLeastBinaryWidth = 23;
  constexpr size_t kLeastCutWidth = 6;
  constexpr size_t kRoomForLast = 26;
  const std::span<const ReportColumn> columns = columns_->all();
  // A tracepoint's fields give other events no column.
  if (columns.empty()) return {};
  std::vector<size_t> widths = style_.widths;
  widths.resize(columns.size());
  std::vector<size_t*> cuttable;
  size_t used = 1 + std::min(kRoomForLast, columns.back().width);
  for (size_t at = 0; at < columns.size(); ++at) {
    const ReportColumn& column = columns[at];
    size_t taken = width_of(column);
    if (widths[at] == 0 && column.field.figure == Figure::samples) {
      u64 most = 0;
      for (const Weight& total : histogram_.totals) most = std::max(most, total.samples);
      widths[at] = std::max(kSamplesWidth, 1 + std::to_string(most).size());
      taken = widths[at] * layout_.events;
    } else if (widths[at] == 0 && can_be_cut(column) && at + 1 < columns.size()) {
      taken = widths[at] = std::max(taken, column.field.key == &kBinaryKey ? kLeastBinaryWidth : 0);
      cuttable.push_back(&widths[at]);
    }
    used += gap_ + (at + 1 < columns.size() ? taken : 0);
  }
  for (; layout_.width && used > *layout_.width && !cuttable.empty(); --used) {
    size_t& widest =
        **std::ranges::max_element(cuttable, {}, [](const size_t* each) { return *each; });
    if (widest <= kLeastCutWidth) break;
    --widest;
  }
  return widths;
}

std::string TableColumns::heading() const {
  TextBuffer out;
  for (const ReportColumn& column : columns_->all()) {
    if (is_level(column)) break;
    out.repeat(' ', gap_ - (&column == columns_->all().data() ? 1 : 0));
    const Figure figure = column.field.figure;
    if (!is_figure_column(column)) {
      ReportColumns::write_heading(out, column);
    } else if (figure == Figure::children || figure == Figure::overhead) {
      out.right(figure == Figure::children ? "Total" : "Self", width_of(column));
    } else {
      out.right(column.heading, width_of(column));
    }
  }
  for (const auto& keys : histogram_.level_keys) {
    for (const Key* key : keys) {
      out.put(key != keys[0] ? "+" : &keys == histogram_.level_keys.data() ? "  " : " / ");
      out.put(trim(key->heading_for(histogram_.events_in(profile_))));
    }
  }
  return std::string(out.text().substr(0, out.text().find_last_not_of(' ') + 1));
}

std::string TableColumns::line(const Row& row, size_t depth) {
  const Histogram& level = histogram_.level(depth);
  const std::span<const ReportColumn> columns = columns_->all();
  TextBuffer out;
  for (const ReportColumn& column : columns) {
    if (is_level(column)) break;
    out.repeat(' ', gap_ - (&column == columns.data() ? 1 : 0));
    const size_t start = out.size();
    columns_->write(out, column, level, row, &column == &columns.back());
    // A group's other events may be there only for the metrics.
    if (is_figure_column(column) && layout_.events < level.events.count) {
      out.truncate(start + column.cell_width);
      out.pad_from(start, width_of(column));
    }
  }
  if (options_.hierarchy) {
    out.repeat(' ', 2 * depth);
    for (const Key* key : histogram_.level_keys[depth])
      out.put("  " + key->text(level.value(profile_, *key, row)));
  }
  return std::string(out.text().substr(0, out.text().find_last_not_of(' ') + 1));
}

}  // namespace reperf
