#pragma once

#include <functional>

#include "profile/profile.h"

namespace bt::analysis {

// Says whether a source path is the user's own. Empty if that was not asked.
using IsMine = std::function<bool(const std::string& path)>;

// Turns locations into the frames that a report shows. With `is_mine`, a sample starts at its
// innermost frame in the user's own code; one that has none stays as it is.
class StackFrames {
 public:
  StackFrames(const profile::Profile& profile, const IsMine& is_mine);

  bool is_mine(u32 location) const { return locations_[location].is_mine; }
  // The frame that stands for a location, and the end of the frames that it is inlined into.
  u32 frame_at(u32 location) const { return locations_[location].shown; }
  u32 end_of(u32 location) const { return locations_[location].end; }
  // The location that a stack's cost is charged to.
  u32 charged(const profile::Stack& stack) const;
  // The call chain, innermost first.
  void expand(const profile::Stack& stack, std::vector<u32>& frames) const;

 private:
  struct Frames {
    u32 first;
    u32 shown;
    u32 end;
    bool is_mine;
  };

  Sequence::iterator first_mine(Sequence chain) const;

  std::vector<Frames> locations_;
  bool has_mine_ = false;
};

// Frames of a chain that show as one node.
struct FrameRun {
  u32 first = 0;  // a position in the chain: its innermost
  u32 count = 1;
  bool same_line = true;
};

// Joins the frames of direct recursion. If lines are shown, the innermost stays apart: it is at
// another line than the recursive call.
void fold_recursion(const profile::Profile& profile, std::span<const u32> frames, bool with_lines,
                    std::vector<FrameRun>& runs);

}  // namespace bt::analysis
