#pragma once

#include "tui/route.h"
#include "tui/session.h"

namespace bt::tui {

// Every branch of one thread of the session's trace, starting where it first comes to the function
// of a frame. Throws Error if the recording is no trace.
std::unique_ptr<Route> make_trace_route(Session& session, u32 frame);

}  // namespace bt::tui
