#include "perfdata/attr_names.h"

#include <utility>

#include "base/text.h"

namespace bt::perfdata {
namespace {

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
