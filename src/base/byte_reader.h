#pragma once

#include <cstring>
#include <type_traits>

#include "base/types.h"

namespace bt {

template <class T>
T byte_swapped(T value) {
  if constexpr (sizeof(T) == 2) return static_cast<T>(__builtin_bswap16(value));
  if constexpr (sizeof(T) == 4) return static_cast<T>(__builtin_bswap32(value));
  if constexpr (sizeof(T) == 8) return static_cast<T>(__builtin_bswap64(value));
  return value;
}

// Reads an unaligned integer whose bounds the caller has checked.
template <class T>
T load(const u8* at, bool swap = false) {
  T value;
  std::memcpy(&value, at, sizeof value);
  return swap ? byte_swapped(value) : value;
}

// An array of 64-bit words inside a file: unaligned, and perhaps of the other byte order.
class Words {
 public:
  Words() = default;
  Words(const u8* data, size_t size, bool swap) : data_(data), size_(size), swap_(swap) {}

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  bool swapped() const { return swap_; }
  Bytes bytes() const { return {data_, size_ * 8}; }
  u64 operator[](size_t index) const { return load<u64>(data_ + index * 8, swap_); }

 private:
  const u8* data_ = nullptr;
  size_t size_ = 0;
  bool swap_ = false;
};

// Every read of outside bytes goes through this class. A read past the end throws Error.
class ByteReader {
 public:
  ByteReader() = default;
  explicit ByteReader(Bytes bytes, bool swap = false)
      : begin_(bytes.data()), next_(begin_), end_(begin_ + bytes.size()), swap_(swap) {}

  size_t offset() const { return next_ - begin_; }
  size_t remaining() const { return end_ - next_; }
  bool done() const { return next_ == end_; }
  bool swapped() const { return swap_; }
  Bytes rest() const { return {next_, remaining()}; }

  ByteReader& seek(u64 offset) {
    if (offset > static_cast<u64>(end_ - begin_)) overrun();
    next_ = begin_ + offset;
    return *this;
  }
  ByteReader& skip(u64 count) {
    take(count);
    return *this;
  }

  template <class T>
  T read() {
    static_assert(std::is_integral_v<T>);
    return load<T>(take(sizeof(T)), swap_);
  }
  // An unsigned integer of 1 to 8 bytes.
  u64 read_sized(size_t size);
  Bytes bytes(u64 count) { return {take(count), static_cast<size_t>(count)}; }
  ByteReader slice(u64 count) { return ByteReader(bytes(count), swap_); }
  Words words(u64 count) {
    if (count > remaining() / 8) overrun();
    return {take(count * 8), static_cast<size_t>(count), swap_};
  }

  u64 uleb() {
    const u8 first = read<u8>();
    return first < 0x80 ? first : long_uleb(first);
  }
  i64 sleb();

  // Text up to a NUL, which must be there.
  std::string_view c_string();
  // A field of `size` bytes whose text ends at its first NUL, if it has one.
  std::string_view padded_string(u64 size);

 private:
  const u8* take(u64 count) {
    if (count > remaining()) [[unlikely]]
      overrun();
    const u8* at = next_;
    next_ += count;
    return at;
  }
  u64 long_uleb(u8 first);
  [[noreturn]] static void overrun();

  const u8* begin_ = nullptr;
  const u8* next_ = nullptr;
  const u8* end_ = nullptr;
  bool swap_ = false;
};

// Writes what ByteReader::uleb() reads, in at most ten bytes. Returns the position after them.
template <class Out>
Out write_uleb(Out out, u64 value) {
  for (; value >= 0x80; value >>= 7) *out++ = static_cast<u8>(value | 0x80);
  *out++ = static_cast<u8>(value);
  return out;
}

}  // namespace bt
