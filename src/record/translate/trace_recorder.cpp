#include "record/translate/trace_recorder.h"

#include <poll.h>
#include <sys/wait.h>

#include "base/error.h"
#include "record/target/signal_queue.h"
#include "record/target/workload.h"
#include "record/translate/supervisor.h"

namespace bt::record::translate {

// Many busy threads may never let the recorder go to sleep.
constexpr u64 kEventsBetweenSignalChecks = 64;

TraceResult record_trace(const TraceOptions& options) {
  Workload workload(options.command, options.output.is_standard_output());
  SignalQueue signals;
  Supervisor::seize(workload.pid());
  TraceFile file(options.output);
  Supervisor supervisor(workload.pid(), options, file);
  workload.start();

  bool ended = false;
  const auto handle_next_event = [&] {
    int status = 0;
    const pid_t tid = waitpid(-1, &status, __WALL | WNOHANG);
    if (tid < 0) fail_errno("waiting for the command");
    if (tid == 0) {
      pollfd arrivals{signals.fd(), POLLIN};
      poll(&arrivals, 1, -1);
      return signals.read();
    }
    supervisor.handle(tid, status);
    if (tid != workload.pid() || WIFSTOPPED(status)) return;
    ended = true;
    workload.note_end(status);
  };
  for (u64 events = 1; supervisor.has_threads(); ++events) {
    handle_next_event();
    if (events % kEventsBetweenSignalChecks == 0) signals.read();
    // As with perf, the recording ends with the command, whatever that leaves running.
    if (ended || signals.end_signal() || !file.failure().empty()) supervisor.release_all();
  }

  TraceResult result{.branches = supervisor.branches(), .file_size = file.finish()};
  result.failure = file.failure().empty() ? supervisor.refusal() : file.failure();
  for (int passed_on = 0; !ended; handle_next_event()) {
    if (signals.end_signal() != passed_on && !signals.came_from_terminal())
      kill(workload.pid(), passed_on = signals.end_signal());
  }
  result.exit_status = workload.exit_status();
  return result;
}

}  // namespace bt::record::translate
