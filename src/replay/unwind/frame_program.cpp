#include "replay/unwind/frame_program.h"

#include <dwarf.h>

#include <array>

#include "base/error.h"

namespace bt::unwind {
namespace {

using Kind = RegisterRule::Kind;

constexpr size_t kMaxRememberedRows = 64;

struct Row {
  u64 base_register = 0;
  i64 base_offset = 0;
  Bytes base_expression;
  bool return_is_signed = false;
  std::array<RegisterRule, kRegisterCount> registers;
};

class Interpreter {
 public:
  explicit Interpreter(const FrameProgram& program) : program_(program) {}

  const Row& run(u64 distance) {
    for (ByteReader in = program_.common; !in.done();) execute(in);
    initial_ = row_;
    position_ = 0;
    for (ByteReader in = program_.own; !in.done() && position_ <= distance;) execute(in);
    return row_;
  }

 private:
  i64 scaled(u64 value) const { return static_cast<i64>(value * program_.data_factor); }

  void set(u64 number, Kind kind, i64 operand = 0, Bytes expression = {}) {
    if (number < kRegisterCount)
      row_.registers[number] = {kind, static_cast<u8>(number), operand, expression};
  }
  void restore(u64 number) {
    if (number < kRegisterCount) row_.registers[number] = initial_.registers[number];
  }
  void advance(u64 steps) { position_ += steps * program_.code_factor; }

  void execute(ByteReader& in) {
    const u8 opcode = in.read<u8>();
    const u8 operand = opcode & 0x3f;
    switch (opcode & 0xc0) {
      case DW_CFA_advance_loc:
        return advance(operand);
      case DW_CFA_offset:
        return set(operand, Kind::kSavedAtOffset, scaled(in.uleb()));
      case DW_CFA_restore:
        return restore(operand);
      default:
        if (!execute_general(opcode, in)) execute_for_register(opcode, in.uleb(), in);
    }
  }

  bool execute_general(u8 opcode, ByteReader& in) {
    switch (opcode) {
      case DW_CFA_nop:
        break;
      case DW_CFA_advance_loc1:
      case DW_CFA_advance_loc2:
      case DW_CFA_advance_loc4:
        advance(in.read_sized(size_t{1} << (opcode - DW_CFA_advance_loc1)));
        break;
      case DW_CFA_remember_state:
        if (remembered_.size() == kMaxRememberedRows) fail("frame rules nest too deeply");
        remembered_.push_back(row_);
        break;
      case DW_CFA_restore_state:
        if (remembered_.empty()) fail("no frame rules to restore");
        row_ = remembered_.back();
        remembered_.pop_back();
        break;
      case DW_CFA_def_cfa_offset:
        row_.base_offset = in.uleb();
        break;
      case DW_CFA_def_cfa_offset_sf:
        row_.base_offset = scaled(in.sleb());
        break;
      case DW_CFA_def_cfa_expression:
        row_.base_expression = in.bytes(in.uleb());
        break;
      case DW_CFA_AARCH64_negate_ra_state:
        row_.return_is_signed = !row_.return_is_signed;
        break;
      case DW_CFA_GNU_args_size:
        in.uleb();
        break;
      default:
        return false;
    }
    return true;
  }

  void execute_for_register(u8 opcode, u64 number, ByteReader& in) {
    switch (opcode) {
      case DW_CFA_def_cfa:
      case DW_CFA_def_cfa_sf:
        row_.base_offset =
            opcode == DW_CFA_def_cfa ? static_cast<i64>(in.uleb()) : scaled(in.sleb());
        [[fallthrough]];
      case DW_CFA_def_cfa_register:
        row_.base_register = number;
        row_.base_expression = {};
        return;
      case DW_CFA_offset_extended:
        return set(number, Kind::kSavedAtOffset, scaled(in.uleb()));
      case DW_CFA_offset_extended_sf:
        return set(number, Kind::kSavedAtOffset, scaled(in.sleb()));
      case DW_CFA_GNU_negative_offset_extended:
        return set(number, Kind::kSavedAtOffset, scaled(-in.uleb()));
      case DW_CFA_val_offset:
        return set(number, Kind::kIsOffset, scaled(in.uleb()));
      case DW_CFA_val_offset_sf:
        return set(number, Kind::kIsOffset, scaled(in.sleb()));
      case DW_CFA_restore_extended:
        return restore(number);
      case DW_CFA_undefined:
        return set(number, Kind::kUndefined);
      case DW_CFA_same_value:
        return set(number, Kind::kUnchanged);
      case DW_CFA_register:
        return set(number, Kind::kInRegister, static_cast<i64>(in.uleb()));
      case DW_CFA_expression:
        return set(number, Kind::kSavedAtExpression, 0, in.bytes(in.uleb()));
      case DW_CFA_val_expression:
        return set(number, Kind::kIsExpression, 0, in.bytes(in.uleb()));
      default:
        fail("the frame instruction {:#x} is not known", opcode);
    }
  }

  const FrameProgram& program_;
  Row row_;
  Row initial_;
  std::vector<Row> remembered_;
  u64 position_ = 0;
};

}  // namespace

FrameRule run_frame_program(const FrameProgram& program, FrameRule rule, u64 distance) {
  Interpreter interpreter(program);
  const Row& row = interpreter.run(distance);
  rule.base_register = row.base_register;
  rule.base_offset = row.base_offset;
  rule.base_expression = row.base_expression;
  rule.return_is_signed = row.return_is_signed;
  rule.registers.reserve(8);
  for (const RegisterRule& changed : row.registers)
    if (changed.kind != Kind::kUnchanged) rule.registers.push_back(changed);
  return rule;
}

}  // namespace bt::unwind
