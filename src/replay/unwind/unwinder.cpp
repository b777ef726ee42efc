#include "replay/unwind/unwinder.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/node_hash_set.h>
#include <elf.h>

#include <map>

#include "base/fast_memory.h"
#include "base/parallel.h"
#include "binary/symbols/go_table.h"
#include "binary/symbols/object.h"
#include "replay/unwind/frame_state.h"
#include "replay/unwind/object_rules.h"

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
constexpr u64 kLargestFrameGuess = 1 << 20;
constexpr u64 kArmAddressMask = (u64{1} << 48) - 1;  // above it lies a pointer's signature

auto content_of(const RegisterRule& rule) {
  return std::tuple(rule.kind, rule.number, rule.operand, as_text(rule.expression));
}

auto head_of(const FrameRule& rule) {
  return std::tuple(rule.base_register, rule.base_offset, as_text(rule.base_expression),
                    rule.return_register, rule.is_signal_frame, rule.return_is_signed);
}

// Both the hash and the equality.
struct ByContent {
  size_t operator()(const FrameRule& rule) const {
    size_t hash = absl::HashOf(head_of(rule));
    for (const RegisterRule& changed : rule.registers)
      hash = absl::HashOf(hash, content_of(changed));
    return hash;
  }
  bool operator()(const FrameRule& a, const FrameRule& b) const {
    return head_of(a) == head_of(b) &&
           std::ranges::equal(a.registers, b.registers, {}, content_of, content_of);
  }
};

struct Step {
  std::optional<u64> return_address;
  StackEnd end = StackEnd::kNoRule;  // why there is none
};

Step step_by_rule(const FrameRule& rule, const Architecture& architecture, const StackCopy& stack,
                  RegisterFile& registers) {
  std::optional<u64> base = registers.get(rule.base_register);
  if (base) *base += rule.base_offset;
  if (!rule.base_expression.empty()) base = evaluate(rule.base_expression, registers, stack, {});
  if (!base)
    return {std::nullopt, rule.base_expression.empty() ? StackEnd::kNoRule : StackEnd::kCopyRanOut};

  const RegisterFile callee = registers;
  StackEnd end = StackEnd::kNoRule;
  registers.set(architecture.stack_pointer, base);
  for (const RegisterRule& changed : rule.registers) {
    std::optional<u64> value;
    if (changed.kind == Kind::kSavedAtOffset || changed.kind == Kind::kIsOffset)
      value = *base + changed.operand;
    else if (changed.kind == Kind::kInRegister)
      value = callee.get(changed.operand);
    else if (changed.kind != Kind::kUndefined)
      value = evaluate(changed.expression, callee, stack, base);
    if (value &&
        (changed.kind == Kind::kSavedAtOffset || changed.kind == Kind::kSavedAtExpression)) {
      // An epilogue's rules still name the slots that it has popped: those are in their registers.
      // If it has popped the register that GCC names a slot by, the slot seems to be the caller's.
      const bool is_outside = *value < stack.address || (*value >= *base && !rule.is_signal_frame &&
                                                         changed.kind == Kind::kSavedAtExpression);
      const bool popped = is_outside && changed.number != rule.return_register;
      value = popped ? callee.get(changed.number) : stack.word_at(*value);
    }
    if (changed.number == rule.return_register)
      end = changed.kind == Kind::kUndefined ? StackEnd::kOutermost : StackEnd::kCopyRanOut;
    registers.set(changed.number, value);
  }
  std::optional<u64> address = registers.get(rule.return_register);
  if (address && rule.return_is_signed) *address &= kArmAddressMask;
  return {address, end};
}

// For code without rules, such as a JIT compiler's. The register may hold anything, so the result
// counts only if it looks like a frame record.
Step step_by_frame_pointer(const Architecture& architecture, const StackCopy& stack,
                           process::AddressSpace space, RegisterFile& registers) {
  const u64 record = registers.get(architecture.frame_pointer).value_or(0);
  if (record % 8 != 0 || record < registers.get(architecture.stack_pointer).value_or(0)) return {};
  std::optional<u64> address = stack.word_at(record + 8);
  const process::Mapping* memory = space.find(stack.address);
  if (!address && (memory ? memory->contains(record) : record - stack.address < kLargestFrameGuess))
    return {std::nullopt, StackEnd::kCopyRanOut};
  if (address && &architecture == &kArm) *address &= kArmAddressMask;
  const process::Mapping* mapping = address ? space.find(*address) : nullptr;
  if (!mapping || !mapping->executable) return {};
  registers = {};
  registers.set(architecture.frame_pointer, stack.word_at(record));
  registers.set(architecture.stack_pointer, record + 16);
  return {address};
}

