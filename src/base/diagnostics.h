#pragma once

#include <fmt/format.h>

#include <functional>
#include <mutex>
#include <string>
#include <vector>

namespace bt {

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
