#include "formats/perfdata/attr.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <functional>
#include <utility>

#include "base/byte_reader.h"
#include "base/text.h"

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

// Each list is in the order of the bits.
constexpr std::string_view kSampleFields =
    "IP TID TIME ADDR READ CALLCHAIN ID CPU PERIOD STREAM_ID RAW BRANCH_STACK REGS_USER STACK_USER "
    "WEIGHT DATA_SRC IDENTIFIER TRANSACTION REGS_INTR PHYS_ADDR AUX CGROUP DATA_PAGE_SIZE "
    "CODE_PAGE_SIZE WEIGHT_STRUCT";
constexpr std::string_view kReadFormats = "TOTAL_TIME_ENABLED TOTAL_TIME_RUNNING ID GROUP LOST";
constexpr std::string_view kBranchFilters =
    "USER KERNEL HV ANY ANY_CALL ANY_RETURN IND_CALL ABORT_TX IN_TX NO_TX COND CALL_STACK IND_JUMP "
    "CALL NO_FLAGS NO_CYCLES TYPE_SAVE HW_INDEX PRIV_SAVE COUNTERS";
constexpr std::string_view kFlags =
    "disabled inherit pinned exclusive exclude_user exclude_kernel exclude_hv exclude_idle mmap "
    "comm freq inherit_stat enable_on_exec task watermark precise_ip precise_ip mmap_data "
    "sample_id_all exclude_host exclude_guest exclude_callchain_kernel exclude_callchain_user "
    "mmap2 comm_exec use_clockid context_switch write_backward namespaces ksymbol bpf_event "
    "aux_output cgroup text_poke build_id inherit_thread remove_on_exec sigtrap defer_callchain "
    "defer_output";

std::string append_names(std::string text, u64 bits, std::string_view names) {
  for (const std::string_view name : split(names, " "))
    if (std::exchange(bits, bits >> 1) & 1) text.append(text.empty() ? "" : "|").append(name);
  return text;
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
  constexpr size_t kEndOfConfig4 = 144;
  attr.uses_later_fields =
      std::ranges::any_of(bytes.subspan(std::min(bytes.size(), kEndOfConfig4)), std::identity());
  return attr;
}

bool Attr::depends_on_speed() const {
  constexpr u32 kInstructions = 1;
  constexpr u32 kBranches = 4;
  if (type == EventType::kSoftware) return is_clock();
  if (type == EventType::kTracepoint || type == EventType::kBreakpoint) return false;
  const auto counter = static_cast<u32>(config);
  return type != EventType::kHardware || (counter != kInstructions && counter != kBranches);
}

bool Attr::records_every_branch() const {
  // The bits from ANY_CALL to CALL, each of which chooses one kind of branch.
  constexpr u64 kKindFilters = 0x3ff0;
  return branch_sample_type & branch_filter::kAny || !(branch_sample_type & kKindFilters);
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

std::string sample_field_names(u64 sample_type) {
  // perf lists IDENTIFIER and REGS_INTR before the two fields whose bits are lower.
  using namespace field;
  constexpr u64 kUpToIdentifier = 2 * kIdentifier - 1;
  std::string text;
  for (const u64 part : {kUpToIdentifier & ~(kWeight | kDataSrc), kRegsIntr, kDataSrc, kWeight,
                         ~kUpToIdentifier & ~kRegsIntr})
    text = append_names(std::move(text), sample_type & part, kSampleFields);
  return text;
}

std::string read_format_names(u64 read_format) {
  return append_names("", read_format, kReadFormats);
}

std::string branch_filter_names(u64 branch_sample_type) {
  return append_names("", branch_sample_type, kBranchFilters);
}

std::vector<std::pair<std::string_view, unsigned>> flags_set(const Attr& attr) {
  std::vector<std::pair<std::string_view, unsigned>> set;
  const auto names = split(kFlags, " ");
  for (size_t bit = 0; bit < names.size(); ++bit) {
    const bool is_precision = bit == static_cast<size_t>(AttrFlag::kPreciseIp);
    if (const unsigned value = is_precision ? attr.precise_ip() : attr.flags >> bit & 1)
      set.emplace_back(names[bit], value);
    bit += is_precision;
  }
  return set;
}

std::vector<std::pair<std::string_view, std::string>> fields_set(const Attr& attr) {
  std::vector<std::pair<std::string_view, std::string>> fields;
  const auto add = [&](std::string_view name, std::string value) {
    if (!value.empty() && value != "0") fields.emplace_back(name, std::move(value));
  };
  add("{ sample_period, sample_freq }", std::to_string(attr.sample_period));
  add("sample_type", sample_field_names(attr.sample_type));
  add("read_format", read_format_names(attr.read_format));
  for (const auto& [name, value] : flags_set(attr)) add(name, std::to_string(value));
  add("{ wakeup_events, wakeup_watermark }", std::to_string(attr.wakeup_events));
  add("bp_type", std::to_string(attr.breakpoint_type));
  add("{ bp_addr, config1 }", c_hex(attr.config1));
  add("{ bp_len, config2 }", c_hex(attr.config2));
  add("branch_sample_type", branch_filter_names(attr.branch_sample_type));
  add("sample_regs_user", c_hex(attr.sample_regs_user));
  add("sample_stack_user", std::to_string(attr.sample_stack_user));
  add("clockid", std::to_string(attr.clock_id));
  add("sample_regs_intr", c_hex(attr.sample_regs_intr));
  add("aux_watermark", std::to_string(attr.aux_watermark));
  add("sample_max_stack", std::to_string(attr.sample_max_stack));
  add("aux_sample_size", std::to_string(attr.aux_sample_size));
  add("sig_data", std::to_string(attr.sig_data));
  return fields;
}

}  // namespace bt::perfdata
