#include <cpuid.h>

#include <cstring>

#include "base/byte_reader.h"
#include "record/x86/lookahead/registers.h"

// The layout is that of the Intel manual, volume 1, "Managing state using the XSAVE feature set".
namespace bt::record {
namespace {

enum Component : u8 { kXmm = 1, kYmmUpper = 2, kMasks = 5, kZmmUpper = 6, kHighZmm = 7 };

constexpr size_t kXmmOffset = 160;
constexpr size_t kInUseOffset = 512;  // XRSTOR zeroes the components that have no bit here

// 0 for a component that is not enabled. cpuid is slow in a virtual machine, so it is asked once.
size_t offset_of(Component component) {
  static const auto offsets = [] {
    std::array<unsigned, kHighZmm + 1> found{0, kXmmOffset};
    unsigned unused = 0;
    for (const Component each : {kYmmUpper, kMasks, kZmmUpper, kHighZmm}) {
      if (each == kYmmUpper ? cpu_has_avx2() : cpu_has_avx512())
        __get_cpuid_count(0xd, each, &unused, &found[each], &unused, &unused);
    }
    return found;
  }();
  return offsets[component];
}

// Calls `visit(component, place in the area, first byte of the register, size)`.
template <class Visit>
void for_each_part(size_t number, const Visit& visit) {
  const auto part = [&](Component component, size_t first, size_t size) {
    if (const size_t offset = offset_of(component))
      visit(component, offset + number % 16 * size, first, size);
  };
  if (number >= 16) return part(kHighZmm, 0, 64);
  part(kXmm, 0, 16);
  part(kYmmUpper, 16, 16);
  part(kZmmUpper, 32, 32);
}

}  // namespace

VectorValue vector_register(const VectorState& state, size_t number) {
  VectorValue value{};
  for_each_part(number, [&](Component, size_t place, size_t first, size_t size) {
    std::memcpy(&value[first], &state.bytes[place], size);
  });
  return value;
}

void set_vector_register(VectorState& state, size_t number, const VectorValue& value) {
  for_each_part(number, [&](Component component, size_t place, size_t first, size_t size) {
    std::memcpy(&state.bytes[place], &value[first], size);
    state.bytes[kInUseOffset] |= 1 << component;
  });
}

u64 mask_register(const VectorState& state, size_t number) {
  return cpu_has_avx512() ? load<u64>(&state.bytes[offset_of(kMasks) + 8 * number]) : 0;
}

void clear_mask_register(VectorState& state, size_t number) {
  if (cpu_has_avx512()) std::memset(&state.bytes[offset_of(kMasks) + 8 * number], 0, 8);
}

bool cpu_has_avx2() { return __builtin_cpu_supports("avx2"); }
bool cpu_has_avx512() { return __builtin_cpu_supports("avx512f"); }

}  // namespace bt::record
