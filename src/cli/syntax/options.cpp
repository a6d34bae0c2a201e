#include "cli/syntax/options.h"

#include <getopt.h>

#include <deque>

#include <cmath>
#include "base/error.h"
#include "base/formatted.h"
#include "base/text.h"

namespace reperf {
namespace {

/// Drives getopt_long from an option table.
class Parser {
 public:
  explicit Parser(const CommandSyntax& syntax) : syntax_(syntax) {
    for (const Option& option : syntax.options) {
      const Spelling spelling(option.names);
      add(spelling, option.takes, {Action::apply, &option, option.names});
      if (!option.negate || spelling.name.empty()) continue;
      const std::string_view name = spelling.name;
      add(Spelling(names_.emplace_back(name.starts_with("no-") ? std::string(name.substr(3))
                                                               : formatted("no-{}", name))),
          Takes::nothing, {Action::negate, &option, option.names});
    }
    add(Spelling("h,help"), Takes::nothing, {Action::help, nullptr, "h,help"});
    for (const std::string_view names : split(syntax.unsupported, " ")) {
      add(Spelling(names), Takes::attached_value, {Action::refuse, nullptr, names});
    }
    long_options_.push_back({});
  }

  Arguments parse(Arguments words) {
    words.insert(words.begin(), std::string(syntax_.name));
    std::vector<char*> argv;
    for (std::string& word : words) argv.push_back(word.data());
    argv.push_back(nullptr);
    const auto count = static_cast<int>(words.size());
    optind = 0;
    opterr = 0;
    while (true) {
      const std::string word = words[std::clamp(optind, 1, count) % count];
      const int code =
          ::getopt_long(count, argv.data(), letters_.c_str(), long_options_.data(), nullptr);
      if (code == -1) return {words.begin() + optind, words.end()};
      if (code == '?' || code == ':') throw misuse(word, code == ':');
      const Entry& entry = entry_for(code);
      std::string_view value = optarg != nullptr ? optarg : "";
      if (!word.starts_with("--") && value.starts_with('=') && entry.takes != Takes::value)
        value.remove_prefix(1);
      if (entry.takes == Takes::value_if_any && optarg == nullptr && optind < count &&
          argv[optind][0] != '-') {
        value = argv[optind++];
      }
      perform(entry, value);
    }
  }

 private:
  enum class Action : u8 { apply, negate, help, refuse };
  struct Entry {
    Action action;
    const Option* option;
    std::string_view names;
    char letter = '\0';
    Takes takes = Takes::nothing;
  };

  /// getopt_long returns this plus an entry's index for a long option.
  static constexpr int kFirstLongCode = 256;

  void add(const Spelling& spelling, Takes takes, Entry entry) {
    const int argument = takes == Takes::nothing ? no_argument
                         : takes == Takes::value ? required_argument
                                                 : optional_argument;
    if (spelling.letter != '\0') letters_.append(1, spelling.letter).append(argument, ':');
    if (!spelling.name.empty()) {
      long_options_.push_back({names_.emplace_back(spelling.name).c_str(), argument, nullptr,
                               kFirstLongCode + static_cast<int>(entries_.size())});
    }
    entry.letter = spelling.letter;
    entry.takes = takes;
    entries_.push_back(entry);
  }

  [[nodiscard]] const Entry& entry_for(int code) const {
    if (code >= kFirstLongCode) return entries_[code - kFirstLongCode];
    return *std::find_if(entries_.begin(), entries_.end(),
                         [&](const Entry& entry) { return entry.letter == code; });
  }

  void perform(const Entry& entry, std::string_view value) const {
    const std::string shown = Spelling(entry.names).shown();
    if (entry.action == Action::refuse)
      throw Error(formatted("reperf does not have perf's option {}", shown), see_help());
    if (entry.action == Action::help) throw HelpWanted{syntax_};
    try {
      entry.action == Action::negate ? entry.option->negate() : entry.option->apply(value);
    } catch (const Error& error) {
      throw Error(formatted("{}: {}", shown, error.what()), error.fix());
    }
  }

