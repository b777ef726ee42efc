#pragma once

#include "views/tui/session.h"
#include "views/tui/view.h"

namespace bt::tui {

// The first screen: entries and their chains.
std::unique_ptr<View> make_report_view(Session& session);

}  // namespace bt::tui
