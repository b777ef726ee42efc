#include <algorithm>

#include "analysis/doctor/diagnose.h"
#include "base/error.h"
#include "base/parallel.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/display_options.h"
#include "cli/input_options.h"
#include "views/text/branches_text.h"
#include "views/text/figures.h"

namespace bt::cli {
namespace {

using analysis::BranchOrder;
using analysis::SourceBranch;

constexpr std::string_view kKinds = "cond, loop, jump, switch, call, indirect, return, other";

class BranchesCommand final : public Command {
 public:
  void declare(OptionTable& options) override {
    input_.declare_files(options);
    input_.declare_samples(options);
    options.value('s', "sort", "KEY",
                  "Order by executions, mispredicts, cycles or cost (default: cost if known, else "
                  "executions)",
                  [this](std::string_view key) { order_ = order_named(key); });
    options.value(0, "kind", "LIST", "Only these kinds: " + std::string(kKinds),
                  [this](std::string_view list) { add_kinds(list); });
    options.value(0, "percent-limit", "PERCENT",
                  "Leave out branches below this share of executions",
                  [this](std::string_view text) { percent_limit_ = to_percent(text); });
    options.value(0, "limit", "N", "Print only the first N branches",
                  [this](std::string_view text) { limit_ = to_count(text, 1); });
    input_.declare_inline(options);
    display_.declare_names(options);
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
          {"cycles", BranchOrder::kCycles},
          {"cost", BranchOrder::kCost}})
      if (!key.empty() && name.starts_with(key)) return order;
    fail("'{}' is not executions, mispredicts, cycles or cost", key);
  }

  void add_kinds(std::string_view list) {
    for (const std::string_view kind : split(list, ",")) {
      if (std::ranges::count(split(kKinds, ","), kind) == 0)
        fail("'{}' is not one of {}", kind, kKinds);
      kinds_.emplace(kind);
    }
  }

  void require_figures(std::span<const analysis::BranchSite> sites, std::string_view name) const {
    const auto has_figure = [this](const analysis::BranchSite& site) {
      return has_figure_for(*order_, site);
    };
    if (order_ && !sites.empty() && std::ranges::none_of(sites, has_figure))
      fail("{} has no {} to sort by; `backtrail record --twice` gives them on any machine", name,
           order_ == BranchOrder::kCycles ? "cycle counts"
           : order_ == BranchOrder::kCost ? "costs"
                                          : "predictions");
  }

  void read_and_print() {
    Progress progress;
    // The filter also applies to branches that were never taken, which only their sites have.
    profile::Request request = input_.chosen();
    const names::CodeFilter filter = std::exchange(request.code, {});
    const auto needs_of = [](const stream::Recording& recording) {
      profile::require_branch_stacks(recording);
      return profile::need::kBranchSites | profile::need::kMisses | profile::need::kSource;
    };
    const profile::Profile profile =
        load(request, profile::TraceView::kBranches, needs_of, diagnostics, progress);
    const auto sites = analysis::find_branch_sites(profile);
    require_figures(sites, profile.inputs[0].name);
    std::vector<SourceBranch> branches =
        analysis::merge_by_source(sites, profile.naming, filter, progress, &diagnostics);
    progress.finish();

    source::Finder finder(input_.sources());
    text::BranchesView view = text::view_of_branches(profile);
    view.full_paths = input_.full_paths;
    view.short_names = display_.appearance().short_names;
    view.sources = &finder;
    for (const analysis::BranchSite& site : sites) view.executions += site.seen();
    std::erase_if(branches, [&](const SourceBranch& branch) {
      return text::percent_of(branch.seen(), view.executions) < percent_limit_ ||
             (!kinds_.empty() && !kinds_.contains(branch.kind_name()));
    });
    analysis::sort_branches(
        branches,
        order_.value_or(profile.efforts.empty() ? BranchOrder::kExecutions : BranchOrder::kCost));
    const auto shown = std::span(branches).first(std::min(branches.size(), limit_));
    if (view.is_exact && (json_ || !quiet_)) analysis::describe_loops(shown, request, progress);
    progress.finish();
    view.branches = shown;

    TextBuffer out;
    JsonWriter json(out);
    json_ ? text::write_branches(view, json) : text::print_branches(view, quiet_, out);
    out.flush();

    if (!quiet_) doctor::warn_of_unknowns(profile, diagnostics);
  }

  InputOptions input_;
  DisplayOptions display_;
  std::optional<BranchOrder> order_;
  std::set<std::string, std::less<>> kinds_;
  double percent_limit_ = 0;
  size_t limit_ = SIZE_MAX;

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
