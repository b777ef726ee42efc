#include "base/byte_reader.h"

#include <bit>

#include "base/error.h"

namespace bt {

void ByteReader::overrun() { fail("a field reaches past the end of its data"); }

u64 ByteReader::read_sized(size_t size) {
  if (size == 4) return read<u32>();
  if (size == 8) return read<u64>();
  if (size > 8) fail("an integer is {} bytes wide", size);
  const u8* at = take(size);
  const bool little = (std::endian::native == std::endian::little) != swap_;
  u64 value = 0;
  for (size_t i = 0; i < size; ++i) value |= u64{at[little ? i : size - 1 - i]} << (8 * i);
  return value;
}

u64 ByteReader::long_uleb(u8 first) {
  u64 value = first & 0x7f;
  for (u64 shift = 7;; shift += 7) {
    const u8 byte = read<u8>();
    if (shift < 64) value |= u64{byte & 0x7fU} << shift;
    if (byte < 0x80) return value;
  }
}

i64 ByteReader::sleb() {
  u64 value = 0;
  u64 shift = 0;
  u8 byte = 0;
  do {
    byte = read<u8>();
    if (shift < 64) value |= u64{byte & 0x7fU} << shift;
    shift += 7;
  } while (byte & 0x80);
  if (shift < 64 && (byte & 0x40)) value |= ~u64{0} << shift;
  return static_cast<i64>(value);
}

std::string_view ByteReader::c_string() {
  const void* nul = done() ? nullptr : std::memchr(next_, 0, remaining());
  if (!nul) overrun();
  const std::string_view text = as_text(bytes(static_cast<const u8*>(nul) - next_));
  ++next_;
  return text;
}

std::string_view ByteReader::padded_string(u64 size) {
  const std::string_view field = as_text(bytes(size));
  return field.substr(0, field.find('\0'));
}

}  // namespace bt
