#include "record/events/attr_text.h"

#include <fmt/core.h>

#include "base/text.h"

namespace bt::record {
namespace {

// Each list is in the order of the bits.
constexpr std::string_view kSampleFields =
    "IP TID TIME ADDR READ CALLCHAIN ID CPU PERIOD STREAM_ID RAW BRANCH_STACK REGS_USER STACK_USER "
    "WEIGHT DATA_SRC IDENTIFIER";
constexpr std::string_view kReadFormats = "TOTAL_TIME_ENABLED TOTAL_TIME_RUNNING ID GROUP LOST";
constexpr std::string_view kBranchFilters =
    "USER KERNEL HV ANY ANY_CALL ANY_RETURN IND_CALL ABORT_TX IN_TX NO_TX COND CALL_STACK IND_JUMP "
    "CALL NO_FLAGS NO_CYCLES TYPE_SAVE HW_INDEX PRIV_SAVE";
constexpr std::string_view kFlags =
    "disabled inherit pinned exclusive exclude_user exclude_kernel exclude_hv exclude_idle mmap "
    "comm freq inherit_stat enable_on_exec task watermark - - mmap_data sample_id_all exclude_host "
    "exclude_guest exclude_callchain_kernel exclude_callchain_user mmap2 comm_exec use_clockid "
    "context_switch write_backward namespaces ksymbol bpf_event aux_output cgroup text_poke "
    "build_id";

std::vector<std::string_view> names_of_bits(u64 bits, std::string_view names) {
  std::vector<std::string_view> set;
  for (; !names.empty(); bits >>= 1) {
    const std::string_view name = take_word(names);
    if (bits & 1 && name != "-") set.push_back(name);
  }
  return set;
}

}  // namespace

std::string attr_text(const perfdata::Attr& attr) {
  std::string text = "perf_event_attr:\n";
  const auto line = [&](std::string_view name, std::string_view value) {
    text += fmt::format("  {:<32} {}\n", name, value);
  };
  const auto decimal = [&](std::string_view name, u64 value) {
    if (value) line(name, std::to_string(value));
  };
  const auto hex = [&](std::string_view name, u64 value) {
    if (value) line(name, fmt::format("{:#x}", value));
  };
  const auto bits = [&](std::string_view name, u64 value, std::string_view names) {
    std::string joined;
    for (const std::string_view bit : names_of_bits(value, names)) joined.append("|").append(bit);
    if (!joined.empty()) line(name, joined.substr(1));
  };
  decimal("type", static_cast<u32>(attr.type));
  hex("config", attr.config);
  decimal("{ sample_period, sample_freq }", attr.sample_period);
  bits("sample_type", attr.sample_type, kSampleFields);
  bits("read_format", attr.read_format, kReadFormats);
  for (const std::string_view flag : names_of_bits(attr.flags, kFlags)) decimal(flag, 1);
  decimal("precise_ip", attr.precise_ip());
  hex("{ bp_addr, config1 }", attr.config1);
  hex("{ bp_len, config2 }", attr.config2);
  hex("config3", attr.config3);
  bits("branch_sample_type", attr.branch_sample_type, kBranchFilters);
  hex("sample_regs_user", attr.sample_regs_user);
  decimal("sample_stack_user", attr.sample_stack_user);
  decimal("clockid", attr.clock_id);
  decimal("sample_max_stack", attr.sample_max_stack);
  return text;
}

}  // namespace bt::record
