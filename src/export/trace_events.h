#pragma once

#include "analysis/flow.h"
#include "base/whole_file.h"

namespace bt::exports {

// The calls of a trace in the Trace Event format, which Perfetto reads. A trace need not have
// times, so the axis counts calls: each takes a microsecond, plus those inside it.
void write_trace_events(const analysis::flow::Flow& flow, WholeFile& file,
                        Diagnostics& diagnostics);

}  // namespace bt::exports
