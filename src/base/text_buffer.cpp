#include "base/text_buffer.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstdlib>

#include "base/error.h"
#include "base/file.h"

namespace bt {

void TextBuffer::repeat_part(size_t start, size_t count) {
  char* copy = extend(count);
  std::memcpy(copy, data_.get() + start, count);
}

TextBuffer& TextBuffer::padded(std::string_view text, int width) {
  const auto wanted = static_cast<size_t>(std::abs(width));
  const size_t gap = wanted > text.size() ? wanted - text.size() : 0;
  return width > 0 ? repeat(' ', gap) << text : (*this << text).repeat(' ', gap);
}

TextBuffer& TextBuffer::decimal(u64 value, int width, char fill) {
  char digits[24];
  const std::string_view text(digits, std::to_chars(digits, std::end(digits), value).ptr);
  if (width < 0) return padded(text, width);
  return repeat(fill, std::max<size_t>(width, text.size()) - text.size()) << text;
}

TextBuffer& TextBuffer::signed_decimal(i64 value, int width) {
  char digits[24];
  return padded({digits, std::to_chars(digits, std::end(digits), value).ptr}, width);
}

void TextBuffer::flush() {
  if (!write_all(STDOUT_FILENO, as_bytes(view()))) {
    if (errno == EPIPE) throw OutputClosed();
    fail_errno("writing the output");
  }
  size_ = 0;
}

void TextBuffer::grow(size_t count) {
  capacity_ = std::max({capacity_ * 2, size_ + count, size_t{128}});
  auto larger = std::make_unique_for_overwrite<char[]>(capacity_);
  if (size_) std::memcpy(larger.get(), data_.get(), size_);
  data_ = std::move(larger);
}

}  // namespace bt
