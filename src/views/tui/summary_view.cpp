#include "analysis/doctor/diagnose.h"
#include "analysis/report/summary.h"
#include "base/text.h"
#include "views/text/branches_text.h"
#include "views/text/figures.h"
#include "views/tui/place_list.h"

namespace bt::tui {
namespace {

constexpr View::Help kSummaryKeys[] = {
    {"Enter, a", "Annotate the selected place"},
    {"Left Right, h l", "Scroll sideways"},
};

class SummaryView final : public View {
 public:
  explicit SummaryView(Session& session) : session_(session) {
    const profile::Profile samples = chosen(session.event());
    add_doubts(samples);
    if (!samples.event().attr.is_off_cpu) add_lines(samples);
    add_branches();
    if (const auto waits = analysis::event_of_waits(session.whole())) add_waits(chosen(*waits));
    list_.assign(std::move(rows_));
  }

  std::span<const Help> help() const override { return kSummaryKeys; }

  void draw(Canvas& canvas, Area area) override {
    canvas.put(area.take_top(1), StyledLine(" Summary"), true);
    list_.draw(canvas, area);
  }

  StyledLine footer() const override { return key_hints("Enter annotate, ? keys, q back"); }
  void handle(const Key& key, Screens& screens) override { list_.handle(key, session_, screens); }

 private:
  profile::Profile chosen(u32 event) {
    return select(session_.whole(),
                  {event, session_.settings().covers(), session_.plan().analysis.filter});
  }

  void add_heading(std::string_view title, std::string_view note = "") {
    if (!rows_.empty()) rows_.emplace_back();
    rows_.push_back({StyledLine(" ").add(title, Tone::kTitle).add("  ").add(note, Tone::kDim)});
  }

  void add_row(std::string_view figure, const analysis::CodePlace& place, std::string_view more) {
    StyledLine text(fmt::format(" {:>10}  ", figure));
    if (place.line) text.add(text::line_label(place, false) + "  ");
    text.add(place.label.empty() ? "code without a name in " + place.object_name
                                 : session_.appearance().name(place.label));
    rows_.push_back({text.add("  ").add(more, Tone::kDim), &place});
  }

  void add_doubts(const profile::Profile& samples) {
    std::vector<std::string> doubts;
    for (const profile::Finding& finding : doctor::diagnose(samples))
      if (doctor::is_serious(finding)) doubts.push_back(printable(finding.sentence()));
    if (std::string few = text::few_samples_note(samples); !few.empty())
      doubts.push_back(std::move(few));
    if (!doubts.empty()) add_heading("Doubts", "`backtrail doctor` gives the cures.");
    for (const std::string& doubt : doubts)
      rows_.push_back({StyledLine("  " + doubt, Tone::kWarning)});
  }

  void add_lines(const profile::Profile& samples) {
    lines_ = analysis::hottest_lines(samples);
    add_heading("Hottest lines", "Their own share of " + printable(samples.event().name) + ".");
    for (const analysis::CostlyPlace& line : lines_)
      add_row(fmt::format("{:.2f}%", text::percent_of(line.weight.period, samples.total().period)),
              line.place, text::line_text(line.place, &session_.finder()).value_or(""));
  }

  void add_branches() {
    branches_ = session_.source_branches();
    const auto [basis, worst] = analysis::branches_to_fix(branches_);
    if (!worst.empty()) add_heading("Branches to fix", text::basis_note(basis));
    const double cycles = session_.whole().timed_cycles();
    for (const size_t row : worst) {
      const analysis::SourceBranch& branch = branches_[row];
      add_row(text::harm_text(branch, basis, cycles), branch.place, text::ways_text(branch));
    }
  }

  void add_waits(const profile::Profile& waits) {
    waits_ = analysis::longest_waits(waits);
    add_heading("Longest waits", "Added up over threads.");
    for (const auto& [place, weight, blocked_in] : waits_)
      add_row(fmt::format("{:.3f} s", static_cast<double>(weight.period) / 1e9), place,
              blocked_in.empty() ? "" : "in " + session_.appearance().name(blocked_in));
  }

  Session& session_;
  std::vector<analysis::CostlyPlace> lines_;
  std::vector<analysis::SourceBranch> branches_;
  std::vector<analysis::CostlyPlace> waits_;
  std::vector<PlaceList::Row> rows_;  // until the list has them
  PlaceList list_;
};

}  // namespace

std::unique_ptr<View> make_summary_view(Session& session) {
  return std::make_unique<SummaryView>(session);
}

}  // namespace bt::tui
