#include <algorithm>

#include "record/x86/lookahead/common_instructions.h"

// From the opcode maps of the Intel manual, volume 2, appendix A.
namespace bt::record {
namespace {

std::optional<NativeShape> shape_if(bool is_known, NativeShape shape) {
  return is_known ? std::optional(shape) : std::nullopt;
}

std::optional<NativeShape> integer_shape(const NativeEncoding& in) {
  const u8 extension = in.modrm >> 3 & 7;
  const u8 size = in.opcode & 1 ? in.width : 1;
  switch (in.opcode) {
    case 0x69:  // imul
    case 0x6b:
      return NativeShape{in.width, false, std::min<u8>(in.opcode == 0x69 ? 4 : 1, in.width)};
    case 0xc0:  // rotations and shifts
    case 0xc1:
    case 0xd0:
    case 0xd1:
    case 0xd2:
    case 0xd3:
      return NativeShape{size, true, in.opcode < 0xd0};
    case 0xf6:  // not, neg, mul, imul, div, idiv
    case 0xf7:
      return shape_if(extension >= 2, {size, extension < 4});
    case 0xfe:  // inc, dec
    case 0xff:
      return shape_if(extension < 2, {size, true});
    case 0x0fa3:  // bt, which in memory would reach beyond its operand
      return shape_if(in.modrm >> 6 == 3, {in.width});
    case 0x0faf:  // imul
      return NativeShape{in.width};
    default:
      return std::nullopt;
  }
}

std::optional<NativeShape> sse_shape(const NativeEncoding& in) {
  const bool is_packed = in.prefix == 0 || in.prefix == 0x66;
  const u8 float_size = is_packed ? 16 : in.prefix == 0xf3 ? 4 : 8;
  const u8 integer_size = in.width == 8 ? 8 : 4;
  const auto vector = [](bool is_known, u8 size, bool is_written, bool may_be_unaligned = false) {
    return shape_if(is_known, {size, is_written, 0, true, size == 16 && !may_be_unaligned});
  };
  switch (in.opcode) {
    case 0x0f10:  // movups, movupd, movss, movsd
    case 0x0f11:
      return vector(true, float_size, in.opcode & 1, true);
    case 0x0f28:  // movaps, movapd
    case 0x0f29:
      return vector(is_packed, 16, in.opcode & 1);
    case 0x0f2e:  // ucomiss, ucomisd, comiss, comisd
    case 0x0f2f:
      return vector(is_packed, in.prefix ? 8 : 4, false);
    case 0x0f58:  // add, mul, sub and div of floats
    case 0x0f59:
    case 0x0f5c:
    case 0x0f5e:
      return vector(true, float_size, false);
    case 0x0f62:  // punpckldq, punpcklqdq, pxor
    case 0x0f6c:
    case 0x0fef:
      return vector(in.prefix == 0x66, 16, false);
    case 0x0f6e:  // movd, movq
      return vector(in.prefix == 0x66, integer_size, false);
    case 0x0f7e:
      return in.prefix == 0xf3 ? vector(true, 8, false)
                               : vector(in.prefix == 0x66, integer_size, true);
    case 0x0fd6:
      return vector(in.prefix == 0x66, 8, true);
    case 0x0f6f:  // movdqa, movdqu
    case 0x0f7f:
      return vector(in.prefix == 0x66 || in.prefix == 0xf3, 16, in.opcode == 0x0f7f,
                    in.prefix == 0xf3);
    default:
      return std::nullopt;
  }
}

}  // namespace

std::optional<NativeShape> common_native_shape(const NativeEncoding& encoding) {
  if (const auto shape = sse_shape(encoding)) return shape;
  return encoding.prefix == 0 || encoding.prefix == 0x66 ? integer_shape(encoding) : std::nullopt;
}

}  // namespace bt::record
