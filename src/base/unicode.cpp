#include "base/unicode.h"

namespace bt {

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
