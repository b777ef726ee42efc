#include "analysis/doctor/frame_pointers.h"

#include <elf.h>

#include "binary/symbols/object.h"

namespace bt::doctor {
namespace {

using Use = FramePointerUse::Use;
using unwind::FrameRule;
using unwind::RegisterRule;

const RegisterRule* rule_of(const FrameRule& rule, u64 number) {
  const auto found = std::ranges::find(rule.registers, number, &RegisterRule::number);
  return found == rule.registers.end() ? nullptr : &*found;
}

Use on_x86(const FrameRule& rule) {
  constexpr u64 kRbp = 6;
  constexpr i64 kJustPushed = 16;
  const RegisterRule* saved = rule_of(rule, kRbp);
  if (rule.base_register == kRbp || (saved && !rule.base_expression.empty())) return Use::kKept;
  return !saved || rule.base_offset <= kJustPushed ? Use::kNoFrame : Use::kLost;
}

// Here compilers describe a frame from the stack pointer even if it has a frame record.
Use on_aarch64(const FrameRule& rule) {
  const RegisterRule* pointer = rule_of(rule, 29);
  const RegisterRule* link = rule_of(rule, 30);
  if (!pointer) return Use::kNoFrame;
  return link && link->operand == pointer->operand + 8 ? Use::kKept : Use::kLost;
}

}  // namespace

Use FramePointerUse::find(const profile::Location& location) {
  const symbols::Object* object = location.object;
  if (!object || location.role != profile::Location::Role::kCode ||
      object->identity().in_kernel() || !object->files().binary)
    return Use::kKept;
  const u64 address = object->address_of(location.offset - location.is_return_address);
  const std::optional<FrameRule> rule =
      rules_.try_emplace(object, *object).first->second.rule_at(address);
  if (!rule || rule->is_signal_frame) return Use::kKept;
  const RegisterRule* link = rule_of(*rule, rule->return_register);
  if (link && link->kind == RegisterRule::Kind::kUndefined) return Use::kKept;  // the outermost
  const u16 machine = object->files().binary->machine();
  const auto [go, is_new] = go_code_.try_emplace(object);
  if (is_new) go->second = symbols::find_go_code(*object->files().binary);
  // Each frame of Go's has a frame pointer, of which its rules say nothing.
  if (go->second.contains(address)) {
    const bool has_frame = rule->base_offset > (machine == EM_X86_64 ? 8 : 0);
    return has_frame || location.is_return_address ? Use::kKept : Use::kNoFrame;
  }
  return machine == EM_X86_64    ? on_x86(*rule)
         : machine == EM_AARCH64 ? on_aarch64(*rule)
                                 : Use::kKept;
}

}  // namespace bt::doctor
