#include "base/error.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <system_error>

#include "base/text.h"

namespace bt {

void fail_errno(std::string_view subject) {
  const int cause = errno;
  fail("{}: {}", subject, std::generic_category().message(cause));
}

std::string Diagnostic::line() const {
  return fmt::format("backtrail: {}{}\n", kind == Kind::kNote ? "" : "warning: ", printable(text));
}

void Diagnostic::print() const { std::fputs(line().c_str(), stderr); }

void Diagnostics::add(Diagnostic::Kind kind, std::string text) {
  if (listener_) return listener_({kind, std::move(text)});
  const std::scoped_lock lock(mutex_);
  if (!std::ranges::count(kept_, text, &Diagnostic::text)) kept_.push_back({kind, std::move(text)});
}

std::vector<Diagnostic> Diagnostics::all() const {
  const std::scoped_lock lock(mutex_);
  return kept_;
}

std::string Diagnostics::lines() const {
  std::string text;
  for (const Diagnostic& diagnostic : all()) text += diagnostic.line();
  return text;
}

}  // namespace bt
