#pragma once

#include "views/tui/route.h"
#include "views/tui/session.h"
#include "views/tui/view.h"

namespace bt::tui {

// The first screen: entries and their chains.
std::unique_ptr<View> make_report_view(Session& session);

// The function of a frame, at `line` or else the frame's. Throws Error if the frame has no name, or
// the session's own profile does not know it.
std::unique_ptr<View> make_annotation_view(Session& session, const profile::Profile& profile,
                                           u32 frame, u32 line = 0);

// The table of `branches`. Throws Error if there are none.
std::unique_ptr<View> make_branches_view(Session& session);
// What to look at first, each row with its place.
std::unique_ptr<View> make_summary_view(Session& session);

// A route in one pane, and in the other the code that its selected step passes through.
std::unique_ptr<View> make_walk_view(Session& session, std::unique_ptr<Route> route);

// What the keys of the report's screen mean for its settings.
struct Toggled {
  Settings settings;
  std::string message;
};

// No keys mean the default ones. Throws Error.
void sort_by(std::string_view keys, text::ReportChoices& choices);

// Nothing for a key that switches no setting. Throws Error if the recording does not allow it.
std::optional<Toggled> toggle_setting(u32 key, const Session& session);

// The thread, or threads of one name, that an entry is of. Throws Error if it is of none.
Settings::Thread thread_of(const analysis::Report& report, const analysis::Entry& entry);

}  // namespace bt::tui
