#include "base/error.h"

#include <cerrno>
#include <system_error>

namespace bt {

void fail_errno(std::string_view subject) {
  const int cause = errno;
  fail("{}: {}", subject, std::generic_category().message(cause));
}

}  // namespace bt
