#include "symbols/guests/kernel_tables.h"

#include <algorithm>
#include <array>
#include <vector>

#include "base/bytes.h"
#include "base/strings/formatted.h"
#include "base/strings/text.h"

namespace reperf {
namespace {

/// A distribution's kernel has about 200,000 symbols, in 10 MB of text.
constexpr u32 kMostKernelSymbols = 1'000'000;
constexpr size_t kMostNameBytes = 24 * kMiB;
/// KSYM_NAME_LEN, and the type's letter.
constexpr size_t kLongestKernelName = 513;
constexpr size_t kTokens = 256;
/// Of a release or a build id in VMCOREINFO.
constexpr size_t kLongestVmcoreWord = 64;
/// __START_KERNEL_map.
constexpr u64 kX86ImageBase = 0xffff'ffff'8000'0000;
constexpr ByteOrder kGuestOrder = ByteOrder::little;

/// Spaces and line ends would let a guest forge further fields and lines.
std::string as_one_word(std::string_view text) {
  std::string word(text);
  std::ranges::replace_if(
      word, [](char letter) { return letter <= ' ' || letter > '~'; }, '?');
  return word;
}

std::string_view vmcore_value(std::string_view page, std::string_view key) {
  while (!page.empty()) {
    std::string_view line = take_until(page, '\n');
    if (take_until(line, '=') == key) return line;
  }
  return {};
}

std::array<u16, kTokens> read_token_index(const VmcoreInfo& info, const KernelImageReader& read) {
  const std::string bytes = read(info.token_index, kTokens * sizeof(u16));
  ByteCursor in(bytes, kGuestOrder);
  std::array<u16, kTokens> index{};
  for (u16& start : index) start = in.read<u16>();
  return index;
}

std::vector<std::string> read_tokens(const VmcoreInfo& info, const KernelImageReader& read) {
  const auto index = read_token_index(info, read);
  const std::string table = read(info.token_table, std::ranges::max(index) + kLongestKernelName);
  std::vector<std::string> tokens;
  tokens.reserve(kTokens);
  for (const u16 start : index)
    tokens.push_back(as_one_word(until_nul(Bytes(table).subspan(start, kLongestKernelName))));
  return tokens;
}

/// Each is a type's letter and then a name.
std::vector<std::string> read_typed_names(const VmcoreInfo& info, const KernelImageReader& read,
                                          u32 count) {
  // Nothing states the table's size, so it is read as far as it turns out to reach.
  std::string block;
  size_t used = 0;
  Address next = info.names;
  const auto next_byte = [&]() -> size_t {
    if (used == block.size()) {
      if (next - info.names > kMostNameBytes) throw Malformed("its names are too long");
      block = read(next, 16 * kKiB);
      next = next + block.size();
      used = 0;
    }
    return static_cast<u8>(block[used++]);
  };

  const std::vector<std::string> tokens = read_tokens(info, read);
  std::vector<std::string> names;
  for (size_t total = 0; names.size() < count;) {
    size_t length = next_byte();
    if (length >= 0x80) length = (length & 0x7f) | next_byte() << 7;
    if (length == 0) throw Malformed("one of its symbols has no name");
    std::string& name = names.emplace_back();
    for (; length > 0 && name.size() <= kLongestKernelName; --length) name += tokens[next_byte()];
    total += name.size();
    if (name.size() > kLongestKernelName || total > kMostNameBytes)
      throw Malformed("its names are too long");
  }
  return names;
}

/// How an entry of kallsyms_offsets gives an address.
enum class OffsetForm : u8 {
  /// Unsigned, from the relative base.
  from_base,
  /// x86-64 before 6.15: a per-CPU variable's is its address, and the others count down from -1.
  absolute_percpu,
  /// From 7.0 on: signed, from the entry itself.
  from_entry,
};

class SymbolAddresses {
 public:
  SymbolAddresses(const VmcoreInfo& info, const KernelImageReader& read, u32 count)
      : table_(info.offsets), entries_(read(info.offsets, count * sizeof(i32))) {
    if (info.relative_base)
      base_ = load<Address>(read(*info.relative_base, sizeof(u64)).data(), kGuestOrder);
  }

