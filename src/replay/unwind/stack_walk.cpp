#include "replay/unwind/stack_walk.h"

#include <elf.h>

#include "base/fast_memory.h"
#include "replay/unwind/frame_state.h"

namespace bt::unwind {
namespace {

using Kind = RegisterRule::Kind;

struct Architecture {
  // The kernel's number (asm/perf_regs.h) of each DWARF register.
  std::span<const u8> kernel_numbers;
  unsigned kernel_pc;
  unsigned stack_pointer;
  unsigned frame_pointer;
};

constexpr u8 kX86Numbers[] = {0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 8};
constexpr auto kArmNumbers = [] {
  std::array<u8, kRegisterCount> numbers{};
  for (u8 i = 0; i < kRegisterCount; ++i) numbers[i] = i;
  return numbers;
}();
constexpr Architecture kX86{kX86Numbers, 8, 7, 6};
constexpr Architecture kArm{kArmNumbers, 32, 31, 29};
constexpr unsigned kX86Pc = 16;
constexpr size_t kFetchAhead = 768;

struct Step {
  std::optional<u64> return_address;
  StackEnd end = StackEnd::kNoRule;  // why there is none
};

std::optional<u64> frame_address(const FrameRule& rule, const RegisterFile& registers,
                                 const StackCopy& stack) {
  if (!rule.base_expression.empty()) return evaluate(rule.base_expression, registers, stack, {});
  const std::optional<u64> base = registers.get(rule.base_register);
  return base ? std::optional(*base + rule.base_offset) : std::nullopt;
}

// Nearly every rule only names slots of its frame, and nearly every frame lies in the copy. False,
// with nothing changed, for any other.
bool step_within_copy(const FrameRule& rule, u64 base, const Architecture& architecture,
                      const StackCopy& stack, RegisterFile& registers) {
  const u64 size = stack.bytes.size();
  const u64 frame = base - stack.address;
  const bool is_plain = std::ranges::all_of(rule.registers, [&](const RegisterRule& changed) {
    return changed.kind == Kind::kSavedAtOffset && frame + changed.operand <= size - 8;
  });
  if (!is_plain || size < 8 || rule.is_signal_frame || rule.return_is_signed) return false;
  registers.set(architecture.stack_pointer, base);
  for (const RegisterRule& changed : rule.registers)
    registers.set(changed.number, load<u64>(&stack.bytes[frame + changed.operand], stack.swapped));
  return true;
}

Step step_by_rule(const FrameRule& rule, u64 base, const Architecture& architecture,
                  const StackCopy& stack, RegisterFile& registers) {
  if (step_within_copy(rule, base, architecture, stack, registers))
    return {registers.get(rule.return_register)};
  const RegisterFile callee = registers;
  StackEnd end = StackEnd::kNoRule;
  registers.set(architecture.stack_pointer, base);
  for (const RegisterRule& changed : rule.registers) {
    std::optional<u64> value;
    if (changed.kind == Kind::kSavedAtOffset || changed.kind == Kind::kIsOffset)
      value = base + changed.operand;
    else if (changed.kind == Kind::kInRegister)
      value = callee.get(changed.operand);
    else if (changed.kind != Kind::kUndefined)
      value = evaluate(changed.expression, callee, stack, base);
    if (value &&
        (changed.kind == Kind::kSavedAtOffset || changed.kind == Kind::kSavedAtExpression)) {
      // An epilogue's rules still name the slots that it has popped: those are in their registers.
      // If it has popped the register that GCC names a slot by, the slot seems to be the caller's.
      const bool is_outside = *value < stack.address || (*value >= base && !rule.is_signal_frame &&
                                                         changed.kind == Kind::kSavedAtExpression);
      const bool popped = is_outside && changed.number != rule.return_register;
      value = popped ? callee.get(changed.number) : stack.word_at(*value);
    }
    if (changed.number == rule.return_register && changed.kind != Kind::kInRegister)
      end = changed.kind == Kind::kUndefined ? StackEnd::kWhole : StackEnd::kCopyRanOut;
    registers.set(changed.number, value);
  }
  std::optional<u64> address = registers.get(rule.return_register);
  if (address && rule.return_is_signed) *address &= kArmAddressMask;
  return {address, end};
}

bool has_no_caller(const FrameRule& rule) {
  const auto link = std::ranges::find(rule.registers, rule.return_register, &RegisterRule::number);
  return link != rule.registers.end() && link->kind == Kind::kUndefined;
}

class Walk {
 public:
  Walk(const perfdata::Sample& sample, const Architecture& architecture, CodeMap& code,
       std::vector<UnwoundFrame>& frames)
      : sample_(sample), architecture_(architecture), code_(code), frames_(frames) {
    for (unsigned number = 0; number < architecture.kernel_numbers.size(); ++number)
      registers_.set(number, sample.user_registers.get(architecture.kernel_numbers[number]));
    stack_ = {stack_pointer(), sample.user_stack, sample.user_registers.values.swapped()};
    first_record_ = registers_.get(architecture.frame_pointer);
    frames[0].stack_pointer = stack_.address;
    site_ = code.site_at(frames[0].address, false);
  }

