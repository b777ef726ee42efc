#pragma once

namespace bt::cli {

// Replaces this process by the next perf on PATH that is not Backtrail, with the same arguments.
// Returns if there is none.
void hand_over_to_real_perf(char** argv);

}  // namespace bt::cli
