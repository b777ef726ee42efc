#pragma once

#include "views/tui/session.h"
#include "views/tui/view.h"

namespace bt::tui {

// The function of a frame, at that frame's line. Throws Error if the frame has no name, or the
// session's own profile does not know it.
std::unique_ptr<View> make_annotation_view(Session& session, const profile::Profile& profile,
                                           u32 frame);

}  // namespace bt::tui
