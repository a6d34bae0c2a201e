#include "capture/run/command_text.h"

#include <unistd.h>

#include <cerrno>

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "capture/run/workload.h"

namespace reperf {
namespace {

struct SplitLine {
  std::vector<std::string> words;
  /// A shell would do more with the line than split it.
  bool has_syntax = false;
  bool has_open_quote = false;
};

bool is_among(char c, std::string_view characters) {
  return characters.find(c) != std::string_view::npos;
}

char take_character(std::string_view& text) {
  const char c = text.front();
  text.remove_prefix(1);
  return c;
}

/// Adds to the last word, and leaves `rest` behind the closing quote.
void take_quoted(std::string_view& rest, char quote, SplitLine& line) {
  while (!rest.empty()) {
    char c = take_character(rest);
    if (c == quote) return;
    if (quote == '"' && c == '\\' && !rest.empty() && is_among(rest.front(), "\"\\$`")) {
      c = take_character(rest);
    } else if (quote == '"' && is_among(c, "$`")) {
      line.has_syntax = true;
    }
    line.words.back() += c;
  }
  line.has_open_quote = true;
}

SplitLine split_line(std::string_view rest) {
  SplitLine line;
  bool in_word = false;
  while (!rest.empty()) {
    const char c = take_character(rest);
    if (is_among(c, "\n|&;<>()$`*?[]{}~#!")) line.has_syntax = true;
    if (is_among(c, " \t\n")) {
      in_word = false;
      continue;
    }
    if (!std::exchange(in_word, true)) line.words.emplace_back();
    if (is_among(c, "'\"")) {
      take_quoted(rest, c, line);
    } else if (c == '\\' && !rest.empty()) {
      if (rest.front() == '\n') line.has_syntax = true;
      line.words.back() += take_character(rest);
    } else {
      line.words.back() += c;
    }
  }
  return line;
}

bool is_program(const std::string& path) {
  struct stat status {};
  return ::stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
         ::access(path.c_str(), X_OK) == 0;
}

/// A name with a slash is taken as it is, since an earlier command may still make that file.
std::optional<std::string> find_in_path(const std::string& name) {
  if (name.find('/') != std::string::npos) return name;
  std::string directories = environment("PATH");
  if (directories.empty()) directories = "/bin:/usr/bin";
  directories += ':';
  for (std::string_view rest = directories; !rest.empty();) {
    const std::string_view directory = take_until(rest, ':');
    std::string path = formatted("{}/{}", directory.empty() ? "." : directory, name);
    if (is_program(path)) return path;
  }
  return std::nullopt;
}

}  // namespace

bool needs_shell(std::string_view line) {
  const SplitLine parts = split_line(line);
  return parts.has_syntax || parts.has_open_quote || parts.words.empty() ||
         parts.words[0].find('=') != std::string::npos || !find_in_path(parts.words[0]);
}

Program direct_program(std::string_view line) {
  SplitLine parts = split_line(line);
  if (parts.has_open_quote)
    throw Error(formatted("a quote is left open in: {}", printable(line)), "Close it.");
  if (parts.words.empty()) throw Error("a command is empty", "Name a program, as in 'sleep 1'.");
  std::optional<std::string> path = find_in_path(parts.words[0]);
  if (!path) throw CannotRun(parts.words[0], ENOENT);
  return {std::move(*path), std::move(parts.words)};
}

void check_program(const std::string& name) {
  const std::optional<std::string> path = find_in_path(name);
  if (!path) throw CannotRun(name, ENOENT);
  if (::access(path->c_str(), X_OK) != 0) throw CannotRun(name, errno);
  if (!is_program(*path)) throw CannotRun(name, EACCES);
}

Program program_in_shell(std::string_view shell, std::string_view line) {
  Program program = direct_program(shell);
  program.words.emplace_back("-c");
  program.words.emplace_back(line);
  return program;
}

}  // namespace reperf
