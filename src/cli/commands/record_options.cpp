#include "cli/commands/record_options.h"

#include <unistd.h>

#include <climits>

#include "base/error.h"
#include "base/text.h"

namespace bt::cli {
namespace {

// A number that ends in one of `units`, each of which is worth its `scales`.
std::optional<u64> to_scaled(std::string_view text, std::string_view units,
                             std::array<u64, 4> scales) {
  const size_t unit = text.empty() ? text.npos : units.find(text.back());
  if (unit == text.npos) return std::nullopt;
  return to_count(text.substr(0, text.size() - 1), 1, INT_MAX) * scales[unit];
}

std::optional<u64> to_byte_size(std::string_view text) {
  return to_scaled(text, "BKMG", {1, 1 << 10, 1 << 20, 1 << 30});
}

void parse_switch_output(std::string_view text, record::OutputOptions& output) {
  output.switches_on_signal = true;
  for (const std::string_view part : split(text, ",")) {
    if (const std::optional<u64> size = to_byte_size(part))
      output.switch_size = *size;
    else if (const std::optional<u64> seconds = to_scaled(part, "smhd", {1, 60, 3600, 86400}))
      output.switch_time = std::chrono::seconds(*seconds);
    else if (part != "signal")
      fail("'{}' is not signal, a size such as 100M or a time such as 30s", part);
  }
}

// MS, -1 or START-END,...
void parse_delay(std::string_view text, record::RecordOptions& options) {
  options.toggles.clear();
  options.starts_disabled = text != "0";
  if (text == "-1" || text == "0") return;
  const std::vector<std::string_view> times = split(text, ",-");
  if (times.empty() || text.starts_with('-') ||
      (times.size() > 1 && times.size() != 2 * split(text, ",").size()))
    fail("'{}' is not milliseconds, -1, or ranges such as 10-20,30-40", text);
  for (const std::string_view time : times) {
    const u64 least = options.toggles.empty() ? 0 : options.toggles.back().count();
    options.toggles.emplace_back(to_count(time, least, INT_MAX));
  }
}

}  // namespace

void declare_sample_content(OptionTable& table, record::RecordOptions& options) {
  namespace field = perfdata::field;
  record::SamplingOptions& sampling = options.sampling;
  const auto add_filter = [&](std::string_view text) {
    if (options.events.empty()) fail("it must follow the -e that it is for");
    std::string& filter = options.filters[options.events.size() - 1];
    filter = filter.empty() ? std::string(text) : fmt::format("({}) && ({})", filter, text);
  };
  table.value(0, "filter", "TEST", "Keep only such hits of the tracepoints before, as in 'fd == 1'",
              add_filter);
  table.toggle(0, "exclude-perf", "Leave out the recorder's own hits of the tracepoints before",
               [=](bool on) {
                 if (on) add_filter(fmt::format("common_pid != {}", getpid()));
               });
  table.flag(0, "all-user", "Sample only user code, whatever the events say", sampling.user_only);
  table.flag(0, "all-kernel", "Sample only the kernel", sampling.kernel_only);
  table.flag(0, "user-callchains", "Leave the kernel out of call chains",
             sampling.user_chains_only);
  table.flag(0, "kernel-callchains", "Leave user code out of call chains",
             sampling.kernel_chains_only);
  table.add({0, "user-regs", Option::Kind::kAttachedValue, "NAMES",
             "Record the user's registers: all, or some such as ax,sp", [&](std::string_view text) {
               sampling.user_registers = record::parse_registers(text);
             }});
  table.flag(0, "switch-events", "Record when threads leave and enter a CPU",
             sampling.switch_events);
  table.toggle('T', "timestamp", "Record each sample's time, as is done anyway", [](bool) {});
  table.flag('P', "period", "Record each sample's period", sampling.with_period);
  const auto add_field = [&](char letter, std::string name, std::string help, u64 bit) {
    table.toggle(letter, std::move(name), std::move(help), [&sampling, bit](bool on) {
      sampling.more_fields = on ? sampling.more_fields | bit : sampling.more_fields & ~bit;
    });
  };
  add_field('R', "raw-samples", "Record each sample's raw data", field::kRaw);
  add_field('W', "weight", "Record each sample's weight, such as a load's latency",
            field::kWeightStruct);
}

void declare_record_timing(OptionTable& table, record::RecordOptions& options) {
  record::OutputOptions& output = options.output;
  table.value(
      'D', "delay", "MS",
      "Start sampling after MS; with -1, when told to; or sample in ranges, as in 10-20,30-40",
      [&](std::string_view text) { parse_delay(text, options); });
  table.text(0, "control", "CHANNEL",
             "Obey enable, disable and stop from fifo:CTL[,ACK] or fd:CTL[,ACK]", options.control);
  table.add({0, "switch-output", Option::Kind::kAttachedValue, "WHEN",
             "Start a new file on SIGUSR2, and at a size such as 100M or after a time such as 30s",
             [&](std::string_view text) { parse_switch_output(text, output); }});
  table.value(0, "switch-max-files", "N", "Keep only the last N of those files",
              [&](std::string_view text) { output.most_files = to_count(text, 0, INT_MAX); });
  table.flag(0, "timestamp-filename", "Add the time to the file's name", output.dates_files);
  table.flag(0, "overwrite", "Keep only the latest records: as many as fit the buffers (-m)",
             options.overwrites);
  table.value(0, "max-size", "SIZE", "End the recording and the command at a size such as 100M",
              [&](std::string_view text) {
                const std::optional<u64> size = to_byte_size(text);
                if (!size) fail("'{}' is not a size that ends in B, K, M or G", text);
                output.most_bytes = *size;
              });
}

void declare_perf_tuning(OptionTable& table) {
  using enum Option::Kind;
  constexpr std::pair<const char*, Option::Kind> kOptions[] = {
      {"affinity", kValue},       {"aio", kAttachedValue},      {"mmap-flush", kValue},
      {"no-bpf-event", kFlag},    {"no-buffering", kFlag},      {"num-thread-synthesize", kValue},
      {"off-cpu-thresh", kValue}, {"proc-map-timeout", kValue}, {"synth", kValue},
      {"tail-synthesize", kFlag}, {"threads", kAttachedValue},  {"timestamp-boundary", kFlag}};
  for (const auto& [name, kind] : kOptions)
    table.add({0, name, kind, kind == kFlag ? "" : "X", "Tunes perf; has no effect here",
               [](std::string_view) {}});
}

}  // namespace bt::cli
