#include "cli/syntax/option_parser.h"

#include <getopt.h>

#include <deque>

#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {
namespace {

/// Whether the word after an option whose value is optional is that value.
bool takes_word(Takes takes, std::string_view word) {
  if (takes == Takes::value_if_any) return !word.starts_with('-');
  return takes == Takes::ids_if_any && !word.empty() &&
         word.find_first_not_of("0123456789,") == std::string_view::npos;
}

/// Drives getopt_long from an option table.
class Parser {
 public:
  Parser(std::string_view command_name, const Command& command) : command_name_(command_name) {
    for (const Option& option : command.options) {
      const Spelling spelling(option.names);
      add(spelling, option.takes, {Action::apply, &option, option.names});
      if (!option.negate || spelling.name.empty()) continue;
      const std::string_view name = spelling.name;
      add(Spelling(names_.emplace_back(name.starts_with("no-") ? std::string(name.substr(3))
                                                               : formatted("no-{}", name))),
          Takes::nothing, {Action::negate, &option, option.names});
    }
    add(Spelling("h,help"), Takes::nothing, {Action::help, nullptr, "h,help"});
    for (const std::string_view names : split(command.refused, " ")) {
      add(Spelling(names), Takes::attached_value, {Action::refuse, nullptr, names});
    }
    long_options_.push_back({});
  }

  ParsedOptions parse(Arguments words) {
    words.insert(words.begin(), std::string(command_name_));
    std::vector<char*> argv;
    for (std::string& word : words) argv.push_back(word.data());
    argv.push_back(nullptr);
    const auto count = static_cast<int>(words.size());
    optind = 0;
    opterr = 0;
    while (true) {
      // The word that getopt_long is about to read. An optind of 0 restarts it at 1.
      const int next = std::max(optind, 1);
      const std::string word = next < count ? words[next] : "";
      const int code =
          // NOLINTNEXTLINE(concurrency-mt-unsafe): options are parsed before any thread starts.
          ::getopt_long(count, argv.data(), letters_.c_str(), long_options_.data(), nullptr);
      if (code == -1) return {{words.begin() + optind, words.end()}, word == "--"};
      if (code == '?' || code == ':') throw misuse(word, code == ':');
      const Entry& entry = entry_for(code);
      if (entry.action == Action::help) return {.wants_help = true};
      std::string_view value = optarg != nullptr ? optarg : "";
      if (!word.starts_with("--") && value.starts_with('=') && entry.takes != Takes::value)
        value.remove_prefix(1);
      if (optarg == nullptr && optind < count && takes_word(entry.takes, argv[optind]))
        value = argv[optind++];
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
    return formatted("'reperf {} --help' lists the options.", command_name_);
  }

  std::string_view command_name_;
  /// Stop at the first other word, and tell a missing value from an unknown option.
  std::string letters_ = "+:";
  std::deque<std::string> names_;
  std::vector<option> long_options_;
  std::vector<Entry> entries_;
};

}  // namespace

ParsedOptions parse_options(std::string_view name, const Command& command, const Arguments& words) {
  return Parser(name, command).parse(words);
}

}  // namespace reperf
