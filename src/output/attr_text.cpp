#include "output/attr_text.h"

#include "base/error.h"
#include "base/text.h"
#include "perfdata/features.h"

namespace bt::output {
namespace {

using perfdata::Attr;
using perfdata::EventType;

// The names of include/uapi/linux/perf_event.h, in the order of their numbers or bits.
constexpr std::string_view kTypes = "HARDWARE SOFTWARE TRACEPOINT HW_CACHE RAW BREAKPOINT";
constexpr std::string_view kHardwareEvents =
    "CPU_CYCLES INSTRUCTIONS CACHE_REFERENCES CACHE_MISSES BRANCH_INSTRUCTIONS BRANCH_MISSES "
    "BUS_CYCLES STALLED_CYCLES_FRONTEND STALLED_CYCLES_BACKEND REF_CPU_CYCLES";
constexpr std::string_view kSoftwareEvents =
    "CPU_CLOCK TASK_CLOCK PAGE_FAULTS CONTEXT_SWITCHES CPU_MIGRATIONS PAGE_FAULTS_MIN "
    "PAGE_FAULTS_MAJ ALIGNMENT_FAULTS EMULATION_FAULTS DUMMY BPF_OUTPUT CGROUP_SWITCHES";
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
    "comm "
    "freq inherit_stat enable_on_exec task watermark precise_ip precise_ip mmap_data sample_id_all "
    "exclude_host exclude_guest exclude_callchain_kernel exclude_callchain_user mmap2 comm_exec "
    "use_clockid context_switch write_backward namespaces ksymbol bpf_event aux_output cgroup "
    "text_poke build_id inherit_thread remove_on_exec sigtrap defer_callchain defer_output";

std::string bit_names(u64 bits, std::string_view names) {
  std::string text;
  for (const std::string_view name : split(names, " "))
    if (std::exchange(bits, bits >> 1) & 1) text.append(text.empty() ? "" : "|").append(name);
  return text;
}

std::string sample_field_names(u64 bits) {
  // perf lists IDENTIFIER before the two fields whose bits are lower.
  std::string text = bit_names(
      bits & ~(perfdata::field::kWeight | perfdata::field::kDataSrc) & 0x1ffff, kSampleFields);
  for (const u64 part : {perfdata::field::kRegsIntr, perfdata::field::kDataSrc,
                         perfdata::field::kWeight, ~u64{0x1ffff} & ~perfdata::field::kRegsIntr})
    if (const std::string names = bit_names(bits & part, kSampleFields); !names.empty())
      text.append(text.empty() ? "" : "|").append(names);
  return text;
}

std::string with_name(std::string number, std::string_view prefix, std::string_view names,
                      u64 index) {
  const auto list = split(names, " ");
  return index < list.size() ? fmt::format("{} ({}{})", number, prefix, list[index])
                             : std::move(number);
}

std::string hex(u64 value) { return value ? fmt::format("{:#x}", value) : "0"; }

std::string type_text(const perfdata::Header& header, const Attr& attr) {
  const auto type = static_cast<u32>(attr.type);
  if (attr.type == EventType::kRaw || attr.type > EventType::kBreakpoint)
    for (const auto& [number, name] : perfdata::read_pmu_names(header))
      if (number == type) return fmt::format("{} ({})", type, printable(name));
  return with_name(std::to_string(type), "PERF_TYPE_", kTypes, type);
}

std::string config_text(const perfdata::Event& event) {
  const Attr& attr = event.attr;
  if (attr.type == EventType::kHardware)
    return with_name(hex(attr.config), "PERF_COUNT_HW_", kHardwareEvents, attr.config & UINT32_MAX);
  if (attr.type == EventType::kSoftware)
    return with_name(hex(attr.config), "PERF_COUNT_SW_", kSoftwareEvents, attr.config);
  return hex(attr.config);
}

}  // namespace

std::string describe_attr(const perfdata::Header& header, const perfdata::Event& event,
                          std::string_view equals) {
  const Attr& attr = event.attr;
  std::string text;
  const auto add = [&](std::string_view name, const std::string& value) {
    text.append(text.empty() ? "" : ", ").append(name).append(equals).append(value);
  };
  const auto add_if_set = [&](std::string_view name, const std::string& value) {
    if (!value.empty() && value != "0") add(name, value);
  };
  add("type", type_text(header, attr));
  add_if_set("size", std::to_string(attr.size));
  add("config", config_text(event));
  add_if_set("{ sample_period, sample_freq }", std::to_string(attr.sample_period));
  add_if_set("sample_type", sample_field_names(attr.sample_type));
  add_if_set("read_format", bit_names(attr.read_format, kReadFormats));
  const auto flags = split(kFlags, " ");
  for (size_t bit = 0; bit < flags.size(); ++bit) {
    if (flags[bit] == "precise_ip")
      add_if_set(flags[bit++], std::to_string(attr.precise_ip()));
    else
      add_if_set(flags[bit], std::to_string(attr.flags >> bit & 1));
  }
  add_if_set("{ wakeup_events, wakeup_watermark }", std::to_string(attr.wakeup_events));
  add_if_set("bp_type", std::to_string(attr.breakpoint_type));
  add_if_set("{ bp_addr, config1 }", hex(attr.config1));
  add_if_set("{ bp_len, config2 }", hex(attr.config2));
  add_if_set("branch_sample_type", bit_names(attr.branch_sample_type, kBranchFilters));
  add_if_set("sample_regs_user", hex(attr.sample_regs_user));
  add_if_set("sample_stack_user", std::to_string(attr.sample_stack_user));
  add_if_set("clockid", std::to_string(attr.clock_id));
  add_if_set("sample_regs_intr", hex(attr.sample_regs_intr));
  add_if_set("aux_watermark", std::to_string(attr.aux_watermark));
  add_if_set("sample_max_stack", std::to_string(attr.sample_max_stack));
  add_if_set("aux_sample_size", std::to_string(attr.aux_sample_size));
  add_if_set("sig_data", std::to_string(attr.sig_data));
  return text;
}

}  // namespace bt::output
