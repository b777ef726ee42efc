#pragma once

#include <absl/container/flat_hash_set.h>

#include <array>
#include <map>

#include "analysis/diff/line_alignment.h"
#include "base/interner.h"
#include "binary/source/finder.h"
#include "profile/profile.h"

namespace bt::diff {

enum Side : u8 { kOld, kNew };
inline constexpr Side kSides[] = {kOld, kNew};

template <class T>
using BothSides = std::array<T, 2>;

// A function or a line, in terms that hold across builds.
struct CodeKey {
  u32 object = 0;
  u32 function = 0;
  u32 namesake = 0;  // only for a name that several functions have
  // 0 for a line that counts from the function's first, else the file in which it counts from 1.
  u32 line_file = 0;
  i64 line = kNoLine;

  static constexpr i64 kNoLine = -1;
  BT_COMPARED_BY(CodeKey, object, function, namesake, line_file, line)
};

// How one side spells a function or a line.
struct CodeName {
  std::string object;
  std::string function;
  std::string file;  // empty if unknown
  u32 line = 0;
  std::optional<u32> line_offset;  // from the function's first line

  auto operator<=>(const CodeName&) const = default;
};

// Says which code of two profiles is the same. Binaries match by name. Those that only
// one side has, as after a change of version or name, count as one binary.
class Matcher {
 public:
  // With `sources`, lines match by their text where both sides' files are at hand.
  Matcher(BothSides<const profile::Profile*> profiles, bool full_paths, source::Finder* sources);

  const CodeKey& line_key(Side side, u32 frame) const { return keys_[side][frame]; }
  CodeKey function_key(Side side, u32 frame) const;
  CodeName name(Side side, u32 frame, bool with_line) const;

  // The name by which a binary matches: its own, or none.
  std::string_view object_key(std::string_view name) const;
  // As much of a function's path as tells it from its namesakes; empty if it has none.
  std::string file_key(std::string_view object, std::string_view function,
                       std::string_view path) const;
  // The number by which a line matches, from its distance to the function's first.
  i64 line_key(Side side, std::string_view object, std::string_view function, i64 offset) const;

 private:
  // What a function is matched by, and shown with, beside its name.
  struct Namesake {
    u32 key = 0;
    std::string place;
  };

  void tell_namesakes_apart();
  void align_lines(source::Finder& sources);

  BothSides<const profile::Profile*> profiles_;
  bool full_paths_;
  StringTable texts_;
  BothSides<absl::flat_hash_set<std::string_view>> objects_;
  absl::flat_hash_map<std::pair<std::string_view, std::string_view>, size_t> telling_parts_;
  absl::flat_hash_map<std::pair<std::string_view, std::string_view>, LineAlignment> alignments_;
  absl::flat_hash_map<const profile::Function*, Namesake> namesakes_;
  BothSides<std::vector<CodeKey>> keys_;  // by frame
};

}  // namespace bt::diff
