#include "base/error.h"
#include "base/parallel.h"
#include "cli/command.h"
#include "cli/pager.h"
#include "cli/report_options.h"
#include "cli/warnings.h"
#include "output/blocks_text.h"
#include "output/header_text.h"
#include "output/statistics_text.h"

namespace bt::cli {
namespace {

class ReportCommand final : public Command {
 public:
  void declare(OptionTable& options) override { choices_.declare(options); }

  int run(Arguments) override {
    if (choices_.wants_ui())
      choices_.run_ui();
    else
      with_threads(choices_.input.threads, [this] { read_and_print(); });
    return 0;
  }

 private:
  void read_and_print() const {
    Progress progress;
    profile::Recording recording(choices_.input.chosen_path(), choices_.input.search);
    TextBuffer header;
    if (choices_.header || choices_.header_only) output::print_header(recording.header(), header);
    if (choices_.header_only) return header.flush();
    if (choices_.statistics) {
      header.flush();
      output::print_statistics(recording, progress);
      return warn_of_losses(recording);
    }

    const ReportPlan plan = choices_.plan_for(recording);
    profile::Profile profile = profile::collect(recording, plan.collect, progress);
    if (std::ranges::none_of(profile.totals,
                             [](const profile::Weight& total) { return total.samples > 0; })) {
      progress.finish();
      warn_of_losses(recording);
      header.flush();
      return warn(
          "{} has no samples{}", recording.reader().name(),
          plan.collect.filter.covers_every_moment() ? "" : " at that time or on those CPUs");
    }
    profile::symbolize(profile, plan.symbolize, progress);
    progress.begin("Merging");
    if (choices_.total_cycles) return print_blocks(profile, recording, plan, header, progress);
    const analysis::Report report = analysis::make_report(profile, recording, plan.analysis);
    progress.finish();
    const Pager pager(choices_.display.wants_pager());
    header.flush();
    output::print_report(report, plan.style);
    warn_of_samples_not_mine(profile, plan.analysis.is_mine);
    warn_of_losses(recording);
    if (!plan.style.quiet) warn_of_unknowns(profile);
  }

  void print_blocks(const profile::Profile& profile, const profile::Recording& recording,
                    const ReportPlan& plan, TextBuffer& header, Progress& progress) const {
    const auto tables =
        analysis::find_block_costs(profile, recording.header(), plan.analysis.filter);
    progress.finish();
    if (tables.empty())
      fail("{} has no cycle counts in its branch stacks; Intel CPUs record them from Skylake on",
           recording.reader().name());
    const Pager pager(choices_.display.wants_pager());
    header.flush();
    output::print_block_costs(tables, {profile, recording}, plan.analysis, plan.style.quiet);
    warn_of_losses(recording);
  }

  ReportChoices choices_;
};

}  // namespace

extern const CommandInfo kReportCommand = {
    "report", "Show where the samples fell, and by which paths", "",
    "backtrail report --no-children -s dso,sym,srcline -g address\n"
    "backtrail report -s addr,sym -g none\n"
    "backtrail report --branch-history",
    make_command<ReportCommand>};

}  // namespace bt::cli
