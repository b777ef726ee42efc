#include "perfdata/attr.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/byte_reader.h"

namespace bt::perfdata {
namespace {

constexpr u64 kBranchInstructions = 4;
constexpr u64 kEventMask = 0xffffffff;  // above it, hybrid CPUs keep the PMU's number

// A big-endian compiler fills a bit field from the top of each byte.
u64 flags_from_other_order(Bytes bytes) {
  u64 flags = 0;
  for (size_t bit = 0; bit < 64; ++bit) flags |= u64{bytes[bit / 8] >> (7 - bit % 8) & 1U} << bit;
  const int precise = static_cast<int>(AttrFlag::kPreciseIp);
  const bool halves_differ = (flags >> precise ^ flags >> (precise + 1)) & 1;
  return halves_differ ? flags ^ u64 { 3 } << precise : flags;
}

template <size_t N>
std::string name_at(const char* const (&names)[N], u64 index, const char* otherwise) {
  return index < N ? names[index] : otherwise;
}

std::string cache_event_name(u64 config) {
  constexpr const char* kCaches[] = {"L1-dcache", "L1-icache", "LLC", "dTLB",
                                     "iTLB",      "branch",    "node"};
  constexpr const char* kAccesses[] = {"loads", "stores", "prefetches"};
  constexpr const char* kMisses[] = {"load-misses", "store-misses", "prefetch-misses"};
  const bool misses = config >> 16 & 0xff;
  return name_at(kCaches, config & 0xff, "unknown-cache") + "-" +
         name_at(misses ? kMisses : kAccesses, config >> 8 & 0xff, "unknown-operation");
}

std::string plain_name(const Attr& attr) {
  constexpr const char* kHardware[] = {"cycles",
                                       "instructions",
                                       "cache-references",
                                       "cache-misses",
                                       "branches",
                                       "branch-misses",
                                       "bus-cycles",
                                       "stalled-cycles-frontend",
                                       "stalled-cycles-backend",
                                       "ref-cycles"};
  constexpr const char* kSoftware[] = {
      "cpu-clock",    "task-clock",   "page-faults",      "context-switches", "cpu-migrations",
      "minor-faults", "major-faults", "alignment-faults", "emulation-faults", "dummy"};
  switch (attr.type) {
    case EventType::kHardware:
      return name_at(kHardware, attr.config & kEventMask, "unknown-hardware");
    case EventType::kSoftware:
      return name_at(kSoftware, attr.config, "unknown-software");
    case EventType::kCache:
      return cache_event_name(attr.config);
    case EventType::kRaw:
      return fmt::format("raw 0x{:x}", attr.config);
    case EventType::kBreakpoint:
      return fmt::format("mem:0x{:x}:{}{}{}", attr.config1, attr.breakpoint_type & 1 ? "r" : "",
                         attr.breakpoint_type & 2 ? "w" : "", attr.breakpoint_type & 4 ? "x" : "");
    default:
      return "";
  }
}

std::string modifiers(const Attr& attr) {
  std::string letters;
  const auto add_counted = [&](std::initializer_list<std::pair<AttrFlag, char>> exclusions) {
    for (const auto& [excluded, letter] : exclusions)
      if (!attr.is(excluded)) letters += letter;
  };
  using enum AttrFlag;
  if (attr.is(kExcludeKernel) || attr.is(kExcludeUser) || attr.is(kExcludeHypervisor))
    add_counted({{kExcludeKernel, 'k'}, {kExcludeUser, 'u'}, {kExcludeHypervisor, 'h'}});
  letters.append(attr.precise_ip(), 'p');
  if (attr.is(kExcludeHost) || attr.is(kExcludeGuest))
    add_counted({{kExcludeHost, 'H'}, {kExcludeGuest, 'G'}});
  return letters.empty() ? "" : ":" + letters;
}

}  // namespace

Attr Attr::parse(Bytes bytes, bool swap) {
  std::array<u8, 136> known{};
  std::copy_n(bytes.begin(), std::min(bytes.size(), known.size()), known.begin());
  ByteReader in(known, swap);
  Attr attr;
  attr.type = static_cast<EventType>(in.read<u32>());
  attr.size = in.read<u32>();
  attr.config = in.read<u64>();
  attr.sample_period = in.read<u64>();
  attr.sample_type = in.read<u64>();
  attr.read_format = in.read<u64>();
  attr.flags = swap ? flags_from_other_order(in.bytes(8)) : in.read<u64>();
  attr.wakeup_events = in.read<u32>();
  attr.breakpoint_type = in.read<u32>();
  attr.config1 = in.read<u64>();
  attr.config2 = in.read<u64>();
  attr.branch_sample_type = in.read<u64>();
  attr.sample_regs_user = in.read<u64>();
  attr.sample_stack_user = in.read<u32>();
  attr.clock_id = in.read<i32>();
  attr.sample_regs_intr = in.read<u64>();
  attr.aux_watermark = in.read<u32>();
  attr.sample_max_stack = in.read<u16>();
  attr.aux_sample_size = in.skip(2).read<u32>();
  attr.sig_data = in.skip(4).read<u64>();
  attr.config3 = in.read<u64>();
  return attr;
}

bool Attr::is_branch_trace() const {
  return type == EventType::kHardware && (config & kEventMask) == kBranchInstructions &&
         sample_period == 1 && !is(AttrFlag::kFrequency);
}

std::string Attr::default_name() const {
  if (type == EventType::kTracepoint) return "unknown tracepoint";
  const std::string name = plain_name(*this);
  if (name.empty()) return fmt::format("unknown attr type: {}", static_cast<u32>(type));
  return name + modifiers(*this);
}

}  // namespace bt::perfdata
