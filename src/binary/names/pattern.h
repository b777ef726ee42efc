#pragma once

#include <atomic>
#include <set>

#include "base/error.h"
#include "binary/names/namer.h"

// Whether a name that a user typed means some code. Every command asks here.
namespace bt::names {

// A function as its author would type it, or as any view shows it: with or without scopes,
// packages, template arguments or parameters; mangled or shortened; followed by @FILE, or by what
// tells it from its namesakes.
class NamePattern {
 public:
  explicit NamePattern(std::string_view typed);

  const std::string& typed() const { return typed_; }
  // The last part of the name, without arguments. Every match contains it.
  const std::string& bare() const { return bare_; }
  // The FILE of FUNC@FILE, or empty.
  const std::string& file() const { return file_; }

  bool matches_name(std::string_view name) const { return matches_as(name, name_); }
  bool matches(const Function& function) const;

 private:
  bool matches_as(std::string_view name, std::string_view typed) const;
  bool is_placed_as(const Function& function) const;

  std::string typed_;
  std::string name_;  // without blanks
  std::string bare_;
  std::string file_;
  std::string qualifier_;
  bool is_whole_ = false;
};

// The few of `names` that the user may have meant, as "; did you mean a, b?"; or empty.
std::string near_matches(std::string_view typed, const std::set<std::string_view>& names);

// The addresses in the object at which calls enter such a function, by any of its symbols.
std::vector<u64> entries_of_function(const symbols::Object& object, const NamePattern& pattern);

// -d and -S. An empty list lets everything pass.
struct CodeFilter {
  std::set<std::string, std::less<>> objects;  // by short name or path
  std::set<std::string, std::less<>> functions;

  bool empty() const { return objects.empty() && functions.empty(); }
  // `object` is null outside any mapping.
  bool covers_object(const symbols::Object* object) const;
};

// Applies a filter from any thread, and notes which of its names were met.
class CodeMatcher {
 public:
  explicit CodeMatcher(const CodeFilter& filter);

  // `symbol` is the linker's name for the code, unless it is inlined: f.cold, or an alias.
  bool covers(const Function& function, std::string_view symbol = {});
  // `known` gives the names to suggest.
  void warn_of_unmatched(Diagnostics& diagnostics,
                         const std::set<std::string_view>& known = {}) const;

 private:
  const CodeFilter& filter_;
  std::vector<NamePattern> patterns_;
  std::vector<std::atomic<bool>> met_;  // the patterns, then the objects, then both at once
};

// --mine: whether a source path is the user's own. Empty if that was not asked.
using IsMine = std::function<bool(std::string_view path)>;
inline constexpr std::string_view kNothingIsMine =
    "--mine: no frame's source is under that path; -s srcfile --full-source-path lists them";

}  // namespace bt::names
