#include "output/report/report_columns.h"

#include "analysis/keys/address_labels.h"
#include "base/strings/formatted.h"
#include "base/threads/parallel.h"
#include "output/report/metric_cells.h"
#include "output/report/table_fields.h"
#include "output/text/characters.h"

namespace reperf {
namespace {

constexpr size_t kClassWidth = 7;
/// Of what --verbose puts before a symbol.
constexpr size_t kOriginWidth = 21;

/// As in "--- D-TLB ----".
std::string title_over(std::string_view name, size_t width) {
  if (width < name.size() + 4) return formatted("{:>{}}", name, width);
  return formatted("{:-^{}}", formatted(" {} ", name), width);
}

std::string shortened_cycles(u64 cycles) {
  if (cycles < 1000) return std::to_string(cycles);
  const bool is_large = cycles >= 1'000'000;
  return formatted("{:.1f}{}", static_cast<double>(cycles) / (is_large ? 1e6 : 1e3),
                   is_large ? 'M' : 'K');
}

/// perf's letter for the kind of table that a name is from.
char origin_letter(const KeyValue& symbol) {
  if (symbol.binary == nullptr || symbol.text.empty()) return '!';
  switch (symbol.binary->identity().kind) {
    case BinaryKind::kernel: return 'k';
    case BinaryKind::module: return 'K';
    case BinaryKind::jit:
    case BinaryKind::jitdump: return 'j';
    default: return 'd';
  }
}

/// Where the function starts in its binary.
void write_origin(TextBuffer& out, const KeyValue& symbol) {
  auto offset = static_cast<u64>(symbol.number);
  if (symbol.binary == nullptr || offset == Place::kAnywhere) {
    offset = 0;
  } else if (!symbol.text.empty()) {
    offset = raw(start_of_function(*symbol.binary, SymbolIndex{static_cast<u32>(offset)}));
  }
  out.put(formatted("{:<18} {} ", prefixed_hex(offset), origin_letter(symbol)));
}

std::string added_cell(const AddedFigure& figure, const Histogram& level, const Row& row) {
  const std::optional<double> value = figure.value(level, row);
  return value ? formatted("{:.{}f}{}", *value, figure.decimals, figure.suffix) : "no data";
}

}  // namespace

std::optional<std::string> sole_value(const Key* key, const SampleFilter& filter) {
  const NameSet* names = nullptr;
  if (key == &kCommKey) names = &filter.comms;
  if (key == &kBinaryKey || key == &kBinaryPathKey) names = &filter.binaries;
  if (key == &kSymbolKey) names = &filter.symbols;
  return names != nullptr && names->size() == 1 ? std::optional(*names->begin()) : std::nullopt;
}

ReportColumns::ReportColumns(const Profile& profile, const Histogram& histogram,
                             const HistogramOptions& options, const ReportStyle& style)
    : profile_(profile),
      histogram_(histogram),
      options_(options),
      style_(style),
      separator_(style.separator.value_or("")) {
  const auto is_pointless = [&](const Key* key) {
    return !options.hierarchy && sole_value(key, options.filter).has_value();
  };
  // One key always remains.
  const bool keeps_all = std::ranges::all_of(options.keys, is_pointless);
  for (const Field& field : table_fields(options, style)) {
    if (keeps_all || !is_pointless(field.key)) add_column(field);
  }
  if (options.hierarchy)
    std::stable_partition(columns_.begin(), columns_.end(),
                          [](const ReportColumn& column) { return !column.names_rows; });
  if (style.show_metrics) add_metrics();
  if (style.added_figures) add_figures();
  measure_keys();
  apply_widths();
  last_percents_.resize(columns_.size() * histogram.events.count);
}

void ReportColumns::add_column(const Field& field) {
  ReportColumn column;
  column.field = field;
  if (field.key == nullptr) {
    const FigureLook look = look_of(field.figure, options_);
    column.heading = look.heading;
    column.cell_width = look.width;
  } else {
    column.heading = field.key->heading_for(histogram_.events_in(profile_));
    column.names_rows = !options_.sums(*field.key);
    if (!column.names_rows && field.key->in_row == InRow::shares) find_classes(column);
  }
  column.width = std::max(column.heading.size(), column.cell_width * histogram_.events.count);
  if (!column.heading.empty()) columns_.push_back(std::move(column));
}

void ReportColumns::add_metrics() {
  auto position = std::ranges::find_if(columns_, &ReportColumn::names_rows);
  for (const BoundMetric& metric : histogram_.metrics) {
    ReportColumn column;
    column.metric = &metric;
    column.heading = metric.metric.name;
    column.width = metric_width(metric);
    position = columns_.insert(position, std::move(column)) + 1;
  }
}

void ReportColumns::add_figures() {
  auto position = std::ranges::find_if(columns_, &ReportColumn::names_rows);
  for (AddedFigure& figure : style_.added_figures(profile_, histogram_)) {
    ReportColumn column;
    column.heading = figure.heading;
    column.width = column.heading.size();
    for (size_t depth = 0; depth <= histogram_.upper_levels.size(); ++depth) {
      const Histogram& level = histogram_.level(depth);
      for (const Row& row : level.rows)
        column.width = std::max(column.width, added_cell(figure, level, row).size());
    }
    column.added = std::move(figure);
    position = columns_.insert(position, std::move(column)) + 1;
  }
}

void ReportColumns::find_classes(ReportColumn& column) const {
  const Key& key = *column.field.key;
  column.heading.clear();
  for (u32 index = 0; index < key.classes.size(); ++index) {
    if (std::ranges::none_of(histogram_.rows, [&](const Row& row) {
          return histogram_.sums.of(key, {row.number, 0})[index] > 0;
        }))
      continue;
    column.classes.push_back(index);
    column.heading += formatted("{:>{}}", key.classes[index], kClassWidth);
  }
  column.title = title_over(key.heading, column.heading.size());
}

void ReportColumns::look_ahead(const Row& row) const {
  constexpr ptrdiff_t kRows = 4;
  if (&histogram_.rows.back() - &row < 2 * kRows) return;
  __builtin_prefetch(&profile_.label_sets[raw((&row)[2 * kRows].labels)]);
  prefetch_labels(profile_.label_sets[raw((&row)[kRows].labels)]);
}

void ReportColumns::measure_keys() {
  // This is where most names are demangled.
  constexpr size_t kLeastRowsInPart = 512;
  const std::span<const Row> rows = histogram_.rows;
  const size_t parts =
      std::min<size_t>(rows.size() / kLeastRowsInPart + 1, size_t{8} * options_.jobs);
  std::vector<std::vector<size_t>> of_part(parts);
  parallel_for(parts, options_.jobs, [&](size_t part, unsigned) {
    const auto [first, end] = share_of(rows.size(), part, parts);
    of_part[part] = widths_for(rows.subspan(first, end - first));
  });
  for (size_t at = 0; at < columns_.size(); ++at) {
    ReportColumn& column = columns_[at];
    const size_t more = style_.verbose && column.field.key == &kSymbolKey ? kOriginWidth : 0;
    for (const std::vector<size_t>& widths : of_part)
      column.width = std::max(column.width, widths[at] + more);
  }
}

/// In one pass, since the labels of a large table miss the cache.
std::vector<size_t> ReportColumns::widths_for(std::span<const Row> rows) const {
  constexpr size_t kAddressWidth = 16;
  // perf makes room for an address as the binary, though it prints those as symbols.
  const bool room_for_address =
      options_.keys.has(kSymbolKey) && !style_.separator && options_.filter.binaries.empty();
  std::vector<size_t> widths(columns_.size());
  std::vector<std::pair<const Key*, size_t*>> keys;
  for (size_t at = 0; at < columns_.size(); ++at) {
    if (columns_[at].field.key != nullptr && columns_[at].classes.empty())
      keys.emplace_back(columns_[at].field.key, &widths[at]);
  }
  std::vector<bool> measured(profile_.label_sets.size());
  const Place* last = nullptr;
  for (const Row& row : rows) {
    look_ahead(row);
    const bool new_labels = !measured[raw(row.labels)];
    const bool new_place =
        last == nullptr || last->named() || row.place.named() || last->binary != row.place.binary;
    measured[raw(row.labels)] = true;
    last = &row.place;
    for (const auto& [key, width] : keys) {
      if (key->is_of_sample() ? !new_labels && key->in_row == InRow::as_it_is : !new_place)
        continue;
      *width = std::max(*width, key->width(histogram_.value(profile_, *key, row)));
      if (key == &kBinaryKey && room_for_address && !row.place.named())
        *width = std::max(*width, kAddressWidth);
    }
  }
  return widths;
}

void ReportColumns::apply_widths() {
  for (size_t at = 0; at < std::min(columns_.size(), style_.widths.size()); ++at) {
    ReportColumn& column = columns_[at];
    const size_t width = style_.widths[at];
    if (width == 0 || !column.classes.empty()) continue;
    if (column.field.key != nullptr) {
      column.width = width;
      column.heading.resize(std::min(width, column.heading.size()));
      // A number that is cut would be another number.
      column.is_fixed = !column.field.key->text_field.empty();
    } else {
      column.cell_width = width;
      column.width = std::max(column.heading.size(),
                              width * (column.metric != nullptr ? 1 : histogram_.events.count));
    }
  }
}

void ReportColumns::write_heading(TextBuffer& out, const ReportColumn& column) {
  const Key* key = column.field.key;
  key == nullptr || key->aligns_right ? out.right(column.heading, column.width)
                                      : out.left(column.heading, column.width);
}

void ReportColumns::write(TextBuffer& out, const ReportColumn& column, const Histogram& level,
                          const Row& row, bool ends_line) {
  const size_t start = out.size();
  size_t width = column.width;
  if (column.metric != nullptr) {
    out.right(metric_cell(level, *column.metric, row), style_.separator ? 0 : width);
  } else if (column.added.value) {
    out.right(added_cell(column.added, level, row), style_.separator ? 0 : width);
  } else if (column.field.key == nullptr) {
    for (u32 member = 0; member < level.events.count; ++member)
      width += write_figure(out, column, level, row, member);
  } else if (column.classes.empty()) {
    write_key(out, column, level.value(profile_, *column.field.key, row));
    if (ends_line && (column.field.key == &kSymbolKey || column.field.key->name == "trace")) return;
  } else {
    const std::span<const u64> periods = level.sums.of(*column.field.key, {row.number, 0});
    for (const u32 index : column.classes)
      out.put(formatted("{:6.1f}%", percent_of(periods[index], level.totals[0].period)));
  }
  out.pad_from(start, width);
}

void ReportColumns::write_key(TextBuffer& out, const ReportColumn& column,
                              const KeyValue& value) const {
  const Key& key = *column.field.key;
  const size_t start = out.size();
  if (style_.verbose && &key == &kSymbolKey) write_origin(out, value);
  key.write({out, column.width, separator_}, value);
  if (column.is_fixed)
    out.truncate(start + cut_to_bytes(out.text().substr(start), column.width).size());
  if (key.aligns_right) out.pad_before(start, column.width);
}

size_t ReportColumns::write_figure(TextBuffer& out, const ReportColumn& column,
                                   const Histogram& level, const Row& row, u32 member) {
  const Figure figure = column.field.figure;
  const u64 amount = level.amount(figure, row, member);
  const size_t width = style_.separator ? 0 : column.cell_width - 1;
  const auto put = [&](std::string_view text) {
    out.put(' ');
    out.right(text, width);
    return size_t{0};
  };
  if (figure == Figure::samples || figure == Figure::period) {
    out.put(' ');
    out.decimal(amount, width);
    return 0;
  }
  if (figure == Figure::cycles || figure == Figure::mean_cycles)
    return put(shortened_cycles(amount));
  if (!options_.children && (figure == Figure::children || figure == Figure::latency_children))
    return put("N/A");
  const u64 whole = level.whole(figure, member);
  auto& [last_amount, text] =
      last_percents_[static_cast<size_t>(&column - columns_.data()) * level.events.count + member];
  if (std::exchange(last_amount, amount) != amount || text.empty())
    text = percent_text(amount, whole);
  const std::string_view color = style_.colors ? color_for(percent_of(amount, whole)) : "";
  if (color.empty()) return put(text);
  out.put(color);
  put(text);
  out.put(kEndOfColor);
  return color.size() + kEndOfColor.size();
}

}  // namespace reperf
