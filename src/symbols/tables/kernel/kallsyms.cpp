#include "symbols/tables/kernel/kallsyms.h"

#include "base/error.h"
#include "base/files/text_file.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {
namespace {

/// The list has no sizes. A symbol reaches to the next, and the last one for a page.
constexpr u64 kLastSymbolSize = 4096;
constexpr u64 kLargestSymbol = 16 * kMiB;

void encode_text(ByteWriter& out, std::string_view text) { out.write_padded(text, 1); }

}  // namespace

bool is_kernel_landmark(std::string_view name) {
  return name == "_text" || name == "_stext" || name == "_etext";
}

bool is_text_part_bound(std::string_view name) {
  return name.starts_with("__sched_text_") || name.starts_with("__lock_text_") ||
         name == "_sinittext" || name == "_einittext";
}

void for_each_kallsyms_line(std::string_view text,
                            const std::function<void(const KallsymsLine&)>& visit) {
  text = without_byte_order_mark(text);
  const char line_end = text.find('\n') != std::string_view::npos ? '\n' : '\r';
  while (!text.empty()) {
    std::string_view line = take_until(text, line_end);
    const u64 address = parse_integer<u64>(take_word(line), 16).value_or(0);
    const std::string_view type = take_word(line);
    const std::string_view name = take_word(line);
    const std::string_view module = take_word(line);
    if (address == 0 || type.size() != 1 || name.empty()) continue;
    visit({Address{address}, type[0], name,
           module.size() > 2 ? module.substr(1, module.size() - 2) : ""});
  }
}

KernelSymbols parse_kallsyms(std::string_view text) {
  KernelSymbols symbols;
  SymbolTableBuilder image;
  std::map<std::string, SymbolTableBuilder, std::less<>> modules;
  for_each_kallsyms_line(text, [&](const KallsymsLine& line) {
    if (line.module.empty() && (is_kernel_landmark(line.name) || is_text_part_bound(line.name)))
      symbols.landmarks.emplace(line.name, line.address);
    if (std::string_view("tTwWdDbB").find(line.type) == std::string_view::npos ||
        line.name[0] == '$')
      return;
    // Generated code comes and goes; recordings describe it themselves.
    if (line.module == "bpf" || line.module.starts_with("__builtin")) return;
    SymbolTableBuilder& builder = line.module.empty() ? image : modules[std::string(line.module)];
    builder.add(raw(line.address), 0, kLargestSymbol, builder.add_name(line.name), Binding::global);
  });
  symbols.image = image.finish(kLastSymbolSize);
  for (auto& [name, builder] : modules) symbols.modules[name] = builder.finish(kLastSymbolSize);
  return symbols;
}

void KernelSymbols::encode(ByteWriter& out) const {
  image->encode(out);
  out.write(u64{modules.size()});
  for (const auto& [name, table] : modules) {
    encode_text(out, name);
    table->encode(out);
  }
  out.write(u64{landmarks.size()});
  for (const auto& [name, address] : landmarks) {
    encode_text(out, name);
    out.write(address);
  }
}

KernelSymbols KernelSymbols::decode(ByteCursor& in, const std::shared_ptr<const void>& owner) {
  KernelSymbols symbols{.image = SymbolTable::decode(in, owner)};
  for (auto count = in.read<u64>(); count > 0; --count) {
    const std::string_view name = in.read_c_string();
    symbols.modules.emplace(name, SymbolTable::decode(in, owner));
  }
  for (auto count = in.read<u64>(); count > 0; --count) {
    const std::string_view name = in.read_c_string();
    symbols.landmarks.emplace(name, in.read<Address>());
  }
  return symbols;
}

KernelSymbols read_named_kallsyms(const std::string& path) {
  const std::string fix =
      "On the recorded machine, save the list with: sudo cat /proc/kallsyms > kallsyms";
  const std::string text = read_text_file(path, fix);
  KernelSymbols symbols = parse_kallsyms(text);
  if (!symbols.empty()) return symbols;
  std::string_view start = text;
  if (parse_integer<u64>(take_word(start), 16) == 0) {
    throw Error(
        formatted(
            "every address in '{}' is zero, since the kernel hid them from the user who saved it",
            printable(path)),
        fix);
  }
  throw Error(formatted("'{}' has no lines of the form ADDRESS TYPE NAME", printable(path)), fix);
}

}  // namespace reperf