// `rule` is that of the AArch64 instruction at `address`, or null.
bool lacks_frame_record(const FrameRule* rule, const symbols::Object& object, u64 address) {
  const symbols::ElfFile* binary = object.files().binary;
  if (!binary) return false;
  if (!rule) {
    const symbols::ElfSection* stubs = binary->section(".plt");
    return stubs && address - stubs->address < stubs->size;
  }
  if (rule->is_signal_frame) return false;
  const auto link =
      std::ranges::find(rule->registers, perfdata::kArmLinkRegister, &RegisterRule::number);
  if (link == rule->registers.end() || link->kind == Kind::kUnchanged) return true;
  // The record is stored but x29 is yet to point at it, or it has been popped already.
  const Bytes code = binary->loaded_at(address);
  const u32 instruction = code.size() >= 4 ? load<u32>(code.data()) : 0;
  const bool sets_frame_pointer = (instruction & 0xff8003ff) == 0x910003fd;
  return link->kind != Kind::kUndefined && (sets_frame_pointer || instruction == 0xd65f03c0);
}

}  // namespace

// Reading a rule takes microseconds and using it nanoseconds, so each thread keeps those it met.
class Unwinder::Rules {
 public:
  const FrameRule* find(unsigned thread, const symbols::Object& object, u64 offset) {
    Cache& cache = caches_[thread];
    const auto [entry, is_new] = cache.by_place.try_emplace(std::pair(&object, offset));
    if (!is_new) return entry->second;
    if (std::optional<FrameRule> rule = rules_of(object).rule_at(object.address_of(offset)))
      entry->second = &*cache.rules.insert(std::move(*rule)).first;
    return entry->second;
  }

  // Only a process's first code, and Go's threads, end without a rule that says so.
  bool is_outermost(const UnwoundFrame& frame) {
    if (!frame.mapping || !frame.mapping->object->files().binary) return false;
    const symbols::Object& object = *frame.mapping->object;
    const u64 address = object.address_of(frame.mapping->offset_of(frame.address));
    if (rules_of(object).is_entry_code(address)) return true;
    const symbols::ElfFile& binary = *object.files().binary;
    if (!binary.has(".go.buildinfo") && !binary.has(".gopclntab")) return false;
    const symbols::Symbol* symbol = object.symbol_at(address);
    return symbol && symbols::starts_go_thread(symbol->name);
  }

 private:
  struct alignas(kCacheLine) Cache {
    absl::flat_hash_map<std::pair<const symbols::Object*, u64>, const FrameRule*> by_place;
    // Few are distinct, and those stay in the processor's cache.
    absl::node_hash_set<FrameRule, ByContent, ByContent> rules;
  };

  const ObjectRules& rules_of(const symbols::Object& object) {
    object.files();  // slow, so not under the lock
    const std::scoped_lock lock(mutex_);
    return objects_.try_emplace(&object, object).first->second;
  }

  std::vector<Cache> caches_{thread_count()};
  std::mutex mutex_;
  std::map<const symbols::Object*, ObjectRules> objects_;
};

Unwinder::Unwinder(u16 machine) : machine_(machine), rules_(std::make_unique<Rules>()) {}

Unwinder::~Unwinder() = default;

bool Unwinder::supports(u16 machine) { return machine == EM_X86_64 || machine == EM_AARCH64; }

std::optional<u64> Unwinder::caller_in_link_register(const perfdata::Sample& sample,
                                                     process::AddressSpace space,
                                                     u64 address) const {
  const process::Mapping* mapping = space.find(address);
  const std::optional<u64> link = sample.user_registers.get(perfdata::kArmLinkRegister);
  if (!mapping || !link) return std::nullopt;
  const symbols::Object& object = *mapping->object;
  if (!object.files().binary || object.files().binary->machine() != EM_AARCH64) return std::nullopt;
  const u64 offset = mapping->offset_of(address);
  if (!lacks_frame_record(rules_->find(thread_index(), object, offset), object,
                          object.address_of(offset)))
    return std::nullopt;
  const process::Mapping* caller = space.find(*link & kArmAddressMask);
  return caller && caller->executable ? std::optional(*link & kArmAddressMask) : std::nullopt;
}

