#pragma once

#include "record/session/target/target.h"

namespace bt::record::translate {

// Runs the target's command under the translator, and records every branch that it takes in user
// mode. Throws if the trace has to end early; the command then runs on, untraced.
void record_trace(const RecordOptions& options, Target& target);

}  // namespace bt::record::translate
