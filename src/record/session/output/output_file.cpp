#include "record/session/output/output_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cstdio>

#include "record/session/target/procfs.h"

namespace bt::record {
namespace {

FileDescriptor open_output(const OutputOptions& options) {
  if (options.is_standard_output()) {
    if (isatty(STDOUT_FILENO)) fail("-o - would write a recording to the terminal");
    return FileDescriptor(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3));
  }
  const char* path = options.path.c_str();
  struct stat status {};
  if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0) {
    const std::string old = options.path + ".old";
    if (std::rename(path, old.c_str()) != 0)
      fail_errno(fmt::format("renaming {} to {}", options.path, old));
  }
  return FileDescriptor(open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOCTTY, 0600));
}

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

perfdata::Writer create_recording(const OutputOptions& options,
                                  std::vector<perfdata::EventToWrite> events,
                                  perfdata::FeatureSections features) {
  const std::string name = options.is_standard_output() ? "standard output" : options.path;
  FileDescriptor fd = open_output(options);
  if (!fd) fail_errno(name);
  // Copied stacks hold the program's secrets.
  if (!make_private(fd.get()))
    options.diagnostics->warn("{} cannot be made private, so others may read it", name);
  const bool pipe = options.is_standard_output() || lseek(fd.get(), 0, SEEK_CUR) < 0;
  features.merge(describe_machine());
  return {std::move(fd),
          {name, pipe, options.compression_level},
          std::move(events),
          std::move(features)};
}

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
