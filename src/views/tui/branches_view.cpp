#include "base/error.h"
#include "base/text.h"
#include "views/text/branches_text.h"
#include "views/text/figures.h"
#include "views/tui/place_list.h"

namespace bt::tui {
namespace {

using analysis::BranchOrder;
using analysis::SourceBranch;

constexpr size_t kMostListedBranches = 5000;

constexpr View::Help kBranchesKeys[] = {
    {"Enter, a", "Annotate the branch's function, at its line"},
    {"s", "Sort by the next of executions, mispredicts, cycles and cost"},
    {"Left Right, h l", "Scroll sideways"},
    {"!", "What the figures mean"},
};

// "Ranges: taken 41.2% to 45.0%, trips from 31.0".
std::string ranges_of(const SourceBranch& branch) {
  std::string text;
  const auto add = [&](std::string_view name, const std::optional<analysis::Estimate>& figure,
                       bool is_share) {
    if (!figure || figure->low == figure->high) return;
    const auto spell = [&](double value) {
      return is_share ? text::share_text(std::optional(value)) : fmt::format("{:.1f}", value);
    };
    append_item(text, figure->high ? fmt::format("{} {} to {}", name, spell(figure->low),
                                                 spell(*figure->high))
                                   : fmt::format("{} from {}", name, spell(figure->low)));
  };
  add("taken", branch.taken_rate(), true);
  add("mispredicted", branch.mispredicted_share(), true);
  add("cycles", branch.mean_cycles(), false);
  add("trips", branch.mean_trips(), false);
  return text.empty() ? text : "Ranges: " + text;
}

class BranchListView final : public View {
 public:
  explicit BranchListView(Session& session)
      : session_(session),
        branches_(session.source_branches()),
        view_(text::view_of_branches(session.whole())) {
    if (branches_.empty()) fail("There are no branches; record them with `backtrail record -b`");
    view_.short_names = session.appearance().short_names;
    view_.sources = &session.finder();
    if (view_.is_exact) describe_loops(branches_, session.request(), session.progress());
    lay_out(view_.cycles_note.empty() ? BranchOrder::kExecutions : BranchOrder::kCost);
  }

  std::span<const Help> help() const override { return kBranchesKeys; }

  void draw(Canvas& canvas, Area area) override {
    constexpr std::string_view kOrders[] = {"executions", "mispredicts", "cycles", "cost"};
    const StyledLine title(fmt::format(
        " Branches by {}{}{}{}", kOrders[static_cast<size_t>(order_)],
        branches_.size() > view_.branches.size()
            ? fmt::format(", the first {} of {}", view_.branches.size(), branches_.size())
            : "",
        view_.software_note.empty() ? "" : " (time-weighted)",
        view_.is_modelled ? " (* modelled)" : ""));
    canvas.put(area.take_top(1), title, true);
    canvas.put(area.take_top(1), column_names_, false, list_.skipped());
    const SourceBranch& branch = branches_[list_.selected()->subject];
    canvas.put(area.take_bottom(1), StyledLine(" " + ranges_of(branch), Tone::kDim));
    canvas.put(
        area.take_bottom(1),
        StyledLine(" " + text::line_label(branch.place, false), Tone::kTitle)
            .add(" " + session_.appearance().name(branch.place.label))
            .add("  " + text::line_text(branch.place, view_.sources).value_or(""), Tone::kDim));
    list_.draw(canvas, area);
  }

  StyledLine footer() const override {
    return key_hints("Enter annotate, s sort, ! notes, ? keys, q back");
  }

  void handle(const Key& key, Screens& screens) override {
    if (key.code == '!') {
      std::vector<StyledLine> notes;
      for (const std::string& note : branches_notes(view_)) notes.emplace_back(note);
      screens.open(make_page("Notes", std::move(notes)));
    } else if (key.code == 's') {
      lay_out(next_order());
    } else {
      list_.handle(key, session_, screens);
    }
  }

 private:
  BranchOrder next_order() const {
    for (const BranchOrder order :
         {BranchOrder::kMispredicts, BranchOrder::kCycles, BranchOrder::kCost})
      if (order > order_ && std::ranges::any_of(branches_, [order](const SourceBranch& branch) {
            return has_figure_for(order, branch);
          }))
        return order;
    return BranchOrder::kExecutions;
  }

  void lay_out(BranchOrder order) {
    order_ = order;
    sort_branches(branches_, BranchOrder::kExecutions);
    sort_branches(branches_, order);
    view_.branches = std::span(branches_).first(std::min(branches_.size(), kMostListedBranches));
    const text::AlignedTable table = branches_table(view_, true);
    column_names_ = StyledLine(table.headers(), Tone::kTitle);
    std::vector<PlaceList::Row> rows;
    for (size_t i = 0; i < view_.branches.size(); ++i) {
      const analysis::CodePlace* place = &branches_[i].place;
      rows.push_back({StyledLine(table.row(i)), place, i});
      // At their columns they would be out of sight on a narrow screen.
      for (const auto& [column, note] : table.notes(i))
        rows.push_back({StyledLine().add_blanks(12).add(note, Tone::kArrow), place, i});
    }
    list_.assign(std::move(rows));
  }

  Session& session_;
  std::vector<SourceBranch> branches_;
  text::BranchesView view_;
  BranchOrder order_ = BranchOrder::kExecutions;
  StyledLine column_names_;
  PlaceList list_;
};

}  // namespace

std::unique_ptr<View> make_branches_view(Session& session) {
  return std::make_unique<BranchListView>(session);
}

}  // namespace bt::tui
