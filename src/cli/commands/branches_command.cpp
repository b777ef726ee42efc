#include <algorithm>

#include "base/error.h"
#include "base/parallel.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/report_options.h"
#include "cli/source_options.h"
#include "cli/warnings.h"
#include "output/branches_text.h"
#include "output/figures.h"
#include "profile/symbolize.h"

namespace bt::cli {
namespace {

using analysis::BranchOrder;
using analysis::SourceBranch;

constexpr std::string_view kKinds = "cond, loop, jump, switch, call, indirect, return, other";

class BranchesCommand final : public Command {
 public:
  void declare(OptionTable& options) override {
    input_.declare(options);
    input_.declare_trace(options);
    filters_.declare(options, 'd');
    sources_.declare(options);
    options.value('s', "sort", "KEY", "Order by executions (the default), mispredicts or cycles",
                  [this](std::string_view key) { order_ = order_named(key); });
    options.value(0, "kind", "LIST", "Only these kinds: " + std::string(kKinds),
                  [this](std::string_view list) { add_kinds(list); });
    options.value(0, "percent-limit", "PERCENT",
                  "Leave out branches below this share of executions",
                  [this](std::string_view text) { percent_limit_ = to_percent(text); });
    options.value(0, "limit", "N", "Print only the first N branches",
                  [this](std::string_view text) { limit_ = to_count(text, 1); });
    options.flag(0, "inline", "Treat inlined functions as functions (the default)", inlines_);
    options.flag(0, "json", "Print JSON", json_);
    options.flag('q', "quiet", "Print only the rows", quiet_);
  }

  int run(Arguments) override {
    with_threads(input_.threads, [this] { read_and_print(); });
    return 0;
  }

 private:
  static BranchOrder order_named(std::string_view key) {
    for (const auto& [name, order] :
         {std::pair<std::string_view, BranchOrder>("executions", BranchOrder::kExecutions),
          {"mispredicts", BranchOrder::kMispredicts},
          {"cycles", BranchOrder::kCycles}})
      if (!key.empty() && name.starts_with(key)) return order;
    fail("'{}' is not executions, mispredicts or cycles", key);
  }

  void add_kinds(std::string_view list) {
    for (const std::string_view kind : split(list, ",")) {
      if (std::ranges::count(split(kKinds, ","), kind) == 0)
        fail("'{}' is not one of {}", kind, kKinds);
      kinds_.emplace(kind);
    }
  }

  // An order by what was not recorded would look like an answer.
  void require_figures(std::span<const analysis::BranchSite> sites, std::string_view name) const {
    const auto has_figure = [this](const analysis::BranchSite& site) {
      return order_ == BranchOrder::kCycles ? site.mean_cycles() : site.mispredicted_share();
    };
    if (order_ != BranchOrder::kExecutions && !sites.empty() &&
        std::ranges::none_of(sites, [&](const auto& site) { return has_figure(site).has_value(); }))
      fail("{} has no {} to sort by: only branch hardware records them", name,
           order_ == BranchOrder::kCycles ? "cycle counts" : "predictions");
  }

  void read_and_print() const {
    Progress progress;
    profile::Recording recording(input_.chosen_path(), input_.search,
                                 input_.trace_choice(profile::TraceChoice::View::kBranches));
    require_branch_stacks(recording);
    profile::Profile profile = profile::collect(recording,
                                                {.filter = filters_.samples(recording.header()),
                                                 .transfers = true,
                                                 .transfer_cycles = true,
                                                 .transfer_ranges = true,
                                                 .prepares_debug_info = true},
                                                progress);
    const auto sites = analysis::find_branch_sites(profile, recording.header());
    require_figures(sites, recording.reader().name());
    std::vector<SourceBranch> branches = analysis::merge_by_source(
        sites, {.inlines = inlines_, .demangle = input_.demangle}, filters_.code, progress);
    profile::symbolize(profile, {.inlines = false, .demangle = false}, progress);
    progress.finish();

    source::Finder finder(sources_.search(input_.search.symfs));
    output::BranchesView view{.full_paths = input_.full_paths, .sources = &finder};
    for (const analysis::BranchSite& site : sites) view.executions += site.seen();
    for (const perfdata::Event& event : recording.header().events)
      if (event.attr.has_software_branches())
        view.software_note = output::software_branches_note(event.attr);
    view.is_exact = !profile.runs.empty();
    std::erase_if(branches, [&](const SourceBranch& branch) {
      return output::percent_of(branch.seen(), view.executions) < percent_limit_ ||
             (!kinds_.empty() && !kinds_.contains(branch.kind_name()));
    });
    analysis::sort_branches(branches, order_);
    view.branches = std::span(branches).first(std::min(branches.size(), limit_));

    TextBuffer out;
    JsonWriter json(out);
    json_ ? output::write_branches(view, json) : output::print_branches(view, quiet_, out);
    out.flush();
    warn_of_losses(recording);
    if (!quiet_) warn_of_unknowns(profile);
  }

  InputOptions input_;
  FilterOptions filters_;
  SourceOptions sources_;
  BranchOrder order_ = BranchOrder::kExecutions;
  std::set<std::string, std::less<>> kinds_;
  double percent_limit_ = 0;
  size_t limit_ = SIZE_MAX;
  bool inlines_ = true;
  bool json_ = false;
  bool quiet_ = false;
};

}  // namespace

extern const CommandInfo kBranchesCommand = {
    "branches", "List the source's branches, with taken rates, mispredicts and trip counts", "",
    "backtrail branches --limit 20\n"
    "backtrail branches --sort mispredicts --kind cond\n"
    "backtrail branches -S parse --json",
    make_command<BranchesCommand>};

}  // namespace bt::cli
