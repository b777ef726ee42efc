#pragma once

#include "views/tui/session.h"

// What the keys of the report's screen mean for its settings.
namespace bt::tui {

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