  [[nodiscard]] Error misuse(std::string_view word, bool lacks_value) const {
    const bool is_long = word.starts_with("--");
    const std::string given = printable(is_long ? word.substr(0, word.find('='))
                                                : formatted("-{}", static_cast<char>(optopt)));
    if (lacks_value) return Error(formatted("{} needs a value", given), see_help());
    if (is_long && optopt != 0) return Error(formatted("{} takes no value", given), see_help());

    std::vector<std::string> known;
    std::vector<std::string> longer;
    for (const option& candidate : std::span(long_options_).first(long_options_.size() - 1)) {
      const std::string name = formatted("--{}", candidate.name);
      if (is_long && name.starts_with(given)) longer.push_back(name);
      if (entry_for(candidate.val).action != Action::refuse) known.push_back(name);
    }
    if (longer.size() > 1)
      return Error(formatted("{} is ambiguous", given),
                   formatted("Write one of {}.", join(longer, ", ")));
    const bool one_dash_short = !is_long && word.size() > 3;
    const std::string hint =
        is_long || one_dash_short ? suggest(is_long ? given : formatted("-{}", word), known) : "";
    return Error(formatted("unknown option {}", given), hint + see_help());
  }

  [[nodiscard]] std::string see_help() const {
    return formatted("'reperf {} --help' lists the options.", syntax_.name);
  }

  const CommandSyntax& syntax_;
  /// Stop at the first other word, and tell a missing value from an unknown option.
  std::string letters_ = "+:";
  std::deque<std::string> names_;
  std::vector<option> long_options_;
  std::vector<Entry> entries_;
};

}  // namespace

Spelling::Spelling(std::string_view names) : name(names) {
  if (names.size() == 1 || names[1] == ',') {
    letter = names[0];
    name = names.substr(std::min<size_t>(2, names.size()));
  }
}

std::string Spelling::shown() const {
  if (name.empty()) return formatted("-{}", letter);
  return letter == '\0' ? formatted("--{}", name) : formatted("-{}, --{}", letter, name);
}

Arguments parse_options(const CommandSyntax& syntax, const Arguments& arguments) {
  return Parser(syntax).parse(arguments);
}

void parse_only_options(const CommandSyntax& syntax, const Arguments& arguments) {
  const Arguments rest = parse_options(syntax, arguments);
  if (rest.empty()) return;
  throw Error(formatted("unexpected argument '{}'", printable(rest[0])),
              formatted("A recording is named with -i, as in 'reperf {} -i FILE'.", syntax.name));
}

OptionTable operator+(OptionTable first, const OptionTable& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

u64 parse_whole_number(std::string_view text, u64 least, u64 most) {
  const auto number = parse_number(text);
  if (number && *number >= least && *number <= most) return *number;
  throw Error(formatted("'{}' is not a whole number from {} to {}", printable(text), least, most));
}

double parse_percent(std::string_view text) {
  const auto percent = parse_real(text.ends_with('%') ? text.substr(0, text.size() - 1) : text);
  if (percent && *percent >= 0 && *percent <= 100) return *percent;
  throw Error(formatted("'{}' is not a percentage from 0 to 100", printable(text)),
              "Write it with a point, as in 0.5.");
}

std::vector<i32> parse_ids(std::string_view text) {
  std::vector<i32> ids;
  for (const std::string_view word : split(text, ", \t\r\n")) {
    ids.push_back(static_cast<i32>(parse_whole_number(word, 0, std::numeric_limits<i32>::max())));
  }
  if (ids.empty())
    throw Error("the list of ids is empty", "Give numbers separated by commas, as in 1234,1240.");
  return ids;
}

OptionTable without(OptionTable table, std::string_view names) {
  std::erase_if(
      table, [&](const Option& option) { return is_one_of(Spelling(option.names).name, names); });
  return table;
}

std::chrono::milliseconds parse_interval(std::string_view text) {
  const double seconds = parse_real(text).value_or(0);
  if (seconds >= 0.01 && seconds <= 1e6)
    return std::chrono::milliseconds(std::lround(1000 * seconds));
  throw Error(formatted("'{}' is not a number of seconds from 0.01 to 1000000", printable(text)),
              "Write it with a point, as in 0.5.");
}

Arguments parse_mixed_options(const CommandSyntax& syntax, Arguments arguments) {
  Arguments words;
  while (!(arguments = parse_options(syntax, arguments)).empty()) {
    words.push_back(arguments.front());
    arguments.erase(arguments.begin());
  }
  return words;
}

OptionTable without_letters(OptionTable table, std::string_view letters) {
  for (Option& option : table) {
    const Spelling spelling(option.names);
    if (letters.find(spelling.letter) != std::string_view::npos) option.names = spelling.name;
  }
  return table;
}

OptionTable noting_use(OptionTable table, bool& used) {
  for (Option& option : table) {
    option.apply = [&used, apply = option.apply](std::string_view value) {
      used = true;
      apply(value);
    };
  }
  return table;
}

std::string parse_separator(std::string_view text) {
  if (text.empty() || text == ".")
    throw Error(formatted("'{}' cannot separate columns, since figures contain it", text),
                "Try -t, instead.");
  return std::string(text);
}

}  // namespace reperf
