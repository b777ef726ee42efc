#pragma once

#include "tui/session.h"
#include "tui/view.h"

namespace bt::tui {

// The function of a frame of the session's profile, at that frame's line. Throws Error if the
// frame has no name.
std::unique_ptr<View> make_annotation_view(Session& session, u32 frame);

}  // namespace bt::tui
