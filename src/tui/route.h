#pragma once

#include <optional>

#include "profile/profile.h"
#include "tui/canvas.h"

namespace bt::tui {

// A place in the code.
struct Spot {
  u32 frame = 0;          // of the route's profile
  bool is_entry = false;  // the start of the frame's function, not the frame's own line

  bool operator==(const Spot&) const = default;
};

// A call or a branch.
struct Hop {
  Spot from;
  Spot to;
  std::string notes;

  bool operator==(const Hop&) const = default;
};

struct Step {
  StyledLine text;
  std::optional<Spot> spot;
  std::optional<Hop> hop;
  std::string remark;
};

// A path to walk along.
class Route {
 public:
  virtual ~Route() = default;
  virtual std::string title() const = 0;
  virtual const profile::Profile& profile() const = 0;
  // At least 1.
  virtual size_t size() const = 0;
  virtual Step step(size_t index) const = 0;
  // The ways on from the fork that is nearest to a step, with the one that is taken marked.
  virtual std::vector<StyledLine> sides(size_t index) const = 0;
  // Takes that fork's next or previous side, and returns its first step. Throws Error without one.
  virtual size_t turn(size_t index, bool backwards) = 0;
};

}  // namespace bt::tui
