#include "base/error.h"
#include "record/software.h"

namespace bt::record {

void record_branch_stacks(std::span<const Event>, const RecordOptions&, Target&) {
  fail("branch stacks in software need x86-64");
}

void record_trace(const RecordOptions&, Target&) { fail("a trace in software needs x86-64"); }

}  // namespace bt::record
