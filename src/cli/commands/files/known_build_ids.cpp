#include "cli/commands/files/known_build_ids.h"

#include "base/formatted.h"
#include "base/text.h"
#include "base/text_file.h"
#include "symbols/finding/content_id.h"

namespace reperf {
namespace {

constexpr std::string_view kKnownIdFix =
    "Write each as the id in hexadecimal, a space and the path, as 'reperf buildid-list' does.";

void add_known_build_id(std::string_view pair, KnownBuildIds& known) {
  std::string_view path = pair;
  const std::string_view digits = take_word(path);
  path = trim(path);
  std::string bytes;
  for (size_t at = 0; at + 2 <= digits.size(); at += 2) {
    if (const auto byte = parse_integer<u8>(digits.substr(at, 2), 16))
      bytes += static_cast<char>(*byte);
  }
  const BuildId id(bytes);
  if (id.empty() || 2 * id.bytes().size() != digits.size() || path.empty())
    throw Error(formatted("'{}' is not a build id and a path", printable(trim(pair))),
                std::string(kKnownIdFix));
  // perf would reject the file for not having such an id.
  if (!is_content_id(id)) known[std::string(path)] = id;
}

}  // namespace

void parse_known_build_ids(std::string_view list, KnownBuildIds& known) {
  constexpr std::string_view kFilePrefix = "file://";
  if (trim(list).empty()) throw Error("the list is empty", std::string(kKnownIdFix));
  for (const std::string_view entry : split(list, ",")) {
    if (!entry.starts_with(kFilePrefix)) {
      add_known_build_id(entry, known);
      continue;
    }
    const std::string text =
        read_text_file(std::string(entry.substr(kFilePrefix.size())), std::string(kKnownIdFix));
    for (const std::string_view line : split(text, "\r\n")) {
      // A list of binaries with hits has blanks for an id that is not known.
      const std::string_view pair = trim(line);
      if (!pair.empty() && pair[0] != '/' && pair[0] != '[') add_known_build_id(pair, known);
    }
  }
}

}  // namespace reperf
