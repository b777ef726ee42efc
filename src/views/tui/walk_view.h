#pragma once

#include "views/tui/route.h"
#include "views/tui/session.h"
#include "views/tui/view.h"

namespace bt::tui {

// A route in one pane, and in the other the code that its selected step passes through.
std::unique_ptr<View> make_walk_view(Session& session, std::unique_ptr<Route> route);

}  // namespace bt::tui
