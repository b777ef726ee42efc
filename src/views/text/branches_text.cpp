#include "views/text/branches_text.h"

#include "base/text.h"
#include "binary/names/spelling.h"
#include "views/text/aligned_table.h"
#include "views/text/figures.h"
#include "views/text/report_text.h"

namespace bt::text {
namespace {

using analysis::BranchKind;
using analysis::CodePlace;
using analysis::Estimate;
using analysis::SourceBranch;

constexpr size_t kMostTargets = 8;
constexpr std::string_view kWeakCyclesNote =
    "~ marks a figure from few samples; with fewer still there is none.";

std::string function_label(const CodePlace& place, const BranchesView& view) {
  if (place.label.empty()) return "[unknown]";
  return (view.short_names ? names::shortened_name(place.label) : place.label) +
         (place.inlined ? " (inlined)" : "");
}

std::optional<u64> mispredicts(const SourceBranch& branch) {
  return branch.mispredicted_share() ? std::optional(branch.mispredicted.total()) : std::nullopt;
}

void add_targets(const SourceBranch& branch, const BranchesView& view, size_t column,
                 AlignedTable& table) {
  for (const auto& [name, share] : target_rows(branch, kMostTargets, view))
    table.add_note(column, fmt::format("{:>6} -> {}", share, name));
}

std::string form_text(const analysis::LoopForm& form, bool full_paths) {
  std::string text;
  if (form.vector_bytes)
    append_item(text, fmt::format("vectorized by {} bytes", form.vector_bytes));
  if (form.copies > 1) append_item(text, fmt::format("unrolled {} times", form.copies));
  if (form.is_rotated) append_item(text, "rotated");
  if (!form.line) return text.empty() ? "loop" : "loop, " + text;
  return fmt::format("loop of {}:{}{}{}", printable(full_paths ? form.path : base_name(form.path)),
                     form.line, text.empty() ? "" : ", ", text);
}

std::string distribution_text(const analysis::TripDistribution& trips) {
  constexpr size_t kMostListed = 4;
  std::string list;
  if (trips.times.size() <= kMostListed) {
    for (const auto& [count, times] : trips.times)
      append_item(list, fmt::format("{} {}", counted(count, "trip"),
                                    times == 1 ? "once" : counted(times, "time")));
    return list;
  }
  return fmt::format("entered {} times; trips: least {}, median {}, 90% {}, 99% {}, most {}",
                     trips.entries(), trips.percentile(0), trips.percentile(50),
                     trips.percentile(90), trips.percentile(99), trips.percentile(100));
}

void write_loops(const SourceBranch& branch, JsonWriter& json) {
  json.key("loops").begin_array();
  for (const auto& [form, trips] : branch.forms) {
    json.begin_object().member(
        "file", form.line ? std::optional<std::string_view>(form.path) : std::nullopt);
    json.member("line", form.line ? std::optional(form.line) : std::nullopt);
    json.member("unrolled", form.copies).member("vector_bytes", form.vector_bytes);
    json.member("rotated", form.is_rotated).key("trips").begin_array();
    for (const auto& [count, times] : trips.times)
      json.begin_object().member("trips", count).member("times", times).end_object();
    json.end_array().end_object();
  }
  json.end_array();
}

using NamedEstimate = std::pair<std::string_view, std::optional<Estimate>>;

void write_estimates(std::initializer_list<NamedEstimate> estimates, JsonWriter& json) {
  for (const auto& [name, estimate] : estimates)
    json.member(name,
                estimate && !estimate->is_bound ? std::optional(estimate->value) : std::nullopt);
  json.key("uncertainty").begin_object();
  for (const auto& [name, estimate] : estimates) {
    if (!estimate) continue;
    json.key(name).begin_object().member("low", estimate->low).member("high", estimate->high);
    json.member("weak", estimate->is_weak).end_object();
  }
  json.end_object();
}

void write_place(const CodePlace& place, JsonWriter& json) {
  const auto known = [](const std::string& text) {
    return text.empty() ? std::nullopt : std::optional<std::string_view>(text);
  };
  json.member("function", known(place.function)).member("inlined", place.inlined);
  json.member("file", known(place.path));
  json.member("line", place.line ? std::optional(place.line) : std::nullopt);
  json.member("dso", place.object_name).member("address", fmt::format("{:#x}", place.address));
}

using analysis::BlockCost;
using analysis::Field;

std::optional<double> mean_cycles(const BlockCost& block) {
  return block.effort.executions ? block.effort.cycles_each()
                                 : profile::ratio(block.cycles, block.executions);
}

AlignedTable lay_out(const analysis::BlockTable& table, const analysis::Vocabulary& vocabulary,
                     const analysis::ReportOptions& options) {
  const profile::Profile& profile = vocabulary.profile;
  const analysis::Labeller labeller(profile, options.labels);
  const auto text = [&](Field field, u32 location) {
    const profile::Frame& frame = profile.frames[profile.frame_at(location)];
    const bool has_nothing = !frame.line && !profile.places[location].symbol;
    const Field shown = field == Field::kSourceLine && has_nothing ? Field::kAddress : field;
    return vocabulary.text(labeller.cell(shown, frame));
  };
  const bool is_of_two_runs = !profile.efforts.empty();
  double sum_of_means = 0;
  for (const BlockCost& block : table.blocks) sum_of_means += mean_cycles(block).value_or(0);

  std::vector<AlignedTable::Column> columns{
      {"Sampled Cycles%"}, {"Sampled Cycles"}, {"Avg Cycles%"}, {"Avg Cycles"}};
  if (is_of_two_runs)
    columns.insert(columns.end(), {{"IPC"}, {"Executions"}});
  else
    columns.insert(columns.end(), {{"Median"}, {"P90"}, {"Seen"}});
  columns.insert(columns.end(), {{"[Program Block Range]", false},
                                 {"Address", false},
                                 {"Shared Object", false},
                                 {"Symbol", false}});
  AlignedTable rows(columns);
  for (const BlockCost& block : table.blocks) {
    const double percent = percent_of(block.cycles, table.cycles);
    if (percent < options.percent_limit) break;
    const std::optional<double> mean = mean_cycles(block);
    std::vector<std::string> cells{fmt::format("{:.2f}%", percent), std::to_string(block.cycles),
                                   mean ? fmt::format("{:.2f}%", 100 * *mean / sum_of_means) : "-"};
    if (is_of_two_runs)
      cells.insert(cells.end(), {cycles_text(block.effort), ipc_text(block.effort)});
    else
      cells.insert(cells.end(), {rounded_text(mean), std::to_string(block.median),
                                 std::to_string(block.ninetieth_percentile)});
    cells.insert(cells.end(), {std::to_string(block.executions),
                               fmt::format("[{} -> {}]", text(Field::kSourceLine, block.start),
                                           text(Field::kSourceLine, block.end)),
                               text(Field::kAddress, block.start), text(Field::kDso, block.start),
                               text(Field::kSymbol, block.end)});
    rows.add_row(std::move(cells));
  }
  return rows;
}

}  // namespace

std::string line_label(const CodePlace& place, bool full_path) {
  if (place.line == 0) return fmt::format("{}+{:#x}", place.object_name, place.address);
  return fmt::format("{}:{}", full_path ? place.path : place.file, place.line);
}

std::vector<std::pair<std::string, std::string>> target_rows(const SourceBranch& branch,
                                                             size_t most,
                                                             const BranchesView& view) {
  std::vector<std::pair<std::string, std::string>> rows;
  if (!branch.is_indirect()) return rows;
  analysis::Seen rest = branch.taken;
  for (size_t i = 0; i < std::min(branch.targets.size(), most); ++i) {
    const auto& [target, count] = branch.targets[i];
    rows.emplace_back(function_label(target, view) + " " + line_label(target, view.full_paths),
                      share_text(std::optional(branch.share_of(count))));
    rest -= count;
  }
  if (rest.total())
    rows.emplace_back(counted(branch.targets.size() - most, "other target"),
                      share_text(std::optional(branch.share_of(rest))));
  return rows;
}

std::string target_label(const SourceBranch& branch) {
  if (branch.is_indirect() || branch.kind == BranchKind::kReturn || branch.targets.size() != 1)
    return "";
  const CodePlace& target = branch.targets[0].first;
  if (branch.kind == BranchKind::kCall) return "";
  if (target.line == 0) return fmt::format(" -> {:#x}", target.address);
  if (target.path == branch.place.path) return fmt::format(" -> {}", target.line);
  return " -> " + line_label(target, false);
}

std::optional<std::string> line_text(const CodePlace& place, source::Finder* sources) {
  if (!sources || place.line == 0) return std::nullopt;
  const source::File& file = sources->find(place.object, place.address, place.path);
  // Another version's line would be a plausible lie.
  if (!file.found() || file.state == source::File::State::kDifferent) return std::nullopt;
  return std::string(trim(file.text.line(place.line)));
}

std::string_view basis_note(analysis::BranchesToFix::Basis basis) {
  using enum analysis::BranchesToFix::Basis;
  return basis == kCost          ? "The share of the time that their misses take (* modelled)."
         : basis == kMispredicts ? "How often they were mispredicted (* if modelled)."
                                 : "How often they go the rarer way; --twice gives the cost.";
}

std::string harm_text(const SourceBranch& branch, analysis::BranchesToFix::Basis basis,
                      double all_cycles) {
  using enum analysis::BranchesToFix::Basis;
  if (basis == kCost) return cost_text(branch.cost_share(all_cycles));
  if (basis == kMispredicts)
    return marked(std::to_string(branch.mispredicted.total()), branch.is_modelled);
  return share_text(branch.way_share(branch.taken_share().value_or(Estimate()).value < 0.5));
}

std::string ways_text(const SourceBranch& branch) {
  std::string text;
  if (!branch.taken_rate()) return text;
  for (const auto& [end, is_taken] : branch.ways)
    append_item(text, way_text(branch.way_share(is_taken),
                               end.path == branch.place.path ? "" : end.file, end.line));
  return text;
}

std::string loop_text(const analysis::LoopForm& form, const analysis::TripDistribution& trips,
                      bool full_paths) {
  return form_text(form, full_paths) + (trips.times.empty() ? "" : ": " + distribution_text(trips));
}

BranchesView view_of_branches(const profile::Profile& profile) {
  BranchesView view{.is_exact = !profile.runs.empty(),
                    .is_modelled = profile.is_modelled(),
                    .cycles_note = cycles_note(profile),
                    .cycles = profile.timed_cycles(),
                    .gigahertz = profile.inputs[0].clock.value_or(profile::Clock()).gigahertz};
  for (const perfdata::Event& event : profile.events)
    if (event.attr.has_software_branches()) view.software_note = software_branches_note(event.attr);
  return view;
}

std::vector<std::string> branches_notes(const BranchesView& view) {
  std::vector<std::string> notes;
  if (!view.software_note.empty()) {
    notes.emplace_back(view.software_note);
    notes.emplace_back(kTwiceNote);
  }
  notes.emplace_back(view.is_exact
                         ? "Every branch that was decoded of the trace is counted."
                         : "Figures are estimates: ~ marks a weak one, and > a lower bound.");
  if (std::ranges::any_of(view.branches, [](const SourceBranch& it) { return !it.forms.empty(); }))
    notes.emplace_back(
        "Trips are the compiled loop's, which does several of the source's in one where it is "
        "unrolled or vectorized.");
  if (view.is_modelled) notes.emplace_back(kModelledNote);
  if (!view.cycles_note.empty()) {
    notes.emplace_back("Cost is the share of the program's own time that those misses take.");
    notes.push_back(view.cycles_note);
    notes.emplace_back(kWeakCyclesNote);
  }
  return notes;
}

AlignedTable branches_table(const BranchesView& view, bool with_notes) {
  const bool is_timed = !view.cycles_note.empty();
  std::vector<AlignedTable::Column> columns{
      {count_title(view.is_exact)}, {"Taken"}, {"Mispredicts"}, {"Rate"}};
  if (is_timed)
    columns.insert(columns.end(), {{"Cost"}, {"Cycles"}, {"IPC"}});
  else
    columns.push_back({"Cycles"});
  columns.insert(
      columns.end(),
      {{"Trips"}, {"Kind", false}, {"Source:Line", false}, {"Symbol", false}, {"Source", false}});
  AlignedTable table(columns);
  for (const SourceBranch& branch : view.branches) {
    const std::optional<u64> missed = mispredicts(branch);
    std::vector<std::string> cells{
        std::to_string(branch.seen()), share_text(branch.taken_rate()),
        marked(missed ? std::to_string(*missed) : "-", branch.is_modelled),
        marked(share_text(branch.mispredicted_share()), branch.is_modelled)};
    const std::optional<double> cost = branch.cost_share(view.cycles);
    if (is_timed)
      cells.insert(cells.end(),
                   {cost_text(cost), cycles_text(branch.effort), ipc_text(branch.effort)});
    else
      cells.push_back(rounded_text(branch.mean_cycles()));
    cells.insert(cells.end(), {trips_text(branch.mean_trips()), std::string(branch.kind_name()),
                               line_label(branch.place, view.full_paths) + target_label(branch),
                               function_label(branch.place, view),
                               line_text(branch.place, view.sources).value_or("")});
    table.add_row(std::move(cells));
    add_targets(branch, view, columns.size() - 3, table);
    if (!with_notes) continue;
    if (const std::string ways = ways_text(branch); !ways.empty())
      table.add_note(columns.size() - 3, ways);
    if (branch.closes_split_loop) table.add_note(columns.size() - 4, std::string(kSplitLoopNote));
    for (const auto& [form, trips] : branch.forms)
      table.add_note(columns.size() - 4, loop_text(form, trips, view.full_paths));
  }
  return table;
}

void print_branches(const BranchesView& view, bool quiet, TextBuffer& out) {
  if (!quiet) {
    out.print("# {}: {}\n",
              view.is_exact ? "Executions of branches" : "Branches seen in the samples",
              view.executions);
    for (const std::string& note : branches_notes(view)) out.print("# {}\n", note);
    out << "#\n";
  }
  branches_table(view, !quiet).print(!quiet, out);
}

void write_branches(const BranchesView& view, JsonWriter& json) {
  json.begin_object().member("executions", view.executions);
  json.member("exact", view.is_exact).member("mispredicts_modelled", view.is_modelled);
  json.member("time_weighted", !view.software_note.empty()).key("branches").begin_array();
  for (const SourceBranch& branch : view.branches) {
    write_place(branch.place, json.begin_object());
    json.member("column", branch.column ? std::optional(branch.column) : std::nullopt);
    json.member("text", line_text(branch.place, view.sources));
    const std::string_view kind = branch.kind_name();
    json.member("kind", kind == "-" ? std::nullopt : std::optional(kind));
    json.member("copies", branch.addresses.size()).member("executions", branch.seen());
    json.member("taken", branch.taken.total());
    json.member("not_taken",
                branch.shows_not_taken ? std::optional(branch.not_taken.total()) : std::nullopt);
    json.member("mispredicts", mispredicts(branch))
        .member("mispredicts_modelled", branch.is_modelled);
    const std::optional<double> cost = branch.cost_share(view.cycles);
    json.member("modelled_cost_share", cost);
    json.member("modelled_cost_seconds",
                cost && view.gigahertz > 0
                    ? std::optional(*cost * view.cycles / view.gigahertz / 1e9)
                    : std::nullopt);
    write_estimates({{"taken_rate", branch.taken_rate()},
                     {"mispredict_rate", branch.mispredicted_share()},
                     {"cycles", branch.mean_cycles()},
                     {"ipc", analysis::estimate_ipc(branch.effort)},
                     {"trip_count", branch.mean_trips()}},
                    json);
    if (!branch.forms.empty()) write_loops(branch, json);
    json.key("ways").begin_array();
    for (const auto& [end, is_taken] : branch.ways) {
      json.begin_object().member("taken", is_taken).member("function", end.function);
      json.member("file", end.path).member("line", end.line);
      write_estimates({{"share", branch.way_share(is_taken)}}, json);
      json.end_object();
    }
    json.end_array().key("targets").begin_array();
    for (const auto& [target, count] : branch.targets) {
      write_place(target, json.begin_object());
      write_estimates({{"share", branch.share_of(count)}}, json.member("count", count.total()));
      json.end_object();
    }
    json.end_array().end_object();
  }
  json.end_array().end_object();
}

void print_block_costs(std::span<const analysis::BlockTable> tables,
                       const analysis::Vocabulary& vocabulary,
                       const analysis::ReportOptions& options, bool quiet) {
  TextBuffer out;
  for (const analysis::BlockTable& table : tables) {
    if (!quiet) {
      std::vector<std::string> notes;
      if (!vocabulary.profile.efforts.empty())
        notes = {cycles_note(vocabulary.profile), std::string(kWeakCyclesNote)};
      print_totals(vocabulary.profile, {&table.event, 1}, vocabulary.profile.totals[table.event],
                   notes, out);
      out.print("# Cycles in blocks: {}\n", table.cycles);
      if (table.cycles_over_gaps)
        out.print("# Cycles between branches that cannot be one path, left out: {}\n",
                  table.cycles_over_gaps);
      out << "#\n";
    }
    lay_out(table, vocabulary, options).print(!quiet, out);
    out << '\n';
  }
  out.flush();
}

}  // namespace bt::text
