#pragma once

#include <array>

#include "replay/unwind/frame_table.h"

namespace bt::unwind {

// The registers of one frame, as far as they are known.
class RegisterFile {
 public:
  std::optional<u64> get(u64 number) const {
    if (number >= kRegisterCount || !(known_ >> number & 1)) return std::nullopt;
    return values_[number];
  }
  void set(unsigned number, std::optional<u64> value) {
    values_[number] = value.value_or(0);
    known_ = (known_ & ~(1U << number)) | u32{value.has_value()} << number;
  }

 private:
  std::array<u64, kRegisterCount> values_{};
  u32 known_ = 0;
};

// The part of a thread's stack that was copied with a sample.
struct StackCopy {
  u64 address = 0;
  Bytes bytes;
  bool swapped = false;

  std::optional<u64> word_at(u64 wanted) const {
    const u64 offset = wanted - address;
    if (bytes.size() < 8 || offset > bytes.size() - 8) return std::nullopt;
    return load<u64>(&bytes[offset], swapped);
  }
};

// Evaluates a DWARF expression of call frame information, with `first` on its stack if given.
// Nothing if it needs what the sample does not hold.
std::optional<u64> evaluate(Bytes expression, const RegisterFile& registers, const StackCopy& stack,
                            std::optional<u64> first);

}  // namespace bt::unwind