  StackEnd run(size_t most_frames) {
    while (frames_.size() < most_frames) {
      // A handler or fiber returns to the first instruction of code that made no call.
      if (site_.kind == Site::Kind::kSignalReturn || site_.kind == Site::Kind::kFiberReturn)
        frames_.back().is_return_address = false;
      if (site_.kind == Site::Kind::kFiberReturn) return StackEnd::kWhole;
      fetch_ahead();
      const std::optional<u64> record = registers_.get(architecture_.frame_pointer);
      const std::optional<StackEnd> end = step();
      if (!end) continue;
      if (*end == StackEnd::kWhole || code_.is_outermost(frames_.back().address))
        return StackEnd::kWhole;
      return record && follow_kernel_s_walk(*record, most_frames) ? StackEnd::kWhole : *end;
    }
    return StackEnd::kTooDeep;
  }

 private:
  bool is_x86() const { return &architecture_ == &kX86; }
  u64 stack_pointer() const { return registers_.get(architecture_.stack_pointer).value_or(0); }

  void fetch_ahead() {
    const u64 wanted =
        std::min<u64>(stack_.bytes.size(), stack_pointer() - stack_.address + kFetchAhead);
    for (; fetched_ < wanted; fetched_ += kCacheLine) prefetch(&stack_.bytes[fetched_]);
  }

  // These add the caller's frame, or say why there is none.
  std::optional<StackEnd> step() {
    if (is_x86()) registers_.set(kX86Pc, frames_.back().address);
    if (site_.rule && !site_.is_derived) return follow_rule();
    const RegisterFile callee = registers_;
    // Runtimes pop their arguments, so the stack pointer after one of their frames is in doubt.
    if (site_.rule &&
        !(came_by_frame_pointer_ && site_.rule->base_register == architecture_.stack_pointer)) {
      const std::optional<StackEnd> end = follow_rule();
      if (end != StackEnd::kNoRule) return end;
      registers_ = callee;
    }
    return follow_frame_pointer();
  }

  std::optional<StackEnd> follow_rule() {
    const FrameRule& rule = *site_.rule;
    const UnwoundFrame frame = frames_.back();
    const u64 callee_stack = stack_pointer();
    std::optional<u64> base = frame_address(rule, registers_, stack_);
    if (!base && !first_record_) {
      const std::optional<i64> size = code_.frame_size_at(frame.address, frame.is_return_address);
      if (!size || !rule.base_expression.empty()) return StackEnd::kNoRegister;
      base = callee_stack + *size;
    }
    if (!base) return rule.base_expression.empty() ? StackEnd::kNoRule : why_not_copied();
    if (site_.needs_aligned_frame && *base % 16 != 0) return StackEnd::kNoRule;
    const Step step = step_by_rule(rule, *base, architecture_, stack_, registers_);
    if (!step.return_address && step.end == StackEnd::kNoRule && !first_record_)
      return StackEnd::kNoRegister;
    if (!step.return_address)
      return step.end == StackEnd::kCopyRanOut ? why_not_copied(base) : step.end;
    if (*step.return_address == 0) return site_.is_derived ? StackEnd::kNoRule : StackEnd::kWhole;

    // The stack must shrink, except out of a leaf that kept its return address in a register.
    const bool may_stay = !frame.is_return_address && *step.return_address != frame.address;
    if (!rule.is_signal_frame && stack_pointer() < callee_stack + !may_stay)
      return StackEnd::kNoRule;
    const Site caller = code_.site_at(*step.return_address, !rule.is_signal_frame);
    if (caller.kind == Site::Kind::kNoCode ||
        (site_.is_derived && is_unlikely(caller, *step.return_address)))
      return StackEnd::kNoRule;
    if (rule.is_signal_frame && !code_.may_be_same_stack(callee_stack, stack_pointer()))
      is_on_other_stack_ = true;
    came_by_frame_pointer_ = false;
    return enter(caller, {*step.return_address, !rule.is_signal_frame, stack_pointer()});
  }

  // The register may hold anything, so the result counts only if it looks like a frame record.
  std::optional<StackEnd> follow_frame_pointer() {
    const std::optional<u64> record = registers_.get(architecture_.frame_pointer);
    if (!record) return first_record_ ? StackEnd::kNoRule : StackEnd::kNoRegister;
    if (is_on_other_stack_ || (site_.switches_stack && !stack_.word_at(*record + 8)))
      return StackEnd::kOtherStack;
    if (*record % 8 != 0 || *record < stack_pointer()) return StackEnd::kNoRule;
    std::optional<u64> address = stack_.word_at(*record + 8);
    if (!address) {
      const bool goes_on =
          sample_.user_stack_filled && code_.may_be_same_stack(stack_.address, *record);
      return goes_on                ? StackEnd::kCopyRanOut
             : stack_.bytes.empty() ? StackEnd::kUntouchedPage
                                    : StackEnd::kNoRule;
    }
    if (!is_x86()) *address &= kArmAddressMask;
    const Site caller = code_.site_at(*address, true);
    if (!may_be_in_record(caller, *address)) return StackEnd::kNoRule;
    registers_ = {};
    registers_.set(architecture_.frame_pointer, stack_.word_at(*record));
    registers_.set(architecture_.stack_pointer, *record + 16);
    came_by_frame_pointer_ = true;
    return enter(caller, {*address, true, stack_pointer()});
  }

