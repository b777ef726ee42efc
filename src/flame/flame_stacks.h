#pragma once

#include "merge/spelled_stacks.h"

// Stacks as flame graphs see them: sequences of names.
namespace bt::flame {

struct Name {
  enum class Kind : u8 { kThread, kFunction, kInlined, kKernel, kUnnamed };

  std::string text;
  Kind kind = Kind::kFunction;

  auto operator<=>(const Name&) const = default;
};

struct FlameOptions {
  bool lines = false;  // each line of a function has a name of its own
  bool full_paths = false;
  // Leaves out what differs between builds of one program: thread names, the mark of inlining.
  bool across_builds = false;
};

// The function's name; for code without one, [its binary].
std::string function_or_object(const profile::Profile& profile, const profile::Frame& frame);

// Numbers the names of one or more symbolized profiles in alphabetical order.
class NameTable {
 public:
  NameTable(std::span<const merge::MergedProfile* const> profiles, const FlameOptions& options);

  const std::vector<Name>& names() const { return names_; }
  // The stacks of the profile at that position, from the outermost name on unless inverted.
  merge::SpelledStacks stacks(size_t which, bool inverted = false) const;

 private:
  struct Spelling {
    const merge::MergedProfile* merged;
    std::vector<u32> frames;
    std::vector<u32> origins;
  };

  std::vector<Name> names_;
  std::vector<Spelling> spellings_;
};

}  // namespace bt::flame
