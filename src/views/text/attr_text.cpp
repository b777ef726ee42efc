#include "views/text/attr_text.h"

#include "base/error.h"
#include "base/text.h"
#include "formats/perfdata/attr.h"
#include "formats/perfdata/features.h"

namespace bt::text {
namespace {

using perfdata::Attr;
using perfdata::EventType;

// The names of include/uapi/linux/perf_event.h, in the order of their numbers.
constexpr std::string_view kTypes = "HARDWARE SOFTWARE TRACEPOINT HW_CACHE RAW BREAKPOINT";
constexpr std::string_view kHardwareEvents =
    "CPU_CYCLES INSTRUCTIONS CACHE_REFERENCES CACHE_MISSES BRANCH_INSTRUCTIONS BRANCH_MISSES "
    "BUS_CYCLES STALLED_CYCLES_FRONTEND STALLED_CYCLES_BACKEND REF_CPU_CYCLES";
constexpr std::string_view kSoftwareEvents =
    "CPU_CLOCK TASK_CLOCK PAGE_FAULTS CONTEXT_SWITCHES CPU_MIGRATIONS PAGE_FAULTS_MIN "
    "PAGE_FAULTS_MAJ ALIGNMENT_FAULTS EMULATION_FAULTS DUMMY BPF_OUTPUT CGROUP_SWITCHES";

std::string with_name(std::string number, std::string_view prefix, std::string_view names,
                      u64 index) {
  const auto list = split(names, " ");
  return index < list.size() ? fmt::format("{} ({}{})", number, prefix, list[index])
                             : std::move(number);
}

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
    return with_name(c_hex(attr.config), "PERF_COUNT_HW_", kHardwareEvents,
                     attr.config & UINT32_MAX);
  if (attr.type == EventType::kSoftware)
    return with_name(c_hex(attr.config), "PERF_COUNT_SW_", kSoftwareEvents, attr.config);
  return c_hex(attr.config);
}

}  // namespace

std::string describe_attr(const perfdata::Header& header, const perfdata::Event& event,
                          std::string_view equals) {
  const Attr& attr = event.attr;
  std::string text;
  const auto add = [&](std::string_view name, const std::string& value) {
    text.append(text.empty() ? "" : ", ").append(name).append(equals).append(value);
  };
  add("type", type_text(header, attr));
  if (attr.size) add("size", std::to_string(attr.size));
  add("config", config_text(event));
  for (const auto& [name, value] : perfdata::fields_set(attr)) add(name, value);
  return text;
}

}  // namespace bt::text
