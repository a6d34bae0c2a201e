#pragma once

#include <string>
#include <string_view>
#include <utility>
#include "base/strings/text_buffer.h"

namespace reperf {

/// The text as a JSON string, with its quotes. Bytes that are not UTF-8 become U+FFFD.
std::string json_string(std::string_view text);

/// Writes JSON as it goes, with the commas. Its text is safe inside an HTML script element too.
class JsonWriter {
 public:
  explicit JsonWriter(TextBuffer& out) : out_(out) {}

  /// These call `fill` to write what is inside.
  template <class Fill>
  void object(Fill fill) {
    enclose('{', '}', fill);
  }
  template <class Fill>
  void array(Fill fill) {
    enclose('[', ']', fill);
  }

  /// The next value is this member's.
  JsonWriter& key(std::string_view name) {
    value(name);
    out_.put(':');
    first_ = true;
    return *this;
  }

  void value(std::string_view text);
  void value(double number);
  template <std::integral T>
  void value(T number) {
    separate();
    if constexpr (std::same_as<T, bool>) {
      out_.put(number ? "true" : "false");
    } else {
      out_.decimal(number);
    }
  }
  void null() { verbatim("null"); }

  template <class T>
  void value_or_null(bool is_known, const T& known) {
    is_known ? value(known) : null();
  }

  /// Text that is JSON already.
  void verbatim(std::string_view json) {
    separate();
    out_.put(json);
  }
  /// An array of these values.
  template <class... T>
  void values(const T&... each) {
    array([&] { (value(each), ...); });
  }

 private:
  void separate() {
    if (!std::exchange(first_, false)) out_.put(',');
  }

  template <class Fill>
  void enclose(char open, char close, Fill& fill) {
    separate();
    out_.put(open);
    first_ = true;
    fill();
    out_.put(close);
    first_ = false;
  }

  TextBuffer& out_;
  bool first_ = true;
};

/// An object on a line of its own. `fill` gets the writer, and adds the members.
template <class Fill>
std::string json_object_line(Fill fill) {
  TextBuffer out;
  JsonWriter json(out);
  json.object([&] { fill(json); });
  out.put('\n');
  return std::string(out.text());
}

}  // namespace reperf
