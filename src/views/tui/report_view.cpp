#include "analysis/report/witness.h"
#include "base/error.h"
#include "base/text.h"
#include "views/text/figures.h"
#include "views/text/header_text.h"
#include "views/tui/chain_route.h"
#include "views/tui/cursor.h"
#include "views/tui/entry_tree.h"
#include "views/tui/route.h"
#include "views/tui/screens.h"
#include "views/tui/view.h"

namespace bt::tui {
namespace {

using analysis::Entry;
using Row = EntryTree::Row;

constexpr View::Help kReportKeys[] = {
    {"Enter, +", "Open or close the entry or chain"},
    {"E C, e c", "Open or close everything; all of this entry"},
    {"w", "Walk the selected chain through the source"},
    {"T", "Walk a full trace, from where it first comes to this function"},
    {"a", "Annotate the selected function"},
    {"O", "A summary: the hottest lines, the branches to fix, the longest waits, and doubts"},
    {"B", "The branches of the source, with their rates, cost and trips"},
    {"/", "Show only entries that contain a text"},
    {"d t, Esc", "Zoom into this binary, or this thread; zoom out"},
    {"s", "Sort by other keys"},
    {"Tab", "Next event"},
    {"o", "Chains from the caller, or from the callee"},
    {"u", "With or without the cost of children"},
    {"b", "Samples, branches or branch history"},
    {"I S R", "Inlined functions; source lines in chains; folded recursion"},
    {"#", "Absolute line numbers, relative ones, or both"},
    {"N", "Whole names, or short ones"},
    {"L", "Hide what is below a percentage"},
    {"Left Right, h l", "Scroll sideways"},
    {"i !", "The recording's header; warnings"},
};

class ReportView final : public View {
 public:
  explicit ReportView(Session& session) : session_(session) { lay_out(); }

  std::span<const Help> help() const override { return kReportKeys; }

  void draw(Canvas& canvas, Area area) override {
    if (area.width != fitted_width_) fit_columns(area.width);
    canvas.put(area.take_top(1), StyledLine(title()), true);
    canvas.put(area.take_top(1), column_names_, false, cursor_.skipped());
    const Area detail = area.take_bottom(1);
    cursor_.draw(canvas, area, rows().size(), [this](size_t row) { return line_of(row); });
    if (rows().empty()) canvas.put(area, StyledLine("  No entry passes the filters."));
    if (!rows().empty())
      canvas.put(detail, detail_of(cursor_.selected()), false, cursor_.skipped());
  }

  StyledLine footer() const override {
    StyledLine line = key_hints("Enter open, w walk, a annotate, O summary, ? keys, q quit");
    const size_t warnings = std::ranges::count(session_.warnings(), '\n');
    if (warnings) line.add(" ! " + counted(warnings, "warning"), Tone::kWarning);
    return line;
  }

  void handle(const Key& key, Screens& screens) override {
    if (cursor_.move(key, rows().size()) || cursor_.scroll_sideways(key)) return;
    if (const std::optional<size_t> row = cursor_.clicked(key, rows().size())) {
      const bool is_on_sign = key.x + cursor_.skipped() <= indent_of(rows()[*row]) + 1;
      cursor_.select(*row == cursor_.selected() || is_on_sign ? tree_->toggle(*row) : *row);
    } else if (std::optional<Toggled> toggled = toggle_setting(key.code, session_)) {
      apply(std::move(toggled->settings));
      screens.say(toggled->message);
    } else if (!handle_dialog(key, screens) && !rows().empty()) {
      handle_row(key, screens);
    }
  }

 private:
  const std::vector<Row>& rows() const { return tree_->rows(); }
  const Entry& selected_entry() const { return *rows()[cursor_.selected()].entry; }

  bool handle_dialog(const Key& key, Screens& screens) {
    const auto ask = [&](std::string question, void (ReportView::*take)(const std::string&)) {
      screens.open(
          make_prompt(std::move(question),
                      [this, take](const std::string& text, Screens&) { (this->*take)(text); }));
    };
    if (key.code == '/') {
      ask("Show entries with", &ReportView::search);
    } else if (key.code == 's') {
      ask("Sort by (such as dso,sym,srcline)", &ReportView::sort);
    } else if (key.code == 'L') {
      ask("Hide what is below (%)", &ReportView::limit);
    } else if (key.code == 'O') {
      screens.open(make_summary_view(session_));
    } else if (key.code == 'B') {
      screens.open(make_branches_view(session_));
    } else if (key.code == 'i') {
      TextBuffer header;
      text::print_header(session_.recording().reader().header(), header);
      screens.open(make_page("Header", header.view()));
    } else if (key.code == '!') {
      screens.open(make_page("Warnings", session_.warnings()));
    } else if (key.code == Key::kTab || key.code == Key::kBackTab) {
      if (!session_.turn_table(key.code == Key::kBackTab)) fail("No other event has samples");
      lay_out();
    } else if (key.code == Key::kEscape) {
      zoom_out();
    } else {
      return false;
    }
    return true;
  }

