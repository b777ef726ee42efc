#pragma once

#include <cstring>
#include <string>
#include <type_traits>

#include "base/types.h"
#include "formats/perfdata/format.h"

namespace bt::perfdata {

// Builds records and feature sections, in this machine's byte order.
class ByteWriter {
 public:
  Bytes bytes() const { return as_bytes(data_); }
  size_t size() const { return data_.size(); }
  bool empty() const { return data_.empty(); }
  void clear() { data_.clear(); }

  // The type is always spelled out, so that a field's width never follows from its value's.
  template <class T>
  ByteWriter& put(std::type_identity_t<T> value) {
    static_assert(std::is_integral_v<T>);
    data_.append(reinterpret_cast<const char*>(&value), sizeof value);
    return *this;
  }
  template <class T>
  void put_at(size_t offset, std::type_identity_t<T> value) {
    std::memcpy(data_.data() + offset, &value, sizeof value);
  }
  ByteWriter& append(Bytes bytes) {
    data_.append(as_text(bytes));
    return *this;
  }
  ByteWriter& words(std::span<const u64> values) {
    return append({reinterpret_cast<const u8*>(values.data()), values.size_bytes()});
  }
  ByteWriter& zeros(size_t count) {
    data_.append(count, '\0');
    return *this;
  }
  // The text and at least one NUL, to a multiple of 8 bytes.
  ByteWriter& padded_string(std::string_view text) {
    return append(as_bytes(text)).zeros(8 - text.size() % 8);
  }
  // A string of a feature section, which starts with its padded length.
  ByteWriter& counted_string(std::string_view text) {
    return put<u32>(text.size() / 8 * 8 + 8).padded_string(text);
  }

  // A record's fields go between these two.
  ByteWriter& begin_record(RecordType type, u16 misc = 0) {
    record_start_ = size();
    return put<u32>(static_cast<u32>(type)).put<u16>(misc).put<u16>(0);
  }
  void end_record();

 private:
  std::string data_;
  size_t record_start_ = 0;
};

}  // namespace bt::perfdata
