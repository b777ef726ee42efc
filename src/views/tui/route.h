#pragma once

#include <optional>

#include "profile/profile.h"
#include "views/tui/canvas.h"
#include "views/tui/session.h"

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

// Its notes begin with the kind of the branch, where the code tells that.
Hop branch_between(const profile::Profile& profile, Spot from, Spot to, const std::string& notes);

inline std::string_view end_mark(bool is_target) { return is_target ? "  to " : "from "; }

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
  virtual size_t start() const { return 0; }
  virtual Step step(size_t index) const = 0;
  // The first step from `from` on whose text contains `text`; size() if there is none.
  virtual size_t find(std::string_view text, size_t from) const;
  // The ways on from the fork that is nearest to a step, with the one that is taken marked.
  virtual std::vector<StyledLine> sides(size_t index) const = 0;
  // What turn() does there, for the footer; empty if nothing.
  virtual std::string_view turning(size_t index) const = 0;
  // Takes that fork's next or previous side, and returns its first step. Throws Error without one.
  virtual size_t turn(size_t index, bool backwards) = 0;
};

// Every branch of one thread of the session's trace, starting where it first comes to the function
// of a frame. Throws Error if the recording is no trace.
std::unique_ptr<Route> make_trace_route(Session& session, u32 frame);

}  // namespace bt::tui
