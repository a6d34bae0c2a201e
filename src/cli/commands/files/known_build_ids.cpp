#include "cli/commands/files/known_build_ids.h"

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "cli/shared/input/list_file.h"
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
  if (trim(list).empty()) throw Error("the list is empty", std::string(kKnownIdFix));
  for (const std::string_view entry : split(list, ",")) {
    const auto file = read_list_file(entry, kKnownIdFix);
    if (!file) {
      add_known_build_id(entry, known);
      continue;
    }
    for (const std::string& pair : file->lines) {
      // `buildid-list -H` gives only the path of a binary whose id is not known.
      if (pair[0] != '/' && pair[0] != '[') add_known_build_id(pair, known);
    }
  }
}

}  // namespace reperf
