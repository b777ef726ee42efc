#include "binary/source/text.h"

#include <fmt/format.h>

#include "base/text.h"

namespace bt::source {
namespace {

constexpr size_t kTabWidth = 8;
constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

std::string utf8_from_utf16(std::string_view bytes) {
  const bool big_endian = bytes[0] == '\xfe';
  const auto unit = [&](size_t at) -> u32 {
    return static_cast<u8>(bytes[at + !big_endian]) << 8 | static_cast<u8>(bytes[at + big_endian]);
  };
  std::string text;
  for (size_t at = 0; at + 1 < bytes.size(); at += 2) {
    u32 code = unit(at);
    if (code >> 10 == 0x36 && at + 3 < bytes.size() && unit(at + 2) >> 10 == 0x37) {
      at += 2;
      code = 0x10000 + ((code & 0x3ff) << 10 | (unit(at) & 0x3ff));
    }
    append_utf8(code >> 11 == 0x1b ? 0xfffd : code, text);
  }
  return text;
}

}  // namespace

Text::Text(std::string bytes) : bytes_(std::move(bytes)) {
  if (bytes_.starts_with("\xff\xfe") || bytes_.starts_with("\xfe\xff"))
    from_utf16_ = utf8_from_utf16(bytes_);
  const std::string_view text = content();
  for (size_t at = text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0;
       at < text.size();) {
    starts_.push_back(at);
    while (at < text.size() && text[at] != '\n' && text[at] != '\r') ++at;
    at += text.substr(at).starts_with("\r\n") ? 2 : 1;
  }
}

std::string Text::line(u64 number) const {
  std::string shown;
  if (number == 0 || number > starts_.size()) return shown;
  std::string_view rest = content().substr(starts_[number - 1]);
  size_t column = 0;
  while (!rest.empty() && rest[0] != '\n' && rest[0] != '\r') {
    const u32 code = take_character(rest);
    const size_t before = shown.size();
    if (code == '\t' || code == '\f') {
      shown.append(code == '\t' ? kTabWidth - column % kTabWidth : 1, ' ');
    } else if (code < 0x20 || (code >= 0x7f && code < 0xa0)) {
      shown += fmt::format("\\x{:02x}", code);
    } else if (changes_direction(code)) {
      shown += fmt::format("\\u{:04x}", code);
    } else {
      append_utf8(code, shown);
      ++column;
      continue;
    }
    column += shown.size() - before;
  }
  shown.erase(shown.find_last_not_of(' ') + 1);
  return shown;
}

}  // namespace bt::source
