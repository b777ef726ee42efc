#include "record/events/attr_text.h"

#include <fmt/format.h>

#include "perfdata/attr_names.h"

namespace bt::record {

std::string attr_text(const perfdata::Attr& attr) {
  std::string text = "perf_event_attr:\n";
  const auto line = [&](std::string_view name, std::string_view value) {
    if (!value.empty()) text += fmt::format("  {:<32} {}\n", name, value);
  };
  const auto decimal = [&](std::string_view name, u64 value) {
    if (value) line(name, std::to_string(value));
  };
  const auto hex = [&](std::string_view name, u64 value) {
    if (value) line(name, fmt::format("{:#x}", value));
  };
  decimal("type", static_cast<u32>(attr.type));
  hex("config", attr.config);
  decimal("{ sample_period, sample_freq }", attr.sample_period);
  line("sample_type", perfdata::sample_field_names(attr.sample_type));
  line("read_format", perfdata::read_format_names(attr.read_format));
  for (const auto& [name, value] : perfdata::flags_set(attr)) decimal(name, value);
  hex("{ bp_addr, config1 }", attr.config1);
  hex("{ bp_len, config2 }", attr.config2);
  hex("config3", attr.config3);
  line("branch_sample_type", perfdata::branch_filter_names(attr.branch_sample_type));
  hex("sample_regs_user", attr.sample_regs_user);
  decimal("sample_stack_user", attr.sample_stack_user);
  decimal("clockid", attr.clock_id);
  decimal("sample_max_stack", attr.sample_max_stack);
  return text;
}

}  // namespace bt::record
