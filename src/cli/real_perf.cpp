#include "cli/real_perf.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <string>

#include "base/text.h"

namespace bt::cli {
namespace {

// Lists the files that have handed this command line on, so that two copies of Backtrail on one
// PATH do not pass it back and forth. The process id, which exec keeps, tells this command line
// from those of its descendants.
constexpr const char* kVisited = "BACKTRAIL_HANDED_OVER";

std::string identity(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return "";
  return "[" + std::to_string(getpid()) + ":" + std::to_string(status.st_dev) + ":" +
         std::to_string(status.st_ino) + "]";
}

}  // namespace

void hand_over_to_real_perf(char** argv) {
  const char* path = std::getenv("PATH");
  const char* earlier = std::getenv(kVisited);
  const std::string visited = (earlier ? earlier : "") + identity("/proc/self/exe");
  setenv(kVisited, visited.c_str(), 1);
  for (const std::string_view directory : split(path ? path : "/usr/bin:/bin", ":")) {
    const std::string candidate = std::string(directory) + "/perf";
    const std::string file = identity(candidate);
    if (!file.empty() && visited.find(file) == std::string::npos) execv(candidate.c_str(), argv);
  }
}

}  // namespace bt::cli
