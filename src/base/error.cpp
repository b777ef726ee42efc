#include "base/error.h"

#include <cerrno>
#include <cstdio>
#include <system_error>

#include "base/text.h"

namespace bt {

void fail_errno(std::string_view subject) {
  const int cause = errno;
  fail("{}: {}", subject, std::generic_category().message(cause));
}

void print_diagnostic(std::string_view message) {
  const std::string line = "backtrail: " + printable(message) + "\n";
  std::fputs(line.c_str(), stderr);
}

}  // namespace bt