  void handle_row(const Key& key, Screens& screens) {
    const size_t row = cursor_.selected();
    const Entry& entry = selected_entry();
    if (key.code == Key::kEnter || key.code == '+') {
      cursor_.select(tree_->toggle(row));
    } else if (key.code == 'E' || key.code == 'C' || key.code == 'e' || key.code == 'c') {
      const Entry* kept = key.code == 'C' ? &outermost_entry(row) : &entry;
      tree_->set_open(key.code < 'a' ? session_.table().entries : std::span(&entry, 1),
                      key.code == 'E' || key.code == 'e');
      cursor_.select(std::ranges::find(rows(), kept, &Row::entry) - rows().begin());
    } else if (key.code == 'T' ||
               (key.code == 'w' && entry.paths.empty() && session_.recording().trace_samples())) {
      screens.open(make_walk_view(session_, make_trace_route(session_, frame_at(row))));
    } else if (key.code == 'w') {
      screens.open(make_walk_view(session_, route_at(row)));
    } else if (key.code == 'a') {
      screens.open(make_annotation_view(session_, session_.profile(), frame_at(row)));
    } else if (key.code == 'd') {
      zoom_to_object(row);
    } else if (key.code == 't') {
      Settings settings = session_.settings();
      settings.thread =
          settings.thread ? std::nullopt : std::optional(thread_of(session_.report(), entry));
      apply(std::move(settings));
    }
  }

  const Entry& outermost_entry(size_t row) const {
    while (rows()[row].head != row) row = rows()[row].head;
    return *rows()[row].entry;
  }

  std::unique_ptr<ChainRoute> route_at(size_t row) {
    const Entry& entry = *rows()[row].entry;
    const text::ChainBranch& trunk = tree_->trunk_of(entry);
    if (trunk.nodes.empty() && trunk.branches.empty())
      fail("{}", session_.plan().analysis.chains.style == analysis::ChainOptions::Style::kNone
                     ? "There are no chains to walk: record with -g or -b; b switches to histories"
                     : "This entry has no chain above the threshold; L lowers it");
    return std::make_unique<ChainRoute>(session_, entry, tree_->branches_to(row));
  }

  u32 frame_at(size_t index) {
    const Row& row = rows()[index];
    const std::optional<u32> frame =
        row.branch ? route_at(index)->frame_of(*row.branch, row.node)
                   : analysis::witness_of(session_.report(), session_.table(), *row.entry);
    if (!frame) fail("This row is no function; sort by sym or srcline, or open its chain");
    return *frame;
  }

  void zoom_to_object(size_t row) {
    Settings settings = session_.settings();
    const profile::Profile& profile = session_.profile();
    if (settings.object) {
      settings.object.reset();
    } else {
      const auto* object = profile.locations[profile.frames[frame_at(row)].location].object;
      settings.object = object ? object->short_name() : "[unknown]";
    }
    apply(std::move(settings));
  }

  void zoom_out() {
    Settings settings = session_.settings();
    if (!sought_.empty()) return search("");
    if (!settings.object && !settings.thread) return;
    settings.object ? settings.object.reset() : settings.thread.reset();
    apply(std::move(settings));
  }

  void search(const std::string& text) {
    sought_ = text;
    lay_out();
  }

  void sort(const std::string& keys) {
    Settings settings = session_.settings();
    sort_by(keys, settings.report);
    apply(std::move(settings));
  }

  void limit(const std::string& text) {
    Settings settings = session_.settings();
    const std::optional<double> limit = parse_double(trim(text));
    if (!limit || *limit < 0 || *limit > 100) fail("'{}' is not a percentage", text);
    settings.report.chain_threshold = settings.report.given.analysis.percent_limit = *limit;
    apply(std::move(settings));
  }

  // The selection stays on its entry, if the new report has that too.
  void apply(Settings settings) {
    const std::string selected = rows().empty() ? "" : whole_text(selected_entry());
    const bool was_open = !rows().empty() && (rows()[cursor_.selected()].branch ||
                                              tree_->sign_of(cursor_.selected()) == '-');
    session_.apply(std::move(settings));
    lay_out();
    for (size_t row = 0; row < rows().size(); ++row) {
      if (whole_text(*rows()[row].entry) != selected) continue;
      cursor_.select(row);
      if (was_open) tree_->toggle(row);
      break;
    }
  }

