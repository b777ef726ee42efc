#pragma once

#include "profile/profile.h"

namespace bt::analysis {

// The frames that a report shows as a chain, innermost first: none if no chain was recorded.
void expand_chain(const profile::Profile& profile, const profile::Stack& stack,
                  std::vector<u32>& frames);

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
