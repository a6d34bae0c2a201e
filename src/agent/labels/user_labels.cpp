#include "agent/labels/user_labels.h"

#include <algorithm>

#include "base/strings/formatted.h"
#include "base/strings/text.h"
#include "fleet/query/store_keys.h"
#include "fleet/store/layout.h"

namespace reperf {
namespace {

// Pyroscope refuses a series with more than 30 labels, ours included.
constexpr size_t kMostUserLabels = 20;
constexpr size_t kLongestLabelKey = 64;
constexpr size_t kLongestLabelValue = 256;

/// A query could not tell such a label from the column or sort key.
bool is_reserved_label_key(std::string_view key) {
  return is_one_of(key, "day sym symbol dso") ||
         std::ranges::count(kStoreColumns, key, &StoreColumn::name) > 0;
}

}  // namespace

std::string checked_label_value(std::string_view value) {
  if (value.empty()) throw Error("the value is empty", "Give one, or leave the option out.");
  if (value.size() > kLongestLabelValue)
    throw Error(formatted("the value has {} bytes", value.size()),
                formatted("Use at most {}.", kLongestLabelValue));
  if (printable(value) != value)
    throw Error(formatted("'{}' has a control character, or is not UTF-8", printable(value)),
                "Use plain text.");
  return std::string(value);
}

void add_user_label(UserLabels& labels, std::string_view text) {
  if (text.find('=') == std::string_view::npos)
    throw Error(formatted("'{}' is not KEY=VALUE", printable(text)), "Write it as in release=1.4.");
  const std::string key(take_until(text, '='));
  if (!is_label_name(key) || key[0] < 'a' || key.size() > kLongestLabelKey)
    throw Error(
        formatted("'{}' cannot be a label's key", printable(key)),
        formatted("Use up to {} small letters, digits and underscores, with a letter first.",
                  kLongestLabelKey));
  if (is_reserved_label_key(key))
    throw Error(formatted("'{}' is the name of one of reperf's own columns", key),
                key == "host" ? "Use --host." : "Choose another key.");
  if (!labels.emplace(key, checked_label_value(trim(text))).second)
    throw Error(formatted("the label '{}' is given twice", key), "A key has one value.");
  if (labels.size() > kMostUserLabels)
    throw Error("there are too many labels", formatted("Use at most {}.", kMostUserLabels));
}

}  // namespace reperf
