#pragma once

#include <concepts>
#include <optional>

#include "base/text_buffer.h"

namespace bt {

// Appends `text` as a JSON string. Bytes that are not UTF-8 become the four characters \xNN.
void append_json_string(std::string_view text, TextBuffer& out);

// Writes compact JSON and places the commas. A newline follows each outermost value.
class JsonWriter {
 public:
  explicit JsonWriter(TextBuffer& out) : out_(out) {}

  JsonWriter& begin_object() { return open('{'); }
  JsonWriter& end_object() { return close('}'); }
  JsonWriter& begin_array() { return open('['); }
  JsonWriter& end_array() { return close(']'); }
  JsonWriter& key(std::string_view name);

  JsonWriter& null() { return literal("null"); }
  JsonWriter& value(std::string_view text);
  // Null unless finite.
  JsonWriter& value(double number);
  template <std::integral T>
  JsonWriter& value(T number) {
    if constexpr (std::same_as<T, bool>) return literal(number ? "true" : "false");
    separate();
    std::is_signed_v<T> ? out_.signed_decimal(number) : out_.decimal(number);
    return *this;
  }
  template <class T>
  JsonWriter& value(const std::optional<T>& maybe) {
    return maybe ? value(*maybe) : null();
  }
  // Text that is JSON already.
  JsonWriter& literal(std::string_view json);

  template <class T>
  JsonWriter& member(std::string_view name, const T& content) {
    return key(name).value(content);
  }
  template <class Range>
  JsonWriter& array(const Range& values) {
    begin_array();
    for (const auto& each : values) value(each);
    return end_array();
  }

 private:
  void separate() {
    if (std::exchange(needs_comma_, true)) out_ << ',';
  }
  JsonWriter& open(char bracket);
  JsonWriter& close(char bracket);

  TextBuffer& out_;
  size_t depth_ = 0;
  bool needs_comma_ = false;
};

}  // namespace bt
