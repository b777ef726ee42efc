#include "record/output/machine_features.h"

#include <fmt/format.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "record/target/procfs.h"

namespace bt::record {
namespace {

using perfdata::Feature;

perfdata::ByteWriter command_line() {
  const std::string text = read_regular_file("/proc/self/cmdline").value_or("");
  perfdata::ByteWriter out;
  out.put<u32>(0);
  u32 count = 0;
  for (size_t at = 0; at < text.size(); ++count) {
    const std::string_view word = text.c_str() + at;
    out.counted_string(word);
    at += word.size() + 1;
  }
  out.put_at<u32>(0, count);
  return out;
}

}  // namespace

perfdata::FeatureSections describe_machine() {
  perfdata::FeatureSections features;
  utsname system{};
  uname(&system);
  features[Feature::kHostname].counted_string(system.nodename);
  features[Feature::kOsRelease].counted_string(system.release);
  features[Feature::kVersion].counted_string("backtrail-" BACKTRAIL_VERSION);
  features[Feature::kArch].counted_string(system.machine);
  features[Feature::kNrCpus]
      .put<u32>(sysconf(_SC_NPROCESSORS_CONF))
      .put<u32>(sysconf(_SC_NPROCESSORS_ONLN));
  features[Feature::kTotalMem].put<u64>(sysconf(_SC_PHYS_PAGES) * (sysconf(_SC_PAGESIZE) / 1024));
  features[Feature::kCmdline] = command_line();

  const std::string cpu = read_regular_file("/proc/cpuinfo").value_or("");
  if (const auto model = value_of(cpu, "model name"); !model.empty())
    features[Feature::kCpuDesc].counted_string(model);
  if (const auto vendor = value_of(cpu, "vendor_id"); !vendor.empty()) {
    features[Feature::kCpuId].counted_string(
        fmt::format("{},{},{},{}", vendor, value_of(cpu, "cpu family"), value_of(cpu, "model"),
                    value_of(cpu, "stepping")));
  }
  return features;
}

}  // namespace bt::record
