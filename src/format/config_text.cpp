#include "format/config_text.h"

#include <algorithm>
#include <optional>

#include <absl/strings/str_replace.h>

#include "base/error.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {
namespace {

constexpr std::string_view kConfigBlanks = " \t\r\f\v";

bool is_setting_letter(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '-' || letter == '_';
}

bool is_setting_word(std::string_view word) {
  return !word.empty() && std::ranges::all_of(word, is_setting_letter);
}

class ConfigParser {
 public:
  explicit ConfigParser(std::string_view text) : text_(text) {}

  ConfigText parse() {
    for (; at_ < text_.size(); ++at_, ++line_) {
      const size_t line = line_;
      if (!read_line_of_config()) result_.bad_lines.push_back(line);
      at_ = std::min(text_.find('\n', at_), text_.size());
    }
    return std::move(result_);
  }

 private:
  [[nodiscard]] char peek() const { return at_ < text_.size() ? text_[at_] : '\n'; }
  [[nodiscard]] bool at_blank() const {
    return kConfigBlanks.find(peek()) != std::string_view::npos;
  }
  [[nodiscard]] bool at_end_of_content() const {
    return peek() == '\n' || peek() == '#' || peek() == ';';
  }
  bool skip(char letter) {
    const bool found = at_ < text_.size() && text_[at_] == letter;
    if (found) ++at_;
    return found;
  }
  void skip_blanks() {
    while (at_blank()) ++at_;
  }

  /// With the blanks around it.
  std::string read_name() {
    skip_blanks();
    const size_t start = at_;
    while (is_setting_letter(peek()) || peek() == '.') ++at_;
    const std::string_view name = text_.substr(start, at_ - start);
    skip_blanks();
    return lower_case(name);
  }

  bool read_line_of_config() {
    skip_blanks();
    if (skip('[') && !read_section()) return false;
    skip_blanks();
    if (at_end_of_content()) return true;
    ConfigEntry entry;
    entry.line = line_;
    const std::string key = read_name();
    if (key.empty() || !skip('=') || !read_value(entry) || section_.empty()) return false;
    entry.name = formatted("{}.{}", section_, key);
    result_.entries.push_back(std::move(entry));
    return true;
  }

  /// After a bad heading, no setting may be taken for one of the section before.
  bool read_section() {
    section_.clear();
    std::string name = read_name();
    if (name.empty()) return false;
    if (skip('"')) {
      name += '.';
      while (!skip('"')) {
        skip('\\');
        if (peek() == '\n') return false;
        name += text_[at_++];
      }
      skip_blanks();
    }
    if (!skip(']')) return false;
    section_ = std::move(name);
    return true;
  }

  /// What follows a backslash.
  bool read_escape(std::string& value) {
    skip('\r');
    if (skip('\n')) {
      ++line_;
      return true;
    }
    const size_t known = std::string_view(R"(ntb\")").find(peek());
    if (known == std::string_view::npos) return false;
    value += std::string_view("\n\t\b\\\"")[known];
    ++at_;
    return true;
  }

  bool read_value(ConfigEntry& entry) {
    skip_blanks();
    entry.value_start = entry.value_end = at_;
    bool quoted = false;
    while (quoted ? peek() != '\n' : !at_end_of_content()) {
      if (!quoted && at_blank()) {
        skip_blanks();
        if (!at_end_of_content() && !entry.value.empty()) entry.value += ' ';
        continue;
      }
      if (skip('"')) {
        quoted = !quoted;
      } else if (!skip('\\')) {
        entry.value += text_[at_++];
      } else if (!read_escape(entry.value)) {
        return false;
      }
      entry.value_end = at_;
    }
    return !quoted;
  }

  std::string_view text_;
  size_t at_ = 0;
  size_t line_ = 1;
  std::string section_;
  ConfigText result_;
};

std::string written_config_value(std::string_view value) {
  const std::string escaped = absl::StrReplaceAll(
      abseil_view(value),
      {{"\\", "\\\\"}, {"\"", "\\\""}, {"\n", "\\n"}, {"\t", "\\t"}, {"\b", "\\b"}});
  const bool is_plain = escaped.find_first_of("#;\r\f\v") == std::string::npos &&
                        escaped.find("  ") == std::string::npos && trim(escaped) == escaped;
  return is_plain ? escaped : formatted("\"{}\"", escaped);
}

std::string_view section_of_setting(std::string_view name) {
  return name.substr(0, name.rfind('.'));
}

std::string section_heading(std::string_view section) {
  const std::string_view outer = take_until(section, '.');
  if (section.empty()) return formatted("[{}]", outer);
  return formatted("[{} \"{}\"]", outer,
                   absl::StrReplaceAll(abseil_view(section), {{"\\", "\\\\"}, {"\"", "\\\""}}));
}

}  // namespace

ConfigText parse_config(std::string_view text) { return ConfigParser(text).parse(); }

std::string canonical_setting_name(std::string_view name) {
  const size_t first = name.find('.');
  const size_t last = name.rfind('.');
  if (first == std::string_view::npos || last == first + 1 ||
      !is_setting_word(name.substr(0, first)) || !is_setting_word(name.substr(last + 1)) ||
      printable(name) != name) {
    throw Error(formatted("'{}' is not the name of a setting", printable(name)),
                "Write SECTION.NAME, as in report.children.");
  }
  return formatted("{}{}{}", lower_case(name.substr(0, first)), name.substr(first, last - first),
                   lower_case(name.substr(last)));
}

std::string with_setting(std::string text, const std::string& name, std::string_view value) {
  const std::string written = written_config_value(value);
  const std::string_view newline = text.find("\r\n") != std::string::npos ? "\r\n" : "\n";
  if (!text.empty() && !text.ends_with('\n')) text += newline;
  const std::vector<ConfigEntry> entries = parse_config(text).entries;
  const auto same = std::find_if(entries.rbegin(), entries.rend(),
                                 [&](const ConfigEntry& entry) { return entry.name == name; });
  if (same != entries.rend())
    return text.replace(same->value_start, same->value_end - same->value_start, written);

  const std::string_view section = section_of_setting(name);
  const std::string line =
      formatted("\t{} = {}{}", name.substr(section.size() + 1), written, newline);
  // With a dot in its own name, an entry may stand in a section other than it seems to.
  const auto sibling =
      std::find_if(entries.rbegin(), entries.rend(), [&](const ConfigEntry& entry) {
        return section_of_setting(entry.name) == section &&
               section.find('.') == std::string_view::npos;
      });
  if (sibling != entries.rend()) {
    const size_t end = text.find('\n', sibling->value_end);
    if (end != std::string::npos) return text.insert(end + 1, line);
  }
  return formatted("{}{}{}{}", text, section_heading(section), newline, line);
}

}  // namespace reperf
