#pragma once

#include "analysis/spelled_stacks.h"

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

// Numbers the names of one or more profiles in alphabetical order.
class NameTable {
 public:
  NameTable(std::span<const profile::Profile* const> profiles, const FlameOptions& options);

  const std::vector<Name>& names() const { return names_; }
  // The stacks of the profile at that position, from the outermost name on unless inverted.
  analysis::SpelledStacks stacks(size_t which, bool inverted = false) const;
  // Replaces `words` by the names of one of its stacks.
  void spell(size_t which, const profile::Stack& stack, bool inverted,
             std::vector<u32>& words) const;
  u32 name_of(size_t which, u32 frame) const { return spellings_[which].frames[frame]; }

 private:
  struct Spelling {
    const profile::Profile* profile;
    std::vector<u32> frames;
    std::vector<u32> origins;
    std::vector<Sequence> names_at;  // by location
  };

  std::vector<Name> names_;
  std::vector<Spelling> spellings_;
};

}  // namespace bt::flame
