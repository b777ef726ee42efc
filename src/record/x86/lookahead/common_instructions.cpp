#include "record/x86/lookahead/common_instructions.h"

#include "base/byte_reader.h"

// The encodings are those of the Intel manual, volume 2, chapter 2 and appendix A.
namespace bt::record {
namespace {

using Kind = Operation::Kind;
using isa::Transfer;

constexpr u8 kRexB = 1;
constexpr u8 kRexX = 2;
constexpr u8 kRexR = 4;
constexpr u8 kRexW = 8;

// Reads at most 15 bytes. Each method that returns false leaves the instruction to Zydis.
class Decoder {
 public:
  explicit Decoder(const u8* code) : start_(code), next_(code) {}

  std::optional<Operation> decode_interpreted() {
    take_prefixes();
    if (prefix_ && !has_size_prefix()) return std::nullopt;
    const bool is_known = take_if(0x0f) ? two_byte_opcode(*next_++) : one_byte_opcode(*next_++);
    if (!is_known || names_high_byte_) return std::nullopt;
    op_.length = next_ - start_;
    return op_;
  }

  std::optional<Operation> decode_native(NativeRunner& runner) {
    take_prefixes();
    const u16 map = take_if(0x0f) ? 0x0f00 : 0;
    const u16 opcode = map | *next_++;
    const u8* modrm_at = next_;
    const auto shape = common_native_shape({prefix_, opcode, *modrm_at, width_});
    if (!shape) return std::nullopt;
    i8 left_to_the_cpu = kNoRegister;
    modrm(shape->size, left_to_the_cpu);
    const Bytes immediate(next_, shape->immediate_size);
    op_.length = next_ + immediate.size() - start_;
    op_.kind = Kind::kNative;
    op_.extra_state = shape->is_vector ? ExtraState::kVector : ExtraState::kNone;
    if (op_.has_memory) {
      op_.writes_memory = shape->is_written;
      op_.must_be_aligned = shape->must_be_aligned;
      op_.installed = runner.install_redirected({start_ + is_in_fs_, modrm_at + 1}, immediate);
    } else {
      op_.size = 0;
      op_.installed = runner.install({start_, op_.length});
    }
    return op_.installed ? std::optional(op_) : std::nullopt;
  }

 private:
  void take_prefixes() {
    is_in_fs_ = take_if(0x64);
    if (*next_ == 0x66 || *next_ == 0xf2 || *next_ == 0xf3) prefix_ = *next_++;
    if ((*next_ & 0xf0) == 0x40) rex_ = *next_++;
    width_ = rex_ & kRexW ? 8 : has_size_prefix() ? 2 : 4;
  }

  bool has_size_prefix() const { return prefix_ == 0x66; }

  bool one_byte_opcode(u8 opcode) {
    const u8 size = opcode & 1 ? width_ : 1;
    if (opcode < 0x40 && opcode % 8 < 6) {
      if (opcode & 4)
        accumulator_and_immediate(size);
      else
        two_operands(size, opcode & 2);
      return arithmetic(static_cast<Arithmetic>(opcode / 8));
    }
    switch (opcode & 0xf8) {
      case 0x50:
      case 0x58:
        op_.reg = extend(opcode, kRexB);
        return stack_or_branch(opcode & 8 ? Kind::kPop : Kind::kPush, Transfer::kNone);
      case 0x70:
      case 0x78:
        return conditional_jump(opcode, 1);
      case 0xb8:
        op_.reg = extend(opcode, kRexB);
        op_.size = width_;
        op_.immediate = immediate(width_);
        return width_ != 8 && move(width_);
      default:
        break;
    }
    switch (opcode) {
      case 0x63:
        return width_ == 8 && extending_move(4, true);
      case 0x80:
      case 0x81:
      case 0x83:
        return arithmetic(static_cast<Arithmetic>(with_immediate(size, opcode == 0x83 ? 1 : size)));
      case 0x84:
      case 0x85:
        two_operands(size, false);
        return arithmetic(Arithmetic::kTest);
      case 0x88:
      case 0x89:
      case 0x8a:
      case 0x8b:
        two_operands(size, opcode & 2);
        return move(size);
      case 0x8d:
        two_operands(width_, true);
        op_.kind = Kind::kLoadAddress;
        return op_.has_memory && width_ != 2 && !is_in_fs_;
      case 0xa8:
      case 0xa9:
        accumulator_and_immediate(size);
        return arithmetic(Arithmetic::kTest);
      case 0xc3:
        return stack_or_branch(Kind::kReturn, Transfer::kReturn);
      case 0xc6:
      case 0xc7:
        return with_immediate(size, size) == 0 && move(size);
      case 0xe8:
        op_.immediate = immediate(4);
        return stack_or_branch(Kind::kCall, Transfer::kCall);
      case 0xe9:
      case 0xeb:
        op_.immediate = immediate(opcode == 0xe9 ? 4 : 1);
        return stack_or_branch(Kind::kJump, Transfer::kJump);
      case 0xf6:
      case 0xf7:
        return with_immediate(size, size) == 0 && arithmetic(Arithmetic::kTest);
      case 0xff:
        return indirect_branch();
      default:
        return false;
    }
  }

