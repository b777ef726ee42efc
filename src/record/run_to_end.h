#pragma once

#include "record/session/target/target.h"

namespace bt::record {

// Calls `record`, and returns the command's status. The command's work may be worth more than its
// profile, so after an Error that leaves it running, this says so and waits for it.
template <class Record>
int run_to_end(Target& target, const Record& record) {
  constexpr int kFailure = 1;
  try {
    record();
  } catch (const Error& error) {
    if (!target.workload() || !target.workload()->started() || target.workload()->has_ended())
      throw;
    target.diagnostics().note("{}. The recording ends here and can be read; the command runs on",
                              error.what());
    target.finish();
    return kFailure;
  }
  return target.finish();
}

}  // namespace bt::record
