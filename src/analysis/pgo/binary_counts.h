#pragma once

#include <map>

#include "binary/symbols/object.h"
#include "profile/profile.h"

// From recorded branches to what optimizers want to know of one binary.
namespace bt::analysis::pgo {

// Stands for every address that is not in the binary.
inline constexpr u64 kOutside = UINT64_MAX;

// How often the code of one binary ran, by its addresses.
struct BinaryCounts {
  struct Jump {
    u64 from = 0;
    u64 to = 0;

    auto operator<=>(const Jump&) const = default;
  };
  struct Tally {
    u64 taken = 0;
    u64 misses = 0;  // also of a branch that was not taken, whose `to` is the next instruction
  };
  // Straight code, from the target of one branch up to and with the next that was taken.
  struct Range {
    u64 start = 0;
    u64 last = 0;
    u64 origin = 0;  // of the branch to `start`

    auto operator<=>(const Range&) const = default;
  };

  std::string name;                         // for messages
  const symbols::Object* object = nullptr;  // its code is at hand
  std::map<Jump, Tally> jumps;
  std::map<Range, u64> ranges;

  const symbols::ElfFile& file() const { return *object->files().binary; }
  u64 taken_branches() const;
  auto jumps_from(u64 address) const {
    return std::ranges::subrange(jumps.lower_bound({address, 0}),
                                 jumps.upper_bound({address, kOutside}));
  }
};

// A file that the user named. It need not be where it was recorded.
class NamedBinary {
 public:
  // Throws Error unless it is an ELF file with code.
  explicit NamedBinary(const std::string& path);

  const std::string& path() const { return path_; }
  const symbols::Object& object() const { return object_; }
  const symbols::ElfFile& file() const { return *object_.files().binary; }
  bool is_kernel() const;

 private:
  std::string path_;
  symbols::Search search_;
  symbols::Object object_;
};

// These need transfers with their ranges.

// Throws Error if no branch was in the binary, or if another build of it ran.
BinaryCounts count_in(const NamedBinary& binary, const profile::Profile& profile);

// For each program and library with branches, the busiest first. One whose file is missing or is
// not what ran is left out, with a warning.
std::vector<BinaryCounts> count_in_all(const profile::Profile& profile, Diagnostics& diagnostics);

}  // namespace bt::analysis::pgo