  bool two_byte_opcode(u8 opcode) {
    switch (opcode & 0xf0) {
      case 0x40:
        two_operands(width_, true);
        op_.kind = Kind::kMoveIf;
        op_.condition = opcode & 15;
        return true;
      case 0x80:
        return conditional_jump(opcode, 4);
      case 0x90:
        modrm(1, op_.reg);
        op_.kind = Kind::kSetIf;
        op_.condition = opcode & 15;
        op_.writes_memory = op_.has_memory;
        return true;
      default:
        return (opcode & 0xf6) == 0xb6 && extending_move(1 + (opcode & 1), opcode & 8);
    }
  }

  bool arithmetic(Arithmetic arithmetic) {
    op_.kind = Kind::kArithmetic;
    op_.arithmetic = arithmetic;
    op_.writes_memory = op_.reg == kNoRegister && keeps_result(arithmetic);
    return true;
  }

  bool move(u8 result_size) {
    op_.kind = Kind::kMove;
    op_.result_size = result_size;
    op_.writes_memory = op_.reg == kNoRegister;
    return true;
  }

  bool extending_move(u8 size, bool is_signed) {
    op_.reg = extend(modrm(size, op_.source), kRexR);
    op_.is_signed = is_signed;
    return move(width_);
  }

  bool conditional_jump(u8 opcode, u8 distance_size) {
    op_.condition = opcode & 15;
    op_.immediate = immediate(distance_size);
    return stack_or_branch(Kind::kConditional, Transfer::kConditional);
  }

  bool indirect_branch() {
    const u8 extension = modrm(8, op_.reg);
    if (!op_.has_memory) op_.size = 0;
    if (extension == 2) return stack_or_branch(Kind::kCall, Transfer::kIndirectCall);
    return extension == 4 && stack_or_branch(Kind::kJump, Transfer::kIndirectJump);
  }

  bool stack_or_branch(Kind kind, Transfer transfer) {
    op_.kind = kind;
    op_.transfer = transfer;
    return !has_size_prefix();
  }

  void accumulator_and_immediate(u8 size) {
    op_.reg = kRax;
    op_.size = size;
    op_.immediate = immediate(size);
  }

  void two_operands(u8 size, bool is_to_register) {
    const u8 field = modrm(size, is_to_register ? op_.source : op_.reg);
    (is_to_register ? op_.reg : op_.source) = register_of_size(extend(field, kRexR), size);
  }

  // Returns the extension of the opcode.
  u8 with_immediate(u8 size, u8 immediate_size) {
    const u8 extension = modrm(size, op_.reg);
    op_.immediate = immediate(immediate_size);
    return extension;
  }

  // Takes the operand that is memory or the register `number`, and returns the middle field.
  u8 modrm(u8 size, i8& number) {
    const u8 byte = *next_++;
    op_.size = size;
    if (byte >> 6 == 3)
      number = register_of_size(extend(byte, kRexB), size);
    else
      memory_operand(byte >> 6, byte & 7);
    return byte >> 3 & 7;
  }

  void memory_operand(u8 mode, u8 field) {
    MemoryOperand& memory = op_.memory;
    op_.has_memory = true;
    if (is_in_fs_) memory.segment = MemoryOperand::Segment::kFs;
    memory.is_ip_relative = mode == 0 && field == kRbp;
    if (field == kRsp) {
      const u8 sib = *next_++;
      field = sib & 7;
      if (const i8 index = extend(sib >> 3, kRexX); index != kRsp) {
        memory.index = index;
        memory.scale = 1 << (sib >> 6);
      }
    }
    const bool has_base = mode != 0 || field != kRbp;
    if (has_base) memory.base = extend(field, kRexB);
    if (mode != 0 || !has_base) memory.displacement = immediate(mode == 1 ? 1 : 4);
  }

  // An operand of 8 bytes has an immediate of 4.
  i32 immediate(u8 size) {
    const u8* at = std::exchange(next_, next_ + std::min<u8>(size, 4));
    return size == 1 ? load<i8>(at) : size == 2 ? load<i16>(at) : load<i32>(at);
  }

  i8 extend(u8 field, u8 rex_bit) const { return (field & 7) + (rex_ & rex_bit ? 8 : 0); }

  i8 register_of_size(i8 number, u8 size) {
    names_high_byte_ |= size == 1 && !rex_ && number >= 4;
    return number;
  }

  bool take_if(u8 byte) {
    const bool is_next = *next_ == byte;
    next_ += is_next;
    return is_next;
  }

  const u8* start_;
  const u8* next_;
  Operation op_;
  u8 prefix_ = 0;
  u8 rex_ = 0;
  u8 width_ = 0;
  bool is_in_fs_ = false;
  bool names_high_byte_ = false;
};

}  // namespace

std::optional<Operation> prepare_interpreted_instruction(Bytes code) {
  if (code.size() < isa::kLongestInstruction) return std::nullopt;
  return Decoder(code.data()).decode_interpreted();
}

std::optional<Operation> prepare_common_instruction(Bytes code, NativeRunner& runner) {
  if (const auto op = prepare_interpreted_instruction(code)) return op;
  if (code.size() < isa::kLongestInstruction) return std::nullopt;
  return Decoder(code.data()).decode_native(runner);
}

}  // namespace bt::record