  void lay_out() {
    EntryTree::Filter filter;
    if (!sought_.empty())
      filter = [this](const Entry& entry) {
        return whole_text(entry).find(sought_) != std::string::npos;
      };
    tree_.emplace(session_.report(), session_.table(), session_.plan().style.chains, filter);
    cursor_ = {};
    fitted_width_ = 0;
  }

  void fit_columns(int width) {
    fitted_width_ = width;
    columns_.emplace(session_.report(), session_.table(), session_.plan().style.columns);
    columns_->fit(width);
    TextBuffer headers;
    columns_->print_headers(headers);
    std::string_view text = headers.view();
    column_names_ = StyledLine(" ").add(take_line(text).substr(1), Tone::kTitle);
  }

  std::string whole_text(const analysis::Label& label) const {
    return analysis::Vocabulary{session_.profile()}.text(label);
  }

  std::string whole_text(const Entry& entry) const {
    std::string text;
    for (const analysis::Label& cell : entry.cells) text.append("  ") += whole_text(cell);
    return text;
  }

  std::string title() const {
    const Settings& settings = session_.settings();
    const profile::Profile& profile = session_.profile();
    const analysis::Table& table = session_.table();
    const bool of_branches = session_.plan().analysis.kind == analysis::ReportKind::kBranches;
    std::string text =
        fmt::format(" {}: {} {} of ",
                    profile.inputs.size() == 1 ? std::string(base_name(profile.inputs[0].name))
                                               : counted(profile.inputs.size(), "recording"),
                    table.totals[0].samples, of_branches ? "branches" : "samples");
    for (const u32 event : table.events)
      text.append(event == table.events[0] ? "" : ", ") += printable(profile.events[event].name);
    if (profile.events[session_.event()].attr.has_software_branches()) text += " (time-weighted)";
    if (profile.events[session_.event()].attr.is_from_trace &&
        (session_.plan().analysis.kind == analysis::ReportKind::kBranchHistory ||
         session_.plan().analysis.shows_verdicts()))
      text += " (* modelled)";
    if (settings.object) text += ", binary: " + printable(*settings.object);
    if (settings.thread) text += ", thread: " + settings.thread->name;
    if (!sought_.empty()) text += ", with: " + printable(sought_);
    return text;
  }

  static int indent_of(const Row& row) {
    return static_cast<int>(row.branch ? 2 + 2 * row.depth : 3 * row.depth);
  }

  StyledLine line_of(size_t index) {
    const Row& row = rows()[index];
    StyledLine line;
    line.add_blanks(indent_of(row)).add(std::string(1, tree_->sign_of(index)), Tone::kArrow);
    if (!row.branch) {
      // The sign takes the place of one of the blanks that the row begins with.
      size_t skipped = line.text().size();
      columns_->row(*row.entry).for_each([&](std::string_view text, Tone tone) {
        const size_t count = std::min(skipped, text.size());
        skipped -= count;
        line.add(text.substr(count), tone);
      });
      return line;
    }
    line.add(" ");
    if (row.starts_branch()) line.add(row.branch->value + " ", row.branch->tone);
    if (row.branch->nodes.empty()) return line.add(text::kRestOfChains);
    const text::ChainNode& node = row.branch->nodes[row.node];
    const analysis::Report& report = session_.report();
    return line.add(report.vocabulary.text(report.labels[node.label]))
        .add(node.notes, Tone::kArrow);
  }

  // The selected row's names, where the row itself shortens them.
  StyledLine detail_of(size_t index) {
    const Row& row = rows()[index];
    const std::string shown = line_of(index).text();
    std::span<const analysis::Label> labels = row.entry->cells;
    if (row.branch && row.branch->nodes.empty()) return {};
    if (row.branch) labels = {&session_.report().labels[row.branch->nodes[row.node].label], 1};
    StyledLine line;
    for (const analysis::Label& label : labels)
      if (const std::string whole = whole_text(label); shown.find(whole) == std::string::npos)
        line.add(" " + whole + " ", Tone::kDim);
    return line;
  }

  Session& session_;
  std::optional<EntryTree> tree_;
  std::optional<text::ReportColumns> columns_;
  StyledLine column_names_;
  int fitted_width_ = 0;
  Cursor cursor_;
  std::string sought_;
};

}  // namespace

std::unique_ptr<View> make_report_view(Session& session) {
  return std::make_unique<ReportView>(session);
}

}  // namespace bt::tui
