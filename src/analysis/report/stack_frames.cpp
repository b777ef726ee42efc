#include "analysis/report/stack_frames.h"

namespace bt::analysis {

void expand_chain(const profile::Profile& profile, const profile::Stack& stack,
                  std::vector<u32>& frames) {
  frames.clear();
  for (const u32 location : stack.has_chain() ? stack.locations() : Sequence()) {
    const profile::Place& place = profile.places[location];
    for (u32 i = 0; i < place.frame_count; ++i) frames.push_back(place.first_frame + i);
  }
}

void fold_recursion(const profile::Profile& profile, std::span<const u32> frames, bool with_lines,
                    std::vector<FrameRun>& runs) {
  const auto recurs = [&](u32 position) {
    if (position == 0) return false;
    const profile::Frame& caller = profile.frames[frames[position]];
    const profile::Frame& callee = profile.frames[frames[position - 1]];
    return caller.function && caller.function == callee.function &&
           profile.locations[caller.location].object == profile.locations[callee.location].object;
  };
  runs.clear();
  for (u32 position = 0; position < frames.size(); ++position) {
    if (!recurs(position) || (with_lines && !recurs(position - 1))) {
      runs.push_back({position});
      continue;
    }
    const profile::Frame& frame = profile.frames[frames[position]];
    const profile::Frame& inner = profile.frames[frames[position - 1]];
    ++runs.back().count;
    runs.back().same_line &= frame.line && frame.line == inner.line && frame.path == inner.path;
  }
}

}  // namespace bt::analysis
