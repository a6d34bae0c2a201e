#include "output/terminal/function_table.h"

#include "base/strings/formatted.h"
#include "output/report/annotation_text.h"
#include "output/report/table_fields.h"
#include "output/terminal/table_columns.h"

namespace reperf {
namespace {

/// A value's part of a line's path, which stays the same from one refresh to the next.
std::string path_step(const KeyValue& value) {
  return formatted("{}\t{}\t{}\n", value.binary != nullptr ? value.binary->short_name() : "",
                   value.number, value.text);
}

}  // namespace

FunctionTable::FunctionTable(TableOptions options)
    : rows_(std::move(options)),
      direction_(rows_.options.order.value_or(ChainOrder::callee)),
      expands_heavy_(rows_.options.shows_branch_history) {}

void FunctionTable::show(const Profile& profile) {
  has_chains_ =
      std::ranges::any_of(profile.stacks, [](const Stack& stack) { return stack.frame_count > 1; });
  rows_.sum(profile);
  is_listed_ = false;
}

void FunctionTable::sum() { show(rows_.profile()); }

void FunctionTable::select() {
  rows_.select();
  is_listed_ = false;
}

void FunctionTable::regroup(SortKeys keys, const Profile& profile) {
  rows_.options.rows.keys = std::move(keys);
  rows_.pattern.clear();
  rows_.binary.reset();
  toggled_.clear();
  cursor_path_.clear();
  show(profile);
}

void FunctionTable::search(std::string pattern) {
  rows_.pattern = std::move(pattern);
  cursor_path_.clear();
  select();
}

void FunctionTable::choose_event(EventIndex event) {
  if (rows_.events().first == event) return;
  rows_.chosen_event = event;
  sum();
}

void FunctionTable::choose_thread(std::optional<ThreadList::Thread> thread) {
  rows_.thread = std::move(thread);
  sum();
}

void FunctionTable::undo() {
  if (rows_.pattern.empty() && !rows_.binary) return choose_thread(std::nullopt);
  rows_.pattern.empty() ? rows_.binary.reset() : rows_.pattern.clear();
  select();
}

const FunctionTable::Line& FunctionTable::line_at_cursor() {
  pane(width_);
  if (lines_.empty()) throw Error("there is no row to choose");
  cursor_path_ = lines_[pane_.cursor].path;
  return lines_[pane_.cursor];
}

std::pair<Place, RowLabels> FunctionTable::function_at_cursor() {
  const Line& line = line_at_cursor();
  bool is_function = line.is_relative;
  RowLabels labels;
  for (const Key* key : rows_.keys_at(line.entry.depth)) {
    is_function = is_function || key == &kSymbolKey || key->grain == Grain::line;
    if (key->is_of_sample())
      labels.emplace_back(key, rows_.profile().label(line.entry.row->labels, *key));
  }
  if (!is_function)
    throw Error("this row is not one function",
                "Choose a row with a symbol; g and +sym adds those.");
  return {line.place, std::move(labels)};
}

void FunctionTable::zoom_binary() {
  if (!std::exchange(rows_.binary, std::nullopt)) {
    const Line& line = line_at_cursor();
    if (std::ranges::all_of(rows_.keys_at(line.entry.depth), &Key::is_of_sample))
      throw Error("this row is not in one binary", "Choose a row with one; g and +dso adds those.");
    rows_.binary = rows_.binary_of(line.place);
  }
  select();
}

void FunctionTable::next_event() {
  const std::vector<ProfileEvent>& events = rows_.profile().events;
  const EventSpan shown = rows_.events();
  for (size_t step = shown.count; step < events.size(); ++step) {
    const size_t next = (raw(shown.first) + step) % events.size();
    if (events[next].total.samples > 0) return choose_event(EventIndex{static_cast<u32>(next)});
  }
  throw Error("no other event has samples");
}

void FunctionTable::press(int key) {
  switch (key) {
    case 's': rows_.by_total = !rows_.by_total; return sum();
    case 'e':
    case '\t': return next_event();
    case 'd': return zoom_binary();
    case 'c':
      direction_ = direction_ == ChainOrder::callee ? ChainOrder::caller : ChainOrder::callee;
      break;
    case 'E':
    case 'C':
      expands_heavy_ = key == 'E';
      toggled_.clear();
      break;
    case kKeyEnter:
    case kKeyRight:
    case '+':
      if (!has_chains_ && line_at_cursor().entry.depth == rows_.histogram().upper_levels.size())
        throw Error("there are no call chains to expand",
                    rows_.options.store ? "They need the key sym or dso, and no -g none."
                                        : "They need -g. Press a for the code.");
      if (toggled_.erase(line_at_cursor().path) == 0) toggled_.insert(cursor_path_);
      break;
    default:
      if (pane(width_).move(key) && !lines_.empty()) cursor_path_ = lines_[pane_.cursor].path;
      return;
  }
  is_listed_ = false;
}

bool FunctionTable::is_expanded(const std::string& path, double share, size_t depth) const {
  constexpr size_t kDeepestUnasked = 16;
  return toggled_.contains(path) !=
         (expands_heavy_ && share >= kWarmShare && depth < kDeepestUnasked);
}

void FunctionTable::list() {
  const Profile& profile = rows_.profile();
  const TableOptions& options = rows_.options;
  const size_t lowest = rows_.histogram().upper_levels.size();
  TableColumns columns(profile, rows_.histogram(), options.rows, options.style,
                       {width_, has_chains_ && options.rows.children, rows_.events().count});
  pane_.columns = ' ' + columns.heading();
  pane_.lines.clear();
  lines_.clear();
  size_t deepest_open = lowest;
  for (const TableRows::Entry& entry : rows_.entries()) {
    if (entry.depth > deepest_open) continue;
    const Row& row = *entry.row;
    std::string path;
    for (const Key* key : rows_.keys_at(entry.depth))
      path += path_step(key->value(profile, row.labels, row.place));
    const double share = rows_.share_of(entry);
    const bool is_lowest = entry.depth == lowest;
    const bool open = is_lowest ? is_expanded(path, share, 0) : !toggled_.contains(path);
    deepest_open = open ? lowest : entry.depth;
    const char mark = !width_ || (is_lowest && !has_chains_) ? ' ' : open ? '-' : '+';
    pane_.lines.push_back({mark + columns.line(row, entry.depth), look_for(share)});
    lines_.push_back({entry, row.place, path});
    if (open && is_lowest && has_chains_) list_relatives(entry, path);
  }
  const auto same = std::ranges::find(lines_, cursor_path_, &Line::path);
  pane_.cursor = same != lines_.end() ? same - lines_.begin() : 0;
}

void FunctionTable::list_relatives(const TableRows::Entry& entry, const std::string& path) {
  const Profile& profile = rows_.profile();
  const Histogram& histogram = rows_.histogram();
  HistogramOptions chains = rows_.options.rows;
  chains.order = direction_;
  chains.accepts_labels = [this](LabelSetId labels) { return rows_.is_chosen(labels); };
  std::vector<StackPart> tails;
  if (rows_.options.shows_branch_history) {
    // The frames of a history are only names, so no row is among them.
    chains.order = ChainOrder::callee;
    for (u32 index = 0; index < profile.stacks.size(); ++index) {
      const auto& [event, labels, self] = profile.stacks[index].origin;
      if (event == histogram.events.first && rows_.is_chosen(labels) &&
          histogram.is_in(*entry.row, labels, self))
        tails.push_back({index, 0});
    }
  } else {
    tails = chains_through(profile, histogram, *entry.row, chains);
  }
  // The row's own frames are not its relatives.
  for (StackPart& tail : tails) ++tail.start;
  const CallTree tree(profile, chains.order);
  list_branches(tree, tree.root(tails), {entry, {}, path}, 1);
}

void FunctionTable::list_branches(const CallTree& tree, CallTree::Node from, const Line& parent,
                                  size_t depth) {
  const Profile& profile = rows_.profile();
  const bool leads_back = direction_ == ChainOrder::callee || rows_.options.shows_branch_history;
  const GraphStyle& graph = rows_.options.style.graph;
  const bool is_fractal = graph.shape == GraphShape::fractal;
  const u64 whole = (is_fractal ? from.total : rows_.histogram().totals[0]).period;
  const double least =
      is_fractal ? graph.min_percent_of_parent
                 : std::max(rows_.options.style.min_percent, rows_.options.min_relative_percent);
  tree.step(from);
  std::vector<CallTree::Node> relatives =
      tree.split(std::move(from), 0, [](const CallTree::Cursor&) {});
  if (graph.branch_limit != 0 && relatives.size() > graph.branch_limit)
    relatives.resize(graph.branch_limit);
  for (CallTree::Node& relative : relatives) {
    if (percent_of(relative.total.period, whole) < least) break;
    const Place& place = profile.place(relative.frame);
    const Line line{parent.entry, place,
                    parent.path + path_step(kSymbolKey.of_place(profile, place)), true};
    const double share = percent_of(relative.total.period, rows_.histogram().totals[0].period);
    const bool open = is_expanded(line.path, share, depth);
    pane_.lines.push_back({formatted("{:{}}{} {} {} {}", "", 2 + 2 * depth, open ? '-' : '+',
                                     graph_value_text(graph.value, relative.total, whole),
                                     leads_back ? "from" : "to", profile.name_or_address(place))});
    lines_.push_back(line);
    if (open) list_branches(tree, std::move(relative), line, depth + 1);
  }
}

std::string FunctionTable::title() const {
  const Profile& profile = rows_.profile();
  const EventSpan shown = rows_.events();
  std::vector<std::string> counts;
  for (const ProfileEvent& event : std::span(profile.events).subspan(raw(shown.first), shown.count))
    counts.push_back(formatted("{} of '{}'", counted(event.total.samples, "sample"), event.name));
  const std::string& scope = rows_.options.scope;
  std::string text = formatted("{}{}{}, {} lost", join(counts, ", "), scope.empty() ? "" : " ",
                               scope, profile.losses.samples);
  if (const auto& thread = rows_.thread)
    text += formatted(", thread {} ({})", thread->full_name(), raw(thread->tid));
  if (rows_.binary) text += formatted(", in {}", base_name(*rows_.binary));
  if (!rows_.pattern.empty()) text += formatted(", matching '{}'", printable(rows_.pattern));
  return text;
}

Pane& FunctionTable::pane(std::optional<size_t> width) {
  if (std::exchange(width_, width) == width && is_listed_) return pane_;
  list();
  is_listed_ = true;
  pane_.title = title();
  pane_.if_empty = rows_.pattern.empty() ? "There are no samples to show."
                                         : "No name matches. " + rows_.search_problem();
  pane_.hints = {"? keys", "/ search", "a annotate", "g group", "q quit"};
  if (has_chains_)
    pane_.hints.emplace(pane_.hints.begin() + 3,
                        direction_ == ChainOrder::callee ? "Enter callers" : "Enter callees");
  if (rows_.options.store) pane_.hints[2] = "n notes";
  return pane_;
}

std::string FunctionTable::plain_text(size_t most_rows) {
  pane(std::nullopt);
  TextBuffer text;
  text.put(formatted("{}\n{}\n", pane_.title, pane_.columns));
  const Histogram& histogram = rows_.histogram();
  const CallGraphWriter graphs(rows_.profile(), histogram, rows_.options.style.graph, false);
  for (size_t index = 0; index < lines_.size(); ++index) {
    const Line& line = lines_[index];
    if (!line.is_relative && most_rows-- == 0) break;
    text.put(pane_.lines[index].text + '\n');
    if (rows_.options.prints_graphs && line.entry.depth == histogram.upper_levels.size())
      graphs.write(text, *line.entry.row);
  }
  return std::string(text.text());
}

}  // namespace reperf
