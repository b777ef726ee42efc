#include "analysis/branches/straight_runs.h"

#include <elf.h>

namespace bt::analysis {
namespace {

// No real code runs this far without taking a branch.
constexpr u64 kLongestRun = 64 << 10;

// Whether control can go on to the next instruction. A system call comes back unrecorded.
bool may_fall_through(isa::Transfer transfer) {
  using enum isa::Transfer;
  return transfer == kNone || transfer == kConditional || transfer == kSyscall ||
         transfer == kInterrupt;
}

}  // namespace

bool StraightRuns::connects(u32 start_location, u32 end_location) {
  const auto [entry, is_new] = known_.try_emplace(std::pair(start_location, end_location));
  if (is_new) entry->second = check(start_location, end_location);
  return entry->second;
}

bool StraightRuns::check(u32 start_location, u32 end_location) const {
  const profile::Location& first = profile_.locations[start_location];
  const profile::Location& last = profile_.locations[end_location];
  const symbols::Object* object = first.object;
  if (object != last.object || last.offset - first.offset > kLongestRun) return false;
  if (!object) return true;
  const u64 start = object->address_of(first.offset);
  const u64 end = object->address_of(last.offset);
  return end - start == last.offset - first.offset && runs_straight(*object, start, end);
}

bool runs_straight(const symbols::Object& object, u64 start, u64 end) {
  if (end - start > kLongestRun) return false;
  // The kernel rewrites its own code, so its file does not show what ran.
  if (!can_decode(&object) || object.identity().in_kernel())
    return object.symbol_at(start) == object.symbol_at(end);
  u64 address = start;
  while (address < end) {
    const std::optional<isa::Instruction> instruction = instruction_at(object, address);
    if (!instruction || !may_fall_through(instruction->transfer)) return false;
    address += instruction->length;
  }
  return address == end;
}

bool can_decode(const symbols::Object* object) {
  const symbols::ElfFile* binary = object ? object->files().binary : nullptr;
  return binary && (binary->machine() == EM_X86_64 || binary->machine() == EM_386);
}

std::optional<isa::Instruction> instruction_at(const symbols::Object& object, u64 address) {
  const bool is_32_bit = object.files().binary->machine() == EM_386;
  return isa::decode(object.code_at(address), address,
                     is_32_bit ? isa::Mode::kX86_32 : isa::Mode::kX86_64);
}

}  // namespace bt::analysis