  [[nodiscard]] Address at(size_t index, OffsetForm form) const {
    const i64 entry = load<i32>(&entries_[index * sizeof(i32)], kGuestOrder);
    if (form == OffsetForm::from_base) return base_ + static_cast<u32>(entry);
    if (form == OffsetForm::from_entry) return table_ + index * sizeof(i32) + entry;
    return entry >= 0 ? Address{static_cast<u64>(entry)} : base_ + (-1 - entry);
  }

 private:
  Address table_;
  std::string entries_;
  Address base_{};
};

/// Nothing names the form, but only the right one puts _stext where VMCOREINFO has it.
OffsetForm find_offset_form(const VmcoreInfo& info, const std::vector<std::string>& names,
                            const SymbolAddresses& addresses) {
  using enum OffsetForm;
  const size_t text = std::ranges::find(names, "T_stext") - names.begin();
  for (const OffsetForm form : {from_base, absolute_percpu, from_entry}) {
    if (text < names.size() && (form != from_entry) == info.relative_base.has_value() &&
        addresses.at(text, form) == info.text)
      return form;
  }
  throw Malformed("its tables do not put _stext where the kernel says that it is");
}

}  // namespace

VmcoreInfo parse_vmcore_info(std::string_view page) {
  page = until_nul(page);
  VmcoreInfo info{
      .release = as_one_word(vmcore_value(page, "OSRELEASE").substr(0, kLongestVmcoreWord)),
      .build_id = as_one_word(vmcore_value(page, "BUILD-ID").substr(0, kLongestVmcoreWord))};
  const auto optional_symbol = [&](std::string_view name) -> std::optional<Address> {
    const auto value = parse_integer<u64>(vmcore_value(page, formatted("SYMBOL({})", name)), 16);
    return value ? std::optional(Address{*value}) : std::nullopt;
  };
  const auto symbol = [&](std::string_view name) {
    if (const auto address = optional_symbol(name)) return *address;
    throw Malformed(
        formatted("its Linux {} does not say where its symbols are, as kernels do from 6.0 on",
                  info.release));
  };
  info.text = symbol("_stext");
  info.count = symbol("kallsyms_num_syms");
  info.names = symbol("kallsyms_names");
  info.token_table = symbol("kallsyms_token_table");
  info.token_index = symbol("kallsyms_token_index");
  info.offsets = symbol("kallsyms_offsets");
  info.relative_base = optional_symbol("kallsyms_relative_base");

  if (const auto base = parse_integer<i64>(vmcore_value(page, "NUMBER(phys_base)"))) {
    info.virtual_less_physical = kX86ImageBase - static_cast<u64>(*base);
  } else if (const auto offset = parse_number(vmcore_value(page, "NUMBER(kimage_voffset)"))) {
    info.virtual_less_physical = *offset;
  } else {
    throw Malformed(formatted("its Linux {} is for neither x86-64 nor arm64", info.release));
  }
  return info;
}

bool has_token_index(const VmcoreInfo& info, const KernelImageReader& read) {
  const auto index = read_token_index(info, read);
  return index[0] == 0 && std::ranges::adjacent_find(index, std::greater_equal()) == index.end();
}

std::string decode_kernel_tables(const VmcoreInfo& info, const KernelImageReader& read) {
  const auto count = load<u32>(read(info.count, sizeof(u32)).data(), kGuestOrder);
  if (count > kMostKernelSymbols) throw Malformed(formatted("it claims {} symbols", count));
  const std::vector<std::string> names = read_typed_names(info, read, count);
  const SymbolAddresses addresses(info, read, count);
  const OffsetForm form = find_offset_form(info, names, addresses);

  std::string lines;
  Address previous{};
  for (size_t index = 0; index < count; ++index) {
    const Address address = addresses.at(index, form);
    if (address < previous) throw Malformed("its symbols are out of order");
    previous = address;
    if (const std::string_view name = names[index]; name.size() > 1)
      lines += formatted("{:016x} {} {}\n", raw(address), name[0], name.substr(1));
  }
  return lines;
}

}  // namespace reperf
