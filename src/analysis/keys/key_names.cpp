// From the words of --sort and --fields to keys and figures.

#include "analysis/keys/keys.h"
#include "analysis/keys/trace_keys.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "base/strings/word_table.h"

namespace reperf {
namespace {

constexpr auto kFigureNames =
    word_table<Figure>("figure", {{"overhead", Figure::overhead},
                                  {"latency", Figure::latency},
                                  {"overhead_sys", Figure::kernel},
                                  {"overhead_us", Figure::user},
                                  {"overhead_guest_sys", Figure::guest_kernel},
                                  {"overhead_guest_us", Figure::guest_user},
                                  {"overhead_children", Figure::children},
                                  {"latency_children", Figure::latency_children},
                                  {"sample", Figure::samples},
                                  {"period", Figure::period}});

/// An abbreviation stands for the first of these that it fits, as in perf, or else for any name.
constexpr std::string_view kNamesByPrecedence =
    "pid comm dso symbol parent cpu socket srcline srcfile local_weight weight transaction trace "
    "symbol_size dso_size cgroup time local_ins_lat ins_lat addr overhead dso_from symbol_from "
    "mispredict symbol_daddr";

/// As columns, these are means and do not tell rows apart.
constexpr auto kMeansOfWeights =
    word_table<std::string_view>("weight", {{"weight", "weight1"},
                                            {"ins_lat", "weight2"},
                                            {"retire_lat", "weight3"},
                                            {"p_stage_cyc", "weight3"}});

enum class KeyOption : u8 { sort, fields };

class KeyWords {
 public:
  KeyWords(KeyOption option, SortKeys& keys, const TraceEvents* tracepoints)
      : option_(option), keys_(keys), tracepoints_(tracepoints), known_(all_keys()) {
    for (const Key* key : known_) names_.emplace_back(key->name);
    names_.insert(names_.end(), kFigureNames.words.begin(), kFigureNames.words.end());
  }

  /// Appends what the text names to `named`, and its keys also to those of the view.
  void read(std::string_view text, std::vector<Field>& named) {
    bool in_braces = false;
    for (std::string_view word : split(text, "+, ")) {
      bool joins = in_braces;
      in_braces = (in_braces || word.starts_with('{')) && !word.ends_with('}');
      strip_start(word, "{");
      strip_end(word, "}");
      if (word.empty()) continue;
      for (const Field& field : fields_for(word)) {
        if (std::ranges::find(named, field) == named.end()) named.push_back(field);
        if (field.key == nullptr || keys_.has(*field.key)) continue;
        keys_.list.push_back(field.key);
        if (std::exchange(joins, true)) keys_.joined.push_back(field.key);
        if (field.key->is_of_branch) keys_.weighing = Weighing::branches;
      }
    }
  }

  [[nodiscard]] std::string choices() const {
    return formatted("The keys are {}{}.", join(names_, ", "),
                     tracepoints_ != nullptr ? ", trace_fields and [EVENT.]FIELD" : "");
  }

 private:
  std::vector<Field> fields_for(std::string_view word) {
    const std::string wanted = word == "tid" ? "pid" : lower_case(word);
    if (const auto field = named_exactly(wanted)) return {*field};
    if (tracepoints_ != nullptr) {
      if (auto fields = tracepoints_->keys_for(word, keys_); !fields.empty()) return fields;
    }
    std::vector<std::string_view> candidates = split(kNamesByPrecedence, " ");
    candidates.insert(candidates.end(), names_.begin(), names_.end());
    for (const std::string_view name : candidates) {
      if (name.starts_with(wanted)) return {named_exactly(name).value()};
    }
    if (wanted == "trace_fields" || word.find('.') != std::string_view::npos)
      throw Error(formatted("'{}' needs a recording of tracepoints", printable(word)), choices());
    std::vector<std::string> near = names_;
    if (tracepoints_ != nullptr) tracepoints_->list_field_names(near);
    throw Error(formatted("reperf cannot {} '{}'", option_ == KeyOption::sort ? "sort by" : "show",
                          printable(word)),
                suggest(word, near) + choices());
  }

  [[nodiscard]] std::optional<Field> named_exactly(std::string_view name) const {
    if (const auto figure = kFigureNames.find(name)) return Field{.figure = *figure};
    if (option_ == KeyOption::fields) {
      name = kMeansOfWeights.find(name).value_or(name);
      for (const Key& key : share_key_table()) {
        if (key.name == name) return Field{&key};
      }
    }
    const auto key = std::ranges::find(known_, name, &Key::name);
    return key != known_.end() ? std::optional(Field{*key}) : std::nullopt;
  }

  KeyOption option_;
  SortKeys& keys_;
  const TraceEvents* tracepoints_;
  std::vector<const Key*> known_;
  std::vector<std::string> names_;
};

/// Unless a share of the weight is named, the overhead comes first.
size_t count_before_weight(const std::vector<Field>& order) {
  const auto share = std::ranges::find_if(order, [](const Field& field) {
    return field.figure != Figure::none && field.figure < Figure::samples;
  });
  if (share == order.end()) return 0;
  return share->figure == Figure::overhead ? static_cast<size_t>(share - order.begin())
                                           : order.size();
}

}  // namespace

std::string_view figure_name(Figure figure) { return kFigureNames.word_for(figure); }

SortKeys parse_sort_keys(std::string_view text, SortKeys usual, const TraceEvents* tracepoints) {
  SortKeys keys = std::move(usual);
  keys.order.clear();
  if (!text.starts_with('+')) {
    keys.list.clear();
    keys.joined.clear();
  }
  for (const Key* key : keys) keys.order.push_back({key});
  KeyWords words(KeyOption::sort, keys, tracepoints);
  words.read(text, keys.order);
  if (keys.list.empty() && !keys.order.empty())
    throw Error("figures alone give nothing to group by",
                "Add a key such as sym to --sort, or name the figures in --fields.");
  if (keys.list.empty()) throw Error("no key is named", words.choices());
  keys.before_weight = count_before_weight(keys.order);
  return keys;
}

SortKeys parse_fields(std::string_view text, SortKeys keys, const TraceEvents* tracepoints) {
  KeyWords words(KeyOption::fields, keys, tracepoints);
  words.read(text, keys.fields);
  if (keys.fields.empty()) throw Error("no field is named", words.choices());
  keys.only_fields = !text.starts_with('+');
  if (keys.only_fields) {
    keys.order.insert(keys.order.end(), keys.fields.begin(), keys.fields.end());
    keys.before_weight = keys.order.size();
  }
  return keys;
}

}  // namespace reperf
