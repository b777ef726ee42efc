#include "base/duration.h"

#include <fmt/format.h>

#include "base/text.h"

namespace bt {
namespace {

constexpr std::pair<std::string_view, double> kTimeUnits[] = {
    {"ns", 1}, {"us", 1e3}, {"ms", 1e6}, {"s", 1e9}};

}  // namespace

std::string duration_text(u64 nanoseconds) {
  const auto* unit = kTimeUnits;
  const auto time = static_cast<double>(nanoseconds);
  while (unit->first != "s" && time / unit->second >= 999.5) ++unit;
  const double value = time / unit->second;
  const int decimals = unit == kTimeUnits || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
  return fmt::format("{:.{}f} {}", value, decimals, unit->first);
}

std::optional<u64> parse_duration(std::string_view text) {
  for (const auto& [unit, scale] : kTimeUnits) {
    if (!text.ends_with(unit)) continue;
    const auto value = parse_double(trim(text.substr(0, text.size() - unit.size())));
    if (value && *value >= 0 && *value * scale < 1e18) return static_cast<u64>(*value * scale);
    break;
  }
  return std::nullopt;
}

}  // namespace bt
