#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <string>

namespace bt {

// A failure that the user can act on. The message names the cause.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Something that perf does and Backtrail does not. Under the name `perf`, real perf takes over.
class Unsupported : public Error {
 public:
  using Error::Error;
};

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

// Throws "SUBJECT: " followed by the text of errno.
[[noreturn]] void fail_errno(std::string_view subject);

}  // namespace bt
