#include "record/stacks/autogroup.h"

#include <sys/stat.h>

#include <algorithm>

#include "base/file.h"
#include "base/text.h"
#include "record/target/procfs.h"

namespace bt::record {
namespace {

constexpr ino_t kFirstCgroupNamespace = 0xeffffffb;  // CGROUP_NS_INIT_INO of linux/nsfs.h

// In any other namespace, some inner cgroup looks like the root.
bool sees_all_cgroups() {
  struct stat own {};
  return stat("/proc/self/ns/cgroup", &own) == 0 && own.st_ino == kFirstCgroupNamespace;
}

bool names_cpu(std::string_view controllers) {
  return std::ranges::count(split(controllers, ", \n"), "cpu") > 0;
}

}  // namespace

bool is_each_session_a_group() {
  const auto cgroups = read_regular_file("/proc/self/cgroup");
  return kernel_setting("sched_autogroup_enabled") == 1 && sees_all_cgroups() && cgroups &&
         is_in_root_cpu_cgroup(*cgroups,
                               read_regular_file("/sys/fs/cgroup/cgroup.subtree_control"));
}

// cgroups(7): each line is ID:CONTROLLERS:PATH, and version 2 has the id 0.
bool is_in_root_cpu_cgroup(std::string_view cgroups, std::optional<std::string_view> controllers) {
  bool is_in_root_of_version_2 = false;
  while (!cgroups.empty()) {
    const std::string_view line = take_line(cgroups);
    const std::string_view rest = line.substr(line.find(':') + 1);
    const size_t colon = rest.find(':');
    if (names_cpu(rest.substr(0, colon))) return rest.substr(colon + 1) == "/";
    is_in_root_of_version_2 |= line == "0::/";
  }
  return is_in_root_of_version_2 || (controllers && !names_cpu(*controllers));
}

}  // namespace bt::record
