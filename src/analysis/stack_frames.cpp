#include "analysis/stack_frames.h"

namespace bt::analysis {

StackFrames::StackFrames(const profile::Profile& profile, const IsMine& is_mine) {
  std::vector<std::optional<bool>> paths(is_mine ? profile.texts.size() : 0);
  for (const profile::Place& place : profile.places) {
    Frames frames{place.first_frame, place.first_frame, place.first_frame + place.frame_count};
    for (u32 frame = frames.first; is_mine && frame < frames.end && !frames.is_mine; ++frame) {
      const profile::TextId path = profile.frames[frame].path;
      if (!paths[path]) paths[path] = path && is_mine(profile.texts[path]);
      frames.is_mine = *paths[path];
      if (frames.is_mine) frames.shown = frame;
    }
    has_mine_ |= frames.is_mine;
    locations_.push_back(frames);
  }
}

Sequence::iterator StackFrames::first_mine(Sequence chain) const {
  if (!has_mine_) return chain.end();
  return std::ranges::find_if(chain, [this](u32 location) { return locations_[location].is_mine; });
}

u32 StackFrames::charged(const profile::Stack& stack) const {
  if (!has_mine_ || locations_[stack.location()].is_mine) return stack.location();
  const Sequence chain = stack.chain();
  const auto mine = first_mine(chain);
  return mine == chain.end() ? stack.location() : *mine;
}

void StackFrames::expand(const profile::Stack& stack, std::vector<u32>& frames) const {
  frames.clear();
  const Sequence chain = stack.chain();
  const auto mine = first_mine(chain);
  for (auto at = mine == chain.end() ? chain.begin() : mine; at != chain.end(); ++at) {
    const Frames& range = locations_[*at];
    for (u32 frame = at == mine ? range.shown : range.first; frame < range.end; ++frame)
      frames.push_back(frame);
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
