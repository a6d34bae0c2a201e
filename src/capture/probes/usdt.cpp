#include "capture/probes/usdt.h"

#include <algorithm>
#include "base/error.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "kernel/events/pmu.h"

namespace reperf {
namespace {

/// The kernel's name for a register; empty if it has none.
std::string fetched_register(std::string_view name) {
  if (name == "sp") return "%sp";
  if ((name.starts_with('x') || name.starts_with('w')) && parse_integer<u8>(name.substr(1)))
    return formatted("%x{}", name.substr(1));
  if (!name.starts_with('%')) return {};
  name.remove_prefix(1);
  if (const std::string_view numbered = name.substr(0, name.find_first_of("dwb"));
      numbered.starts_with('r') && parse_integer<u8>(numbered.substr(1)))
    return formatted("%{}", numbered);
  if (name.size() == 3) name = name.ends_with('l') ? name.substr(0, 2) : name.substr(1);
  if (is_one_of(name, "al bl cl dl")) return formatted("%{}x", name[0]);
  return is_one_of(name, "ax bx cx dx si di bp sp") ? formatted("%{}", name) : "";
}

std::string fetched_memory(std::string_view offset, std::string_view base) {
  const std::string reg = fetched_register(trim(base));
  const auto distance = trim(offset).empty() ? 0 : parse_integer<i64>(trim(offset));
  return distance && !reg.empty() ? formatted("{:+}({})", *distance, reg) : "";
}

/// An operand in the kernel's syntax; empty for one with an index or a symbol, which that lacks.
std::string fetched_operand(std::string_view operand) {
  if (const auto constant = parse_integer<i64>(operand.substr(operand.starts_with('$') ? 1 : 0)))
    return formatted("\\{}", *constant);
  if (operand.ends_with(')') || operand.ends_with(']')) {
    const bool base_first = operand.starts_with('[');
    operand = operand.substr(base_first ? 1 : 0, operand.size() - (base_first ? 2 : 1));
    const std::string_view first = take_until(operand, base_first ? ',' : '(');
    return base_first ? fetched_memory(operand, first) : fetched_memory(first, operand);
  }
  return fetched_register(operand);
}

struct UsdtArgument {
  std::string operand;
  /// In bytes; negative if it is signed.
  int size = 0;
};

std::vector<UsdtArgument> parse_usdt_arguments(std::string text) {
  constexpr size_t kMostArguments = 12;
  for (size_t at = 0; (at = text.find(", ", at)) != std::string::npos;) text.erase(++at, 1);
  std::vector<UsdtArgument> arguments;
  for (std::string_view word : split(text, " ")) {
    const std::string_view size = take_until(word, '@');
    const bool is_integer = is_one_of(size, "1 2 4 8 -1 -2 -4 -8");
    if (arguments.size() < kMostArguments)
      arguments.push_back(
          {is_integer ? fetched_operand(word) : "", parse_integer<int>(size).value_or(0)});
  }
  return arguments;
}

std::vector<ProbeSite> usdt_sites(const ProbedBinary& binary, const std::vector<UsdtNote>& notes) {
  std::vector<ProbeSite> sites;
  std::vector<std::vector<UsdtArgument>> arguments;
  for (const UsdtNote& note : notes) {
    const std::string bytes = binary.file().read_loaded(note.address, binary.is_x86() ? 1 : 4);
    // The site is a no-op of one or more bytes.
    const bool is_site =
        binary.is_x86() ? bytes == "\x90" || bytes == "\x0f" || bytes == "\x66" : !bytes.empty();
    if (!binary.is_code(note.address) || !is_site)
      throw Error(formatted("the note for '{}' points to no probe in '{}'", printable(note.name),
                            printable(binary.path())),
                  "The file is damaged; build it again.");
    sites.push_back({.place = probe_place(binary, note.address, note.semaphore)});
    arguments.push_back(parse_usdt_arguments(note.arguments));
  }
  for (size_t index = 0; index < arguments[0].size(); ++index) {
    const int size = arguments[0][index].size;
    if (!std::ranges::all_of(arguments, [&](const auto& own) {
          return index < own.size() && own[index].size == size && !own[index].operand.empty();
        }))
      continue;
    for (size_t site = 0; site < sites.size(); ++site)
      sites[site].fields += formatted(" arg{}={}:{}{}", index + 1, arguments[site][index].operand,
                                      size < 0 ? 's' : 'u', 8 * std::abs(size));
  }
  return sites;
}

}  // namespace

std::vector<UsdtNote> read_usdt_notes(const ElfFile& file) {
  constexpr u32 kUsdtNoteType = 3;
  const ElfSection* section = file.find_section(".note.stapsdt");
  const ElfSection* base = file.find_section(".stapsdt.base");
  const std::string bytes = section != nullptr ? file.contents(*section) : "";
  std::vector<UsdtNote> notes;
  try {
    for (ByteCursor in(bytes, file.order()); in.remaining() > 0;) {
      const auto owner_size = in.read<u32>();
      const auto size = in.read<u32>();
      const auto type = in.read<u32>();
      const std::string_view owner = until_nul(in.take(round_up(owner_size, sizeof(u32))));
      ByteCursor note(in.take(round_up(size, sizeof(u32))), file.order());
      if (type != kUsdtNoteType || owner != "stapsdt") continue;
      const auto word = [&] { return file.load_word(note.take(file.word_size()).data()); };
      const u64 address = word();
      // A prelinker moves the sections and leaves the notes as they were.
      const u64 linked_base = word();
      const u64 shift =
          base != nullptr && linked_base != 0 ? base->header.sh_addr - linked_base : 0;
      const u64 semaphore = word();
      const std::string_view provider = note.read_c_string();
      const std::string_view name = note.read_c_string();
      // The linker leaves 0 for a site whose function it has dropped.
      if (address == 0) continue;
      notes.push_back({formatted("{}:{}", provider, name), ElfAddress{address + shift},
                       semaphore != 0 ? std::optional(ElfAddress{semaphore + shift}) : std::nullopt,
                       std::string(until_nul(note.take_rest()))});
    }
  } catch (const Malformed&) {
    return notes;
  }
  return notes;
}

std::map<std::string, std::vector<ProbeSite>> find_usdt_probes(const ProbedBinary& binary,
                                                               std::string_view pattern) {
  const std::string wanted =
      formatted("{}{}", pattern.find(':') == std::string_view::npos ? "*:" : "", pattern);
  std::map<std::string, std::vector<UsdtNote>> matches;
  std::vector<std::string> names;
  std::set<ElfAddress> taken;
  for (const UsdtNote& note : read_usdt_notes(binary.file())) {
    names.push_back(printable(note.name));
    if (matches_glob(wanted, note.name) && taken.insert(note.address).second)
      matches[names.back()].push_back(note);
  }
  if (matches.empty()) {
    throw Error(
        formatted("'{}' has no USDT probe '{}'", printable(binary.path()), printable(pattern)),
        names.empty() ? "It declares none. Use uprobe:BINARY:FUNCTION."
                      : formatted("{}'reperf list usdt:{}' shows them.", suggest(pattern, names),
                                  printable(binary.path())));
  }
  std::map<std::string, std::vector<ProbeSite>> probes;
  for (const auto& [name, notes] : matches) probes[name] = usdt_sites(binary, notes);
  return probes;
}

}  // namespace reperf
