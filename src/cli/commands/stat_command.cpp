#include <fcntl.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include "base/file.h"
#include "cli/command.h"
#include "cli/stat_text.h"
#include "cli/target_options.h"

namespace bt::cli {
namespace {

class StatCommand final : public Command {
 public:
  void declare(OptionTable& table) override {
    table.stop_at_first_operand();
    table.value('e', "event", "EVENTS",
                "What to count. Without a PMU, instructions, branches and branch-misses are "
                "counted in software",
                [this](std::string_view text) { options_.events.emplace_back(text); });
    table.flag(0, "exact", "Count in software even where there is a PMU", options_.exact);
    table.value('r', "repeat", "N", "Run the command N times, and give means with their errors",
                [this](std::string_view text) { options_.runs = to_count(text, 1, 1'000'000); });
    declare_target(table, options_.target);
    table.text('x', "field-separator", "TEXT",
               "Print a line for each event, with this between its fields", style_.separator);
    table.flag('j', "json-output", "Print a line of JSON for each event", style_.json);
    table.flag('B', "big-num", "Group digits as the locale does (the default)",
               style_.groups_digits);
    table.text('o', "output", "FILE", "Write there, not to standard error", output_);
    table.flag(0, "append", "Add to that file", appends_);
    table.flag('v', "verbose", "Print the attributes of each event opened", options_.verbose);
    table.unsupported(
        "A:no-aggr D:delay d:detailed G:cgroup I:interval-print M:metrics n:null S:sync "
        "T:transaction affinity all-kernel "
        "all-user control cputype filter for-each-cgroup hide-zero-events hybrid-merge "
        "interval-clear interval-count iostat "
        "log-fd metric-no-group metric-no-merge metric-no-threshold metric-only no-csv-summary "
        "no-merge per-cache "
        "per-cluster per-core per-die per-node per-socket per-thread percore-show-thread "
        "pmu-filter post pre quiet "
        "record-tpebs scale smi-cost summary table td-level timeout topdown tpebs-mode");
  }

  int run(Arguments operands) override {
    if (!operands.empty() && (operands[0] == "record" || operands[0] == "report"))
      throw Unsupported(fmt::format("`stat {}` is not supported", operands[0]));
    if (style_.json && !style_.separator.empty()) fail("give -x or -j, not both");
    if (style_.separator == "\\t") style_.separator = "\t";
    settle_target(operands, options_.target);
    if (options_.runs > 1 && operands.empty()) fail("-r needs a command");
    style_.subject = subject();
    style_.shows_rates = options_.events.empty();
    const FileDescriptor file = open_output();

    const record::StatResult result = record::run_stat(options_, diagnostics);
    std::string text = stat_text(result, style_);
    if (file && !style_.json)
      text.insert(0, fmt::format("# started on {}\n", std::ctime(&started_)));
    if (!write_all(file ? file.get() : STDERR_FILENO, as_bytes(text)))
      fail_errno(file ? output_ : "standard error");
    const auto lacks_instructions = [](const record::Counted& counted) {
      return counted.role == record::Counted::Role::kInstructions &&
             counted.source == record::Counted::Source::kNotSupported;
    };
    if (style_.is_for_people() && std::ranges::any_of(result.events, lacks_instructions))
      diagnostics.note(
          "this machine has no PMU; `stat -e instructions,branches,branch-misses COMMAND` counts "
          "in software, which takes a few times as long");
    return result.status;
  }

 private:
  std::string subject() const {
    const record::TargetOptions& target = options_.target;
    if (!target.processes.empty())
      return fmt::format("process id '{}'", fmt::join(target.processes, ","));
    if (!target.threads.empty())
      return fmt::format("thread id '{}'", fmt::join(target.threads, ","));
    if (!target.cpus.empty()) return fmt::format("'CPU(s) {}'", fmt::join(target.cpus, ","));
    return target.all_cpus ? "'system wide'" : fmt::format("'{}'", fmt::join(target.command, " "));
  }

  FileDescriptor open_output() const {
    if (output_.empty()) return FileDescriptor();
    FileDescriptor file(open(
        output_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | (appends_ ? O_APPEND : O_TRUNC), 0666));
    if (!file) fail_errno(output_);
    return file;
  }

  record::StatOptions options_;
  StatStyle style_;
  std::string output_;
  bool appends_ = false;
  std::time_t started_ = std::time(nullptr);
};

}  // namespace

extern const CommandInfo kStatCommand = {
    "stat", "Count the events of a command; without a PMU, instructions and branches exactly",
    "[COMMAND...]",
    "backtrail stat ./program\n"
    "backtrail stat -e instructions,branches,branch-misses -- ./program\n"
    "backtrail stat -x, -r 5 -e task-clock -- ./program",
    make_command<StatCommand>};

}  // namespace bt::cli
