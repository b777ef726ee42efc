#pragma once

#include "record/x86/exact_trace/translated_space.h"

namespace bt::record::exact_trace {

// A process that ran before the recorder came. Each of its threads goes over to translated code
// when it first stops outside a system call, and the first to do so makes the space.
struct RunningProcess {
  std::shared_ptr<SeccompFilters> filters = std::make_shared<SeccompFilters>();
  std::shared_ptr<TranslatedSpace> space;
};

// These throw Error for what it has done unseen that translated code cannot live with. The first is
// for one thread of a process, and learns its filters.
void check_running_process(const Tracee& thread, SeccompFilters& filters);
void check_running_thread(const Tracee& thread, const Registers& registers);

}  // namespace bt::record::exact_trace
