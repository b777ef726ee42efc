#pragma once

#include <fmt/format.h>

#include <bit>
#include <cstring>
#include <memory>

#include "base/types.h"

namespace bt {

// Builds output text. Gigabytes pass through it, so the common appends avoid format strings.
// A positive width aligns right, a negative one left, as in printf.
class TextBuffer {
 public:
  std::string_view view() const { return {data_.get(), size_}; }
  size_t size() const { return size_; }
  void truncate(size_t size) { size_ = size; }

  TextBuffer& operator<<(std::string_view text) {
    if (!text.empty()) std::memcpy(extend(text.size()), text.data(), text.size());
    return *this;
  }
  TextBuffer& operator<<(char c) {
    *extend(1) = c;
    return *this;
  }
  TextBuffer& repeat(char c, size_t count) {
    if (count) std::memset(extend(count), c, count);
    return *this;
  }
  // Appends a copy of earlier text.
  void repeat_part(size_t start, size_t count);
  TextBuffer& padded(std::string_view text, int width);
  TextBuffer& decimal(u64 value, int width = 0, char fill = ' ');
  TextBuffer& signed_decimal(i64 value, int width = 0);
  TextBuffer& hex(u64 value, size_t width = 0, char fill = ' ') {
    size_t digits = (std::bit_width(value | 1) + 3) / 4;
    if (width > digits) repeat(fill, width - digits);
    for (char* at = extend(digits); digits--; value >>= 4)
      at[digits] = "0123456789abcdef"[value & 15];
    return *this;
  }
  // The same as hex(value, 16), for the addresses of call chains, which come by the million.
  TextBuffer& wide_hex(u64 value) {
    char* at = extend(16);
    const u64 halves[] = {hex_digits(value >> 32), hex_digits(static_cast<u32>(value))};
    std::memcpy(at, halves, 16);
    for (int i = std::countl_zero(value | 1) / 4; i > 0; --i) *at++ = ' ';
    return *this;
  }
  template <class... Args>
  TextBuffer& print(fmt::format_string<Args...> format, Args&&... args) {
    return *this << fmt::format(format, std::forward<Args>(args)...);
  }

  // Writes the text to standard output and empties the buffer.
  void flush();
  void flush_if_large() {
    if (size_ >= size_t{1} << 16) flush();
  }

 private:
  // Spreads the eight nibbles over eight bytes, and turns them all into digits at once.
  static u64 hex_digits(u32 value) {
    u64 nibbles = value;
    nibbles = (nibbles | nibbles << 16) & 0x0000ffff0000ffff;
    nibbles = (nibbles | nibbles << 8) & 0x00ff00ff00ff00ff;
    nibbles = (nibbles | nibbles << 4) & 0x0f0f0f0f0f0f0f0f;
    const u64 is_letter = (nibbles + 0x0606060606060606) >> 4 & 0x0101010101010101;
    const u64 digits = nibbles + 0x3030303030303030 + is_letter * ('a' - '0' - 10);
    return std::endian::native == std::endian::little ? __builtin_bswap64(digits) : digits;
  }

  char* extend(size_t count) {
    if (capacity_ - size_ < count) [[unlikely]]
      grow(count);
    size_ += count;
    return data_.get() + size_ - count;
  }
  void grow(size_t count);

  std::unique_ptr<char[]> data_;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

// Thrown when the reader of standard output has gone: the program ends quietly.
struct OutputClosed {};

}  // namespace bt
