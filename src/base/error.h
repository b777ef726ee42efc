#pragma once

#include <fmt/format.h>

#include <functional>
#include <mutex>
#include <stdexcept>
#include <string>
#include <vector>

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

// Something that the user should know, and that ends nothing. Its text is raw.
struct Diagnostic {
  enum class Kind : char {
    kNote,
    kWarning,
    kFinding,  // a warning of something that `doctor` tells in full
  };
  Kind kind = Kind::kWarning;
  std::string text;

  // Printable, with the program's name and a line end.
  std::string line() const;
  void print() const;  // on standard error
};

// Gathers a command's diagnostics, from any thread. The command decides when and where they show.
class Diagnostics {
 public:
  using Listener = std::function<void(const Diagnostic&)>;

  // A listener gets each one at once, and none is kept: a recording can run for hours.
  explicit Diagnostics(Listener listener = {}) : listener_(std::move(listener)) {}

  // One that is already there is left out.
  void add(Diagnostic::Kind kind, std::string text);
  template <class... Args>
  void warn(fmt::format_string<Args...> format, Args&&... args) {
    add(Diagnostic::Kind::kWarning, fmt::format(format, std::forward<Args>(args)...));
  }
  template <class... Args>
  void note(fmt::format_string<Args...> format, Args&&... args) {
    add(Diagnostic::Kind::kNote, fmt::format(format, std::forward<Args>(args)...));
  }

  std::vector<Diagnostic> all() const;
  std::string lines() const;

 private:
  Listener listener_;
  mutable std::mutex mutex_;
  std::vector<Diagnostic> kept_;
};

}  // namespace bt
