#include "reading/samples/address_filter.h"

#include "base/strings/text.h"

namespace reperf {
namespace {

/// Without "0x", a short word such as "add" is a name.
std::optional<u64> address_in_list(std::string_view word) {
  if (word.starts_with("0x")) return parse_integer<u64>(word.substr(2), 16);
  const bool is_number = word.size() >= 8 || (word[0] >= '0' && word[0] <= '9');
  return is_number ? parse_integer<u64>(word, 16) : std::nullopt;
}

}  // namespace

AddressFilter::AddressFilter(SampleFilter& filter, u64 range) : range_(range) {
  for (const std::string& word : filter.symbols) {
    if (const auto address = address_in_list(word)) addresses_.push_back(*address);
  }
  std::sort(addresses_.begin(), addresses_.end());
  if (!addresses_.empty()) names_ = std::exchange(filter.symbols, {});
}

bool AddressFilter::matches(SampleReader& reader) const {
  const u64 ip = raw(reader.head().ip);
  const auto after = std::upper_bound(addresses_.begin(), addresses_.end(), ip);
  if (after != addresses_.begin() && ip - after[-1] < range_) return true;
  const auto [function, offset] = reader.own_function();
  if (function == SymbolIndex::none) return false;
  const auto is_listed = [&](u64 address) {
    return std::binary_search(addresses_.begin(), addresses_.end(), address);
  };
  return is_listed(ip - offset) || is_listed(reader.self().offset - offset) ||
         names_.contains(FunctionEntry(*reader.self().binary, function).name());
}

}  // namespace reperf
