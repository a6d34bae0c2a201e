#include "output/terminal/code_view.h"

#include <algorithm>

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "output/terminal/search.h"

namespace reperf {

CodeView::CodeView(Samples samples, const Place& function, AnnotationOptions& options)
    : samples_(std::move(samples)), options_(options) {
  // Inlined code is shown in the function that holds it.
  show(start_of(function.named() && !function.is_synthetic()
                    ? Place{function.binary, function.symbol}
                    : function));
  if (const std::vector<size_t> hot = hot_lines(); !hot.empty()) pane_.cursor = hot[0];
}

CodeView::Position CodeView::start_of(const Place& function) const {
  return {function,
          std::make_shared<Annotation>(read_code(*samples_.profile, function, options_.code))};
}

CodeView::Position CodeView::position() const {
  return {function_, code_, lines_[pane_.cursor].instruction};
}

void CodeView::show(Position wanted) {
  function_ = wanted.function;
  code_ = std::move(wanted.code);
  const Profile& profile = *samples_.profile;
  std::vector<Hit> hits;
  std::ranges::copy_if(profile.hits, std::back_inserter(hits), [&](const Hit& hit) {
    const Place& place = profile.place(hit.origin.self);
    return place.binary == function_.binary && place.symbol == function_.symbol &&
           samples_.accepts_labels(hit.origin.labels);
  });
  weigh_code(*code_, profile, samples_.events, hits);

  const AnnotationStyle& style = options_.style;
  lines_ = annotation_lines(*code_, style);
  pane_.title = annotation_title(*code_, style);
  pane_.columns = figures_heading(*code_, style) +
                  (style.compact ? " Offset   Instruction" : " :  Address    Instruction");
  pane_.hints = {"h keys",    "/ search", "Tab next hottest", "Enter follow",
                 "Left back", "s source", "q table"};
  pane_.lines.clear();
  for (const AnnotationLine& line : lines_) {
    if (line.instruction == wanted.instruction) pane_.cursor = pane_.lines.size();
    pane_.lines.push_back({line.figures + line.text,
                           line.is_source ? ScreenLine::Look::faint : look_for(line.share)});
  }
}

void CodeView::refresh(Samples samples) {
  samples_ = std::move(samples);
  // The cursor may be on a line of source.
  const size_t cursor = pane_.cursor;
  show(position());
  pane_.cursor = cursor;
}

std::vector<size_t> CodeView::hot_lines() const {
  std::vector<size_t> hot;
  for (size_t index = 0; index < lines_.size(); ++index) {
    if (lines_[index].share > 0) hot.push_back(index);
  }
  std::ranges::stable_sort(hot, std::greater(), [&](size_t index) { return lines_[index].share; });
  return hot;
}

std::string CodeView::plain_text(size_t most_lines) const {
  std::vector<bool> is_shown(lines_.size(), lines_.size() <= most_lines);
  std::vector<size_t> hot = hot_lines();
  hot.resize(std::min(hot.size(), most_lines));
  for (const size_t index : hot) is_shown[index] = true;
  std::string text = formatted("{}\n{}\n", pane_.title, pane_.columns);
  for (size_t index = 0; index < lines_.size(); ++index) {
    if (is_shown[index]) text += pane_.lines[index].text + '\n';
  }
  return text;
}

void CodeView::go_to_hot_line(int key) {
  const std::vector<size_t> hot = hot_lines();
  if (hot.empty()) throw Error("no instruction of this function has samples");
  const size_t rank = std::ranges::find(hot, pane_.cursor) - hot.begin();
  const size_t step = key == kKeyBackTab ? hot.size() - 1 : 1;
  pane_.cursor = hot[key == 'H' || rank == hot.size() ? 0 : (rank + step) % hot.size()];
}

Place CodeView::callee_of(const AnnotatedInstruction& instruction) const {
  constexpr std::string_view kStub = "@plt";
  const Profile& profile = *samples_.profile;
  // A stub says nothing, and the function behind it is known only if it has samples.
  if (std::string_view name = instruction.target_name; name.ends_with(kStub)) {
    name.remove_suffix(kStub.size());
    for (const Place& place : profile.places) {
      if (!place.is_synthetic() && place.binary != function_.binary && profile.name(place) == name)
        return {place.binary, place.symbol};
    }
  }
  if (raw(function_.binary) >= profile.binaries.size() || profile.binary(function_) == nullptr)
    throw Error("this binary has no samples any more");
  return {function_.binary, instruction.callee.function};
}

void CodeView::follow() {
  const Position from = position();
  const AnnotatedInstruction& instruction = code_->instructions[from.instruction];
  const bool is_code = !lines_[pane_.cursor].is_source;
  Position to = from;
  if (is_code && instruction.target) {
    to.instruction = code_->index_at(*instruction.target);
  } else if (is_code && instruction.callee.function != SymbolIndex::none) {
    to = start_of(callee_of(instruction));
    to.instruction =
        to.code->index_at(to.code->instructions[0].address + instruction.callee.offset);
  } else if (is_code && instruction.flow == ControlFlow::returns) {
    const auto caller = std::find_if(trail_.rbegin(), trail_.rend(),
                                     [&](const Position& each) { return each.code != code_; });
    if (caller == trail_.rend()) throw Error("no call was followed into this function");
    trail_.erase(caller.base(), trail_.end());
    go_back();
    return;
  } else {
    throw Error(is_code && instruction.flow != ControlFlow::goes_on
                    ? "the code does not say which function this leads to"
                    : "this line is not a jump, a call or a return");
  }
  trail_.push_back(from);
  show(std::move(to));
}

bool CodeView::go_back() {
  if (trail_.empty()) return false;
  show(std::move(trail_.back()));
  trail_.pop_back();
  return true;
}

void CodeView::search(std::string_view pattern, bool backwards) {
  if (!pattern.empty()) pattern_ = pattern;
  searches_backwards_ = backwards;
  find_next(backwards);
}

void CodeView::find_next(bool backwards) {
  if (pattern_.empty()) throw Error("nothing has been searched for", "Press / to search.");
  std::vector<std::string> texts;
  texts.reserve(lines_.size());
  for (const AnnotationLine& line : lines_) texts.push_back(line.text);
  const SearchResult result = search_texts(pattern_, texts);
  const size_t count = texts.size();
  for (size_t step = 1; step <= count; ++step) {
    const size_t index = (pane_.cursor + (backwards ? count - step : step)) % count;
    if (!result.matches[index]) continue;
    pane_.cursor = index;
    return;
  }
  throw Error(formatted("no line has '{}'", printable(pattern_)), result.problem);
}

void CodeView::press(int key) {
  AnnotationStyle& style = options_.style;
  const auto toggle = [](bool& setting) { setting = !setting; };
  switch (key) {
    case kKeyEnter:
    case kKeyRight: return follow();
    case 'H':
    case '\t':
    case kKeyBackTab: return go_to_hot_line(key);
    case 'n': return find_next(searches_backwards_);
    case 'N': return find_next(!searches_backwards_);
    case 's':
      if (std::ranges::all_of(code_->instructions, &std::string::empty,
                              &AnnotatedInstruction::location))
        throw Error(formatted("no source lines are known for {}", code_->function),
                    "Build it with -g, or install its debug file.");
      toggle(style.with_source);
      break;
    case 'o': toggle(style.compact); break;
    case 'l': toggle(style.full_paths); break;
    case 'p': toggle(style.percent.is_global); break;
    case 'b': toggle(style.percent.by_hits); break;
    case 't': style.figure = static_cast<AnnotationFigure>((raw(style.figure) + 1) % 3); break;
    default: pane_.move(key); return;
  }
  show(position());
}

}  // namespace reperf
