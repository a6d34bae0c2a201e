#pragma once

#include "output/text/json.h"
#include "output/text/json_spacing.h"

namespace reperf {

/// Writes the members of one object of `list --json`.
class ListedObject {
 public:
  /// Calls `fill` with the object, and returns its text.
  template <class Fill>
  static std::string text_of(Fill fill) {
    TextBuffer out;
    ListedObject object(out);
    object.json_.object([&] { fill(object); });
    return spaced_json(out.text(), ": ");
  }

  /// An empty value is left out.
  void add(std::string_view key, std::string_view value) {
    if (!value.empty()) json_.key(key).verbatim(json_string(value));
  }
  JsonWriter& json() { return json_; }

 private:
  explicit ListedObject(TextBuffer& out) : json_(out) {}

  JsonWriter json_;
};

}  // namespace reperf