  std::optional<StackEnd> enter(const Site& caller, const UnwoundFrame& frame) {
    site_ = caller;
    frames_.push_back(frame);
    return std::nullopt;
  }

  bool is_unlikely(const Site& caller, u64 address) const {
    return caller.kind == Site::Kind::kAfterNoCall && !code_.is_outermost(address);
  }

  // Interpreters push return addresses of their own making, but have no call frame information.
  bool may_be_in_record(const Site& caller, u64 address) const {
    return caller.kind != Site::Kind::kNoCode &&
           !(caller.rule && !caller.is_derived && is_unlikely(caller, address));
  }

  StackEnd why_not_copied(std::optional<u64> frame = std::nullopt) const {
    if (is_on_other_stack_) return StackEnd::kOtherStack;
    if (frame && *frame < stack_.address) return StackEnd::kNoRule;
    return sample_.user_stack_filled ? StackEnd::kCopyRanOut : StackEnd::kUntouchedPage;
  }

  bool keeps_frame_pointer(const Site& site) const {
    return !site.rule || site.has_frame_pointer ||
           (site.rule->base_register == architecture_.frame_pointer &&
            site.rule->base_offset == 16 && site.rule->base_expression.empty());
  }

  // `record` is the last frame's. True if the outermost frame is reached.
  bool follow_kernel_s_walk(u64 record, size_t most_frames) {
    if (!is_x86() || stack_.word_at(record + 8)) return false;
    const Words chain = user_part(sample_.call_chain);
    size_t next = 1;  // the return address in the record `walked`
    for (std::optional<u64> walked = first_record_; walked != record; ++next) {
      if (!walked || next >= chain.size() || stack_.word_at(*walked + 8) != chain[next])
        return false;
      walked = stack_.word_at(*walked);
    }
    for (; next < chain.size() && frames_.size() < most_frames && keeps_frame_pointer(site_);
         ++next) {
      const Site caller = code_.site_at(chain[next], true);
      if (!may_be_in_record(caller, chain[next])) break;
      enter(caller, {chain[next],
                     caller.kind == Site::Kind::kCode || caller.kind == Site::Kind::kAfterNoCall});
      if (caller.kind == Site::Kind::kFiberReturn || (caller.rule && has_no_caller(*caller.rule)))
        return true;
    }
    return code_.is_outermost(frames_.back().address);
  }

  const perfdata::Sample& sample_;
  const Architecture& architecture_;
  CodeMap& code_;
  std::vector<UnwoundFrame>& frames_;
  RegisterFile registers_;  // of the last frame
  Site site_;               // of the last frame
  StackCopy stack_;
  std::optional<u64> first_record_;  // the sampled frame pointer
  size_t fetched_ = 0;
  bool came_by_frame_pointer_ = false;
  bool is_on_other_stack_ = false;
};

}  // namespace

Words user_part(const Words& chain) {
  for (size_t i = 0; i < chain.size(); ++i)
    if (chain[i] == perfdata::context::kUser)
      return {chain.bytes().data() + 8 * (i + 1), chain.size() - i - 1, chain.swapped()};
  return {};
}

StackEnd walk_stack(const perfdata::Sample& sample, u16 machine, CodeMap& code, size_t most_frames,
                    std::vector<UnwoundFrame>& frames) {
  frames.clear();
  const perfdata::Registers& sampled = sample.user_registers;
  if (sampled.abi == 0) return StackEnd::kWhole;  // a kernel thread
  // Only AArch64 has a register 32 that a recorder asks for.
  const bool is_arm = machine ? machine == EM_AARCH64 : sampled.get(kArm.kernel_pc).has_value();
  const bool is_x86 = machine ? machine == EM_X86_64 || machine == EM_386 : !is_arm;
  const Architecture& architecture = is_arm ? kArm : kX86;
  std::optional<u64> pc = is_arm || is_x86 ? sampled.get(architecture.kernel_pc) : std::nullopt;
  if (!pc && sample.cpu_mode() == perfdata::CpuMode::kUser) pc = sample.ip;
  if (!pc) return StackEnd::kNoRule;
  frames.push_back({*pc, false});
  if (!(is_arm || is_x86) || sampled.abi != perfdata::Registers::kAbi64) return StackEnd::kNoRule;
  return Walk(sample, architecture, code, frames).run(most_frames);
}

}  // namespace bt::unwind
