#include "base/text.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cmath>

namespace bt {
namespace {

bool is_blank(char c) {
  return static_cast<u8>(c) <= ' ' && (c == ' ' || c == '\t' || c == '\r' || c == '\n');
}

}  // namespace

std::string printable(std::string_view text) {
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~'; };
  std::string result;
  while (true) {
    const size_t plain = std::ranges::find_if_not(text, is_plain) - text.begin();
    result += text.substr(0, plain);
    text.remove_prefix(plain);
    if (text.empty()) return result;
    const std::string_view before = text;
    const u32 code = take_character(text);
    const std::string_view bytes = before.substr(0, before.size() - text.size());
    if (changes_direction(code))
      result += fmt::format("\\u{:04x}", code);
    else if (bytes.size() == 1 || code < 0xa0)
      result += fmt::format("\\x{:02x}", fmt::join(as_bytes(bytes), "\\x"));
    else
      result += bytes;
  }
}

std::string to_hex(Bytes bytes) { return fmt::format("{:02x}", fmt::join(bytes, "")); }

std::string c_hex(u64 value) { return value ? fmt::format("{:#x}", value) : "0"; }

std::string_view trim(std::string_view text) {
  const absl::string_view trimmed = absl::StripAsciiWhitespace({text.data(), text.size()});
  return {trimmed.data(), trimmed.size()};
}

std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string_view directory_name(std::string_view path) {
  const size_t slash = path.rfind('/');
  return path.substr(0, slash == std::string_view::npos ? 0 : slash);
}

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> pieces;
  for (const absl::string_view piece : absl::StrSplit(
           absl::string_view(text.data(), text.size()),
           absl::ByAnyChar({separators.data(), separators.size()}), absl::SkipWhitespace()))
    pieces.push_back(trim({piece.data(), piece.size()}));
  return pieces;
}

void append_item(std::string& list, std::string_view item, std::string_view separator) {
  list.append(list.empty() ? "" : separator).append(item);
}

std::string_view take_line(std::string_view& text) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  const size_t end = std::min(text.find('\n'), text.size());
  std::string_view line = text.substr(0, end);
  text.remove_prefix(std::min(end + 1, text.size()));
  if (line.ends_with('\r')) line.remove_suffix(1);
  return line;
}

std::string_view take_saved_line(std::string_view& text) {
  // A piece at a time, since either character may be missing from the whole text.
  constexpr size_t kPiece = 256;
  size_t end = 0;
  for (size_t length = kPiece; length == kPiece; end += length) {
    const std::string_view piece = text.substr(end, kPiece);
    const std::string_view line = piece.substr(0, piece.find('\n'));
    length = std::min(line.size(), line.find('\r'));
  }
  std::string_view line = text.substr(0, end);
  text.remove_prefix(std::min(end + (text.substr(end).starts_with("\r\n") ? 2 : 1), text.size()));
  return take_line(line);
}

std::string_view take_word(std::string_view& text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  size_t end = 0;
  while (end < text.size() && !is_blank(text[end])) ++end;
  const std::string_view word = text.substr(0, end);
  text.remove_prefix(end);
  return word;
}

std::optional<u64> parse_unsigned(std::string_view text, int base) {
  if (base == 16 && (text.starts_with("0x") || text.starts_with("0X"))) text.remove_prefix(2);
  u64 value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value, base);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return value;
}

std::optional<double> parse_double(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end() || !std::isfinite(value)) return std::nullopt;
  return value;
}

std::string counted(u64 count, std::string_view noun) {
  return std::to_string(count).append(" ").append(noun).append(count == 1 ? "" : "s");
}

u32 take_character(std::string_view& text) {
  const u8 lead = text[0];
  const size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
  bool valid = lead >= 0xc2 && lead <= 0xf4 && text.size() >= length;
  u32 code = lead & (0x7f >> length);
  for (size_t i = 1; valid && i < length; ++i) {
    valid = (text[i] & 0xc0) == 0x80;
    code = code << 6 | (text[i] & 0x3f);
  }
  const u32 least = length == 2 ? 0x80 : length == 3 ? 0x800 : 0x10000;
  valid = valid && code >= least && code <= 0x10ffff && (code < 0xd800 || code >= 0xe000);
  text.remove_prefix(valid ? length : 1);
  return valid ? code : lead;
}

std::string_view cut_to(std::string_view text, size_t size) {
  while (size < text.size() && size > 0 && (text[size] & 0xc0) == 0x80) --size;
  return text.substr(0, size);
}

void append_utf8(u32 code, std::string& text) {
  const int following = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
  constexpr u8 kLeads[] = {0, 0xc0, 0xe0, 0xf0};
  text += static_cast<char>(kLeads[following] | code >> 6 * following);
  for (int i = following; i-- > 0;) text += static_cast<char>(0x80 | (code >> 6 * i & 0x3f));
}

}  // namespace bt
