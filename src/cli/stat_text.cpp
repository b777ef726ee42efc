#include "cli/stat_text.h"

#include <fmt/ranges.h>

#include <clocale>
#include <cmath>
#include <numeric>

#include "base/json_writer.h"
#include "base/text.h"

namespace bt::cli {
namespace {

using record::Counted;
using record::StatResult;
using Source = Counted::Source;
using Role = Counted::Role;

double mean_of(const std::vector<double>& values) {
  return values.empty() ? 0
                        : std::accumulate(values.begin(), values.end(), 0.0) / std::ssize(values);
}

// Of the mean.
double standard_error(const std::vector<double>& values) {
  if (values.size() < 2) return 0;
  const double mean = mean_of(values);
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return std::sqrt(squares / (std::ssize(values) - 1) / std::ssize(values));
}

double error_percent(const std::vector<double>& values) {
  return mean_of(values) > 0 ? 100 * standard_error(values) / mean_of(values) : 0;
}

bool has_count(const Counted& counted) { return counted.source < Source::kNotSupported; }

double percent_running(const Counted& counted) {
  return counted.enabled
             ? 100.0 * static_cast<double>(counted.running) / static_cast<double>(counted.enabled)
             : 100;
}

std::string_view lack_of(const Counted& counted) {
  return counted.source == Source::kNotSupported ? "<not supported>" : "<not counted>";
}

std::string_view mark_of(const Counted& counted) {
  switch (counted.source) {
    case Source::kExact:
      return "exact in user mode";
    case Source::kModelled:
      return "modelled in user mode";
    case Source::kKernelWhileTranslated:
      return "of the translated run";
    default:
      return "";
  }
}

struct Metric {
  std::optional<double> value;
  std::string unit;
};

Metric metric_of(const Counted& counted, const StatResult& result, bool shows_rates) {
  struct Rate {
    Role of, per;
    double scale;
    std::string_view unit;
  };
  constexpr Rate kRates[] = {
      {Role::kSwitches, Role::kClock, 1e3, "cs/sec  cs_per_second"},
      {Role::kMigrations, Role::kClock, 1e3, "migrations/sec  migrations_per_second"},
      {Role::kFaults, Role::kClock, 1e3, "faults/sec  page_faults_per_second"},
      {Role::kBranches, Role::kClock, 1e-3, "M/sec  branch_frequency"},
      {Role::kCycles, Role::kClock, 1e-6, "GHz  cycles_frequency"},
      {Role::kInstructions, Role::kCycles, 1, "instructions  insn_per_cycle"},
      {Role::kMisses, Role::kBranches, 100, "%  branch_miss_rate"}};
  Metric metric;
  const bool wanted = has_count(counted) &&
                      (result.was_translated ? counted.source == Source::kModelled : shows_rates);
  if (wanted && counted.role == Role::kClock)
    metric = {mean_of(counted.values) / 1e3 / mean_of(result.elapsed), "CPUs  CPUs_utilized"};
  // A hybrid CPU has each event once for each kind of core.
  const Rate* rate = std::ranges::find(kRates, counted.role, &Rate::of);
  if (wanted && rate != std::end(kRates) &&
      std::ranges::count(result.events, rate->per, &Counted::role) == 1)
    if (const double whole =
            mean_of(std::ranges::find(result.events, rate->per, &Counted::role)->values);
        whole > 0)
      metric = {rate->scale * mean_of(counted.values) / whole, std::string(rate->unit)};
  if (!mark_of(counted).empty()) append_item(metric.unit, mark_of(counted), "  ");
  return metric;
}

std::string number_of(const Counted& counted, bool groups_digits) {
  if (!has_count(counted)) return std::string(lack_of(counted));
  char text[64];
  std::snprintf(text, sizeof text, groups_digits ? "%'.*f" : "%.*f",
                counted.role == Role::kClock ? 2 : 0, mean_of(counted.values));
  return text;
}

std::string for_people(const StatResult& result, const StatStyle& style) {
  const size_t runs = result.elapsed.size();
  std::string text =
      fmt::format("\n Performance counter stats for {}{}:\n\n", printable(style.subject),
                  runs > 1 ? fmt::format(" ({} runs)", runs) : "");
  std::setlocale(LC_NUMERIC, "");
  for (const Counted& counted : result.events) {
    const auto [value, unit] = metric_of(counted, result, style.shows_rates);
    const std::string remark = value          ? fmt::format("# {:8.1f} {}", *value, unit)
                               : unit.empty() ? ""
                                              : "# " + unit;
    text += fmt::format("{:>18} {:<4} {:<32} {:<37}", number_of(counted, style.groups_digits),
                        counted.unit, printable(counted.name), remark);
    if (runs > 1 && has_count(counted))
      text += fmt::format("  ( +-{:6.2f}% )", error_percent(counted.values));
    if (counted.running != counted.enabled)
      text += fmt::format("  ({:.2f}%)", percent_running(counted));
    text += '\n';
  }
  std::setlocale(LC_NUMERIC, "C");
  text += fmt::format("\n{:18.9f} ", mean_of(result.elapsed));
  text += runs > 1 ? fmt::format("+- {:.9f} seconds time elapsed  ( +-{:6.2f}% )",
                                 standard_error(result.elapsed), error_percent(result.elapsed))
                   : "seconds time elapsed";
  if (result.was_translated) text += "  # of the translated run";
  text += "\n\n";
  if (runs == 1 && result.cpu_time)
    text += fmt::format("{:18.9f} seconds user\n{:18.9f} seconds sys\n\n\n",
                        result.cpu_time->user / 1e9, result.cpu_time->system / 1e9);
  return text;
}

std::string separated(const Counted& counted, const StatResult& result, const StatStyle& style) {
  const auto [value, unit] = metric_of(counted, result, style.shows_rates);
  std::vector<std::string> fields{number_of(counted, false), std::string(counted.unit),
                                  printable(counted.name)};
  if (result.elapsed.size() > 1)
    fields.push_back(fmt::format("{:.2f}%", error_percent(counted.values)));
  fields.insert(fields.end(), {std::to_string(counted.running / result.elapsed.size()),
                               fmt::format("{:.2f}", percent_running(counted)),
                               value ? fmt::format("{:.1f}", *value) : "", unit});
  return fmt::format("{}\n", fmt::join(fields, style.separator));
}

std::string quoted_for_json(std::string_view text) {
  TextBuffer out;
  JsonWriter(out).value(text);
  return std::string(trim(out.view()));
}

// Scripts match perf's very spacing.
std::string as_json(const Counted& counted, const StatResult& result, const StatStyle& style) {
  const auto [value, unit] = metric_of(counted, result, style.shows_rates);
  std::string text = fmt::format(R"({{"counter-value" : "{}", "unit" : "{}", "event" : {}, )",
                                 has_count(counted) ? fmt::format("{:f}", mean_of(counted.values))
                                                    : std::string(lack_of(counted)),
                                 counted.unit, quoted_for_json(counted.name));
  if (result.elapsed.size() > 1)
    text += fmt::format(R"("variance" : {:.2f}, )", error_percent(counted.values));
  text += fmt::format(R"("event-runtime" : {}, "pcnt-running" : {:.2f})",
                      counted.running / result.elapsed.size(), percent_running(counted));
  if (value)
    text += fmt::format(R"(, "metric-value" : "{:f}", "metric-unit" : "{}")", *value, unit);
  if (result.was_translated && has_count(counted))
    text += fmt::format(R"(, "source" : "{}")", counted.source == Source::kExact ? "exact"
                                                : counted.source == Source::kModelled
                                                    ? "modelled"
                                                    : "translated-run");
  return text + "}\n";
}

}  // namespace

std::string stat_text(const StatResult& result, const StatStyle& style) {
  if (style.is_for_people()) return for_people(result, style);
  std::string text;
  for (const Counted& counted : result.events)
    text += (style.json ? as_json : separated)(counted, result, style);
  return text;
}

}  // namespace bt::cli
