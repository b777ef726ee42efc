#include "base/json_writer.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "base/text.h"

namespace bt {
namespace {

bool is_ascii(char c) { return static_cast<u8>(c) < 0x80; }
bool is_plain(char c) { return static_cast<u8>(c - 0x20) < 0x5f && c != '"' && c != '\\'; }

std::string_view take_while(std::string_view& text, const auto& holds) {
  const size_t length = std::ranges::find_if_not(text, holds) - text.begin();
  return std::exchange(text, text.substr(length)).substr(0, length);
}

}  // namespace

void append_json_string(std::string_view text, TextBuffer& out) {
  out << '"';
  while (out << take_while(text, [](char c) { return is_plain(c); }), !text.empty()) {
    const char next = text[0];
    if (!is_ascii(next)) {
      for (const char c : printable(take_while(text, std::not_fn(is_ascii))))
        out.repeat(c, c == '\\' ? 2 : 1);
      continue;
    }
    if (next == '"' || next == '\\')
      out << '\\' << next;
    else
      (out << "\\u").hex(next, 4, '0');
    text.remove_prefix(1);
  }
  out << '"';
}

JsonWriter& JsonWriter::key(std::string_view name) {
  value(name);
  out_ << ':';
  needs_comma_ = false;
  return *this;
}

JsonWriter& JsonWriter::value(std::string_view text) {
  separate();
  append_json_string(text, out_);
  return *this;
}

JsonWriter& JsonWriter::value(double number) {
  return std::isfinite(number) ? literal(fmt::format("{}", number)) : null();
}

JsonWriter& JsonWriter::literal(std::string_view json) {
  separate();
  out_ << json;
  return *this;
}

JsonWriter& JsonWriter::open(char bracket) {
  separate();
  out_ << bracket;
  ++depth_;
  needs_comma_ = false;
  return *this;
}

JsonWriter& JsonWriter::close(char bracket) {
  out_ << bracket;
  needs_comma_ = --depth_ > 0;
  if (depth_ == 0) out_ << '\n';
  return *this;
}

}  // namespace bt
