#include "record/output/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>

#include "base/error.h"
#include "record/output/machine_features.h"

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
  // Copied stacks hold the program's secrets, so the file is private, even if it was there.
  FileDescriptor fd(open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOCTTY, 0600));
  if (fd && fstat(fd.get(), &status) == 0 && S_ISREG(status.st_mode) && status.st_mode & 077 &&
      fchmod(fd.get(), 0600) != 0)
    options.diagnostics->warn("{} cannot be made private, so others may read it", options.path);
  return fd;
}

}  // namespace

perfdata::Writer create_recording(const OutputOptions& options,
                                  std::vector<perfdata::EventToWrite> events,
                                  perfdata::FeatureSections features) {
  const std::string name = options.is_standard_output() ? "standard output" : options.path;
  FileDescriptor fd = open_output(options);
  if (!fd) fail_errno(name);
  const bool pipe = options.is_standard_output() || lseek(fd.get(), 0, SEEK_CUR) < 0;
  features.merge(describe_machine());
  return {std::move(fd),
          {name, pipe, options.compression_level},
          std::move(events),
          std::move(features)};
}

}  // namespace bt::record
