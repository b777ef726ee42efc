#include "views/text/header_text.h"

#include <ctime>
#include <numeric>

#include "base/error.h"
#include "base/parallel.h"
#include "base/text.h"
#include "formats/perfdata/attr.h"
#include "views/text/figures.h"

namespace bt::text {
namespace {

using perfdata::Feature;
using perfdata::Header;

// By number, from 1.
const std::vector<std::string_view>& feature_names() {
  static const auto names = split(
      "TRACING_DATA BUILD_ID HOSTNAME OSRELEASE VERSION ARCH NRCPUS CPUDESC CPUID TOTAL_MEM "
      "CMDLINE "
      "EVENT_DESC CPU_TOPOLOGY NUMA_TOPOLOGY BRANCH_STACK PMU_MAPPINGS GROUP_DESC AUXTRACE STAT "
      "CACHE "
      "SAMPLE_TIME MEM_TOPOLOGY CLOCKID DIR_FORMAT BPF_PROG_INFO BPF_BTF COMPRESSED CPU_PMU_CAPS "
      "CLOCK_DATA HYBRID_TOPOLOGY PMU_CAPS CPU_DOMAIN_INFO E_MACHINE CLN_SIZE",
      " ");
  return names;
}

std::string read_text(ByteReader& in) { return printable(perfdata::read_feature_string(in)); }

std::string local_time(i64 seconds, const char* format) {
  const std::time_t time = seconds;
  std::tm parts{};
  char text[64] = "";
  if (localtime_r(&time, &parts)) std::strftime(text, sizeof text, format, &parts);
  return text;
}

void print_events(const Header& header, TextBuffer& out) {
  for (const perfdata::Event& event : header.events) {
    out << "# event : name = " << printable(event.name) << ", ";
    std::string_view before = ", id = { ";
    for (const u64 id : event.ids) (out << std::exchange(before, ", ")).decimal(id);
    out << (event.ids.empty() ? ", " : " }, ") << describe_attr(header, event, " = ") << '\n';
  }
}

void print_groups(const Header& header, TextBuffer& out) {
  const auto& events = header.events;
  for (size_t i = 0; i < events.size(); ++i) {
    const bool group_goes_on = i + 1 < events.size() && events[i + 1].leader == events[i].leader;
    if (events[i].leader == i && !group_goes_on) continue;
    if (events[i].leader == i) out << "# group: " << printable(events[i].group_name) << '{';
    out << printable(events[i].name) << (group_goes_on ? "," : "}\n");
  }
}

std::string read_capabilities(ByteReader& in) {
  std::string text;
  for (u32 count = in.read<u32>(); count > 0; --count) {
    text.append(text.empty() ? "" : ", ").append(read_text(in)).append("=");
    text.append(read_text(in));
  }
  return text;
}

void print_capabilities(std::string_view pmu, const std::string& capabilities, TextBuffer& out) {
  out.print("# {} pmu capabilities: {}\n", pmu,
            capabilities.empty() ? "not available" : capabilities);
}

void print_sample_times(ByteReader in, TextBuffer& out) {
  const u64 first = in.read<u64>();
  const u64 last = in.read<u64>();
  for (const auto& [which, time] : {std::pair("first", first), {"last", last}})
    out.print("# time of {} sample : {}.{:06}\n", which, time / 1'000'000'000,
              time / 1000 % 1'000'000);
  out.print("# sample duration : {:10.3f} ms\n", static_cast<double>(last - first) / 1e6);
}

void print_clock(ByteReader in, TextBuffer& out) {
  const auto names = split("realtime monotonic - - monotonic_raw - - boottime - - - tai", " ");
  const u32 clock = in.skip(4).read<u32>();
  const u64 wall = in.read<u64>();
  const u64 own = in.read<u64>();
  const std::string_view name = clock < names.size() ? names[clock] : "-";

  out.print("# clockid: {} ({})\n# reference time: {}.{:06} = {}.{:06} (TOD) = {}.{:09} ({})\n",
            name, clock, local_time(static_cast<i64>(wall / kNanosecondsPerSecond), "%F %T"),
            wall % kNanosecondsPerSecond / 1000, wall / kNanosecondsPerSecond,
            wall % kNanosecondsPerSecond / 1000, own / kNanosecondsPerSecond,
            own % kNanosecondsPerSecond, name);
}

void print_feature(const Header& header, Feature feature, TextBuffer& out) {
  ByteReader in = header.feature(feature);
  const auto print_text = [&](std::string_view name) {
    out.print("# {} : {}\n", name, printable(header.text_feature(feature)));
  };
  switch (feature) {
    case Feature::kHostname:
      return print_text("hostname");
    case Feature::kOsRelease:
      return print_text("os release");
    case Feature::kVersion:
      return print_text("perf version");
    case Feature::kArch:
      return print_text("arch");
    case Feature::kCpuDesc:
      return print_text("cpudesc");
    case Feature::kCpuId:
      return print_text("cpuid");
    case Feature::kNrCpus: {
      const u32 available = in.read<u32>();
      out.print("# nrcpus online : {}\n# nrcpus avail : {}\n", in.read<u32>(), available);
      return;
    }
    case Feature::kTotalMem:
      out.print("# total memory : {} kB\n", in.read<u64>());
      return;
    case Feature::kCmdline:
      out << "# cmdline : ";
      for (u32 count = in.read<u32>(); count > 0; --count) out << read_text(in) << ' ';
      out << '\n';
      return;
    case Feature::kEventDesc:
      return print_events(header, out);
    case Feature::kGroupDesc:
      return print_groups(header, out);
    case Feature::kBranchStack:
      out << "# contains samples with branch stack\n";
      return;
    case Feature::kAuxtrace:
      out << "# contains AUX area data (e.g. instruction trace)\n";
      return;
    case Feature::kStat:
      out << "# contains stat data\n";
      return;
    case Feature::kPmuMappings: {
      std::string_view before = "# pmu mappings: ";
      for (const auto& [type, name] : perfdata::read_pmu_names(header))
        out.print("{}{} = {}", std::exchange(before, ", "), printable(name), type);
      out << (before == ", " ? "\n" : "# pmu mappings: not available\n");
      return;
    }
    case Feature::kCpuTopology:
    case Feature::kNumaTopology:
    case Feature::kCache:
    case Feature::kMemTopology:
    case Feature::kHybridTopology:
      out.print("# {} info available, use -I to display\n",
                feature_names()[static_cast<u32>(feature) - 1]);
      return;
    case Feature::kSampleTime:
      return print_sample_times(in, out);
    case Feature::kClockId:
      out.print("# clockid frequency: {} MHz\n", in.read<u64>() * 1000);
      return;
    case Feature::kDirFormat:
      out.print("# directory data version : {}\n", in.read<u64>());
      return;
    case Feature::kBpfProgInfo:
    case Feature::kBpfBtf: {
      const u32 count = in.read<u32>();
      out.print("# {} {}\n", feature == Feature::kBpfBtf ? "btf info" : "bpf_prog_info",
                count ? "of " + counted(count, "program") : "empty");
      return;
    }
    case Feature::kCompressed: {
      const u32 level = in.skip(8).read<u32>();
      out.print("# compressed : Zstd, level = {}, ratio = {}\n", level, in.read<u32>());
      return;
    }
    case Feature::kCpuPmuCaps:
      return print_capabilities("cpu", read_capabilities(in), out);
    case Feature::kPmuCaps:
      for (u32 count = in.read<u32>(); count > 0; --count) {
        const std::string capabilities = read_capabilities(in);
        print_capabilities(read_text(in), capabilities, out);
      }
      return;
    case Feature::kClockData:
      return print_clock(in, out);
    default:
      return;
  }
}

void print_features(const Header& header, TextBuffer& out) {
  for (const auto& [feature, content] : header.features) {
    const size_t start = out.size();
    try {
      print_feature(header, feature, out);
    } catch (const Error&) {
      out.truncate(start);
      out.print("# {} is damaged\n", feature_names()[static_cast<u32>(feature) - 1]);
    }
  }
}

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

void print_header(const Header& header, TextBuffer& out) {
  out.print(
      "# ========\n# captured on    : {}\n# header version : {}\n# data offset    : {}\n"
      "# data size      : {}\n# feat offset    : {}\n",
      local_time(header.modified, "%a %b %e %T %Y"), header.version - 1, header.data_offset,
      header.data_size, header.data_offset + header.data_size);
  if (!header.piped) {
    print_features(header, out);
    out << "# missing features: ";
    for (u32 number = 1; number <= feature_names().size(); ++number)
      if (!header.features.contains(Feature{number})) out << feature_names()[number - 1] << ' ';
    out << '\n';
  }
  out << "# ========\n#\n";
  if (header.piped) print_features(header, out);
}

using perfdata::RecordType;

void print_statistics(stream::Recording& recording, Progress& progress) {
  struct Counts {
    std::atomic<u64> samples = 0;
    std::atomic<u64> lost = 0;
  };
  const auto& events = recording.header().events;
  std::vector<Counts> by_event(events.size());
  const auto count = [&](const stream::Batch& batch, size_t) {
    for (const stream::Item& item : batch.items) {
      if (item.is_sample()) ++by_event[item.event->index].samples;
      if (item.record.type() == RecordType::kLostSamples && item.event)
        by_event[item.event->index].lost += perfdata::lost_count(item.record);
    }
  };
  recording.stream({.side_band = true}, progress, count, [](size_t) {});
  progress.finish();

  const auto& records = recording.reader().statistics().records;
  const u64 total = std::accumulate(records.begin(), records.end(), u64{0});
  TextBuffer out;
  const auto print_count = [&](std::string_view name, u64 number) -> TextBuffer& {
    return out.print("{:>20} events: {:10}", name, number);
  };
  const auto print_share = [&](std::string_view name, u64 number) {
    if (number) print_count(name, number).print("  ({:4.1f}%)\n", percent_of(number, total));
  };
  out << "\nAggregated stats:";
  if (records[static_cast<size_t>(RecordType::kAuxtrace)])
    out << " (excludes AUX area (e.g. instruction trace) decoded / synthesized events)";
  out << '\n';
  print_count("TOTAL", total) << '\n';
  u64 unknown = 0;
  for (u32 type = 0; type < records.size(); ++type) {
    const std::string_view name = perfdata::record_type_name(RecordType{type});
    if (name.empty())
      unknown += records[type];
    else
      print_share(name, records[type]);
  }
  print_share("UNKNOWN", unknown);
  for (const perfdata::Event& event : events) {
    const Counts& counts = by_event[event.index];
    if (counts.samples || counts.lost) out << printable(event.name) << " stats:\n";
    if (counts.samples) print_count("SAMPLE", counts.samples) << '\n';
    if (counts.lost) print_count("LOST_SAMPLES", counts.lost) << '\n';
  }
  out.flush();
}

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
