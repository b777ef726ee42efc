#include "base/error.h"
#include "record/software.h"

namespace bt::record {

void record_branch_stacks(std::span<const Event>, const RecordOptions&, Target&) {
  fail("branch stacks in software need x86-64");
}

void record_trace(const RecordOptions&, Target&) { fail("a trace in software needs x86-64"); }

bool record_second_run(const RecordOptions&, Target&, perfdata::TwoRuns) {
  fail("--twice needs x86-64");
}
double measure_hertz() { fail("--twice needs x86-64"); }
u64 measure_misprediction_cycles() { fail("--twice needs x86-64"); }

void record_instruction_counts(const RecordOptions&, Target&) {
  fail("counting in software needs x86-64");
}
Counts count_in_software(Target&, bool) { fail("counting in software needs x86-64"); }

}  // namespace bt::record