StackEnd Unwinder::unwind(const perfdata::Sample& sample, process::AddressSpace space,
                          size_t most_frames, std::vector<UnwoundFrame>& frames) const {
  frames.clear();
  const perfdata::Registers& sampled = sample.user_registers;
  if (sampled.abi == 0) return StackEnd::kOutermost;  // a kernel thread
  // Only AArch64 has a register 32 that a recorder asks for.
  const bool is_arm = machine_ ? machine_ == EM_AARCH64 : sampled.get(kArm.kernel_pc).has_value();
  const bool is_x86 = machine_ ? machine_ == EM_X86_64 || machine_ == EM_386 : !is_arm;
  const Architecture& architecture = is_arm ? kArm : kX86;
  std::optional<u64> pc = is_arm || is_x86 ? sampled.get(architecture.kernel_pc) : std::nullopt;
  if (!pc && sample.cpu_mode() == perfdata::CpuMode::kUser) pc = sample.ip;
  if (!pc) return StackEnd::kNoRule;
  frames.push_back({*pc, space.find(*pc), false});
  if (!(is_arm || is_x86) || sampled.abi != perfdata::Registers::kAbi64) return StackEnd::kNoRule;

  RegisterFile registers;
  for (unsigned number = 0; number < architecture.kernel_numbers.size(); ++number)
    registers.set(number, sampled.get(architecture.kernel_numbers[number]));
  const StackCopy stack{registers.get(architecture.stack_pointer).value_or(0), sample.user_stack,
                        sampled.values.swapped()};

  frames[0].stack_pointer = stack.address;
  const auto stuck = [&] {
    return rules_->is_outermost(frames.back()) ? StackEnd::kOutermost : StackEnd::kNoRule;
  };

  const unsigned thread = thread_index();
  size_t fetched = 0;
  while (frames.size() < most_frames) {
    const UnwoundFrame frame = frames.back();
    const u64 stack_pointer = registers.get(architecture.stack_pointer).value_or(0);
    const u64 wanted =
        std::min<u64>(stack.bytes.size(), stack_pointer - stack.address + kFetchAhead);
    for (; fetched < wanted; fetched += kCacheLine) prefetch(&stack.bytes[fetched]);
    const FrameRule* rule = nullptr;
    if (frame.mapping)
      rule = rules_->find(thread, *frame.mapping->object,
                          frame.mapping->offset_of(frame.address) - frame.is_return_address);
    // A handler returns to the first instruction of the code that ends it, which made no call.
    if (rule && rule->is_signal_frame) frames.back().is_return_address = false;
    if (!is_arm) registers.set(kX86Pc, frame.address);
    const Step step = rule ? step_by_rule(*rule, architecture, stack, registers)
                           : step_by_frame_pointer(architecture, stack, space, registers);
    if (!step.return_address) {
      const bool ran_out = step.end == StackEnd::kCopyRanOut && sample.user_stack_filled;
      return ran_out || step.end == StackEnd::kOutermost ? step.end : stuck();
    }
    if (*step.return_address == 0) return StackEnd::kOutermost;

    // The stack must shrink, except out of a leaf that kept its return address in a register.
    const bool from_signal = rule && rule->is_signal_frame;
    const u64 caller_stack = registers.get(architecture.stack_pointer).value_or(0);
    const bool may_stay = !frame.is_return_address && *step.return_address != frame.address;
    if (!from_signal && caller_stack < stack_pointer + !may_stay) return stuck();
    const bool stays =
        frame.mapping && frame.mapping->contains(*step.return_address) && !space.has_overlay();
    const process::Mapping* mapping = stays ? frame.mapping : space.find(*step.return_address);
    if (!mapping || !mapping->executable) return stuck();
    frames.push_back({*step.return_address, mapping, !from_signal, caller_stack});
  }
  return StackEnd::kTooDeep;
}

}  // namespace bt::unwind
