#include "cli/target_options.h"

#include <climits>

#include "base/error.h"
#include "base/text.h"
#include "record/session/events/pmu.h"

namespace bt::cli {

OptionTable::Apply add_tasks_to(std::vector<pid_t>& tasks) {
  return [&tasks](std::string_view text) {
    if (split(text, ",").empty()) fail("the list is empty");
    for (const std::string_view id : split(text, ",")) tasks.push_back(to_count(id, 1, INT_MAX));
  };
}

void declare_target(OptionTable& table, record::TargetOptions& target) {
  table.value('p', "pid", "PIDS", "Observe running processes", add_tasks_to(target.processes));
  table.value('t', "tid", "TIDS", "Observe running threads", add_tasks_to(target.threads));
  table.flag('a', "all-cpus", "Observe everything on all CPUs", target.all_cpus);
  table.value('C', "cpu", "CPUS", "Observe only on these CPUs, such as 0,2-3",
              [&](std::string_view text) {
                target.cpus = record::parse_cpu_list(text);
                if (target.cpus.empty()) fail("the list is empty");
              });
  table.toggle('i', "no-inherit", "Leave out new threads and children",
               [&](bool on) { target.inherit = !on; });
}

void settle_target(Arguments operands, record::TargetOptions& target) {
  target.command.assign(operands.begin(), operands.end());
  if (target.command.empty() && target.observes_command())
    fail("name a command to run, or give -p, -t, -a or -C");
  if (target.all_cpus && target.attaches()) fail("give -a, or -p and -t, not both");
}

}  // namespace bt::cli
