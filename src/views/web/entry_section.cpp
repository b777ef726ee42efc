#include "analysis/report/report.h"
#include "base/parallel.h"
#include "views/text/figures.h"
#include "views/web/sections.h"

namespace bt::web {
namespace {

using analysis::Field;
using analysis::Label;
using analysis::TreeNode;

// These keep the page of a large program small, and quick to open.
constexpr double kLeastEntryPercent = 0.01;
constexpr double kLeastChainPercent = 0.1;

// Finds a frame for each label of a report.
class ExampleFrames {
 public:
  template <class LabelOf>
  ExampleFrames(const profile::Profile& profile, const LabelOf& label_of) : profile_(profile) {
    for (const profile::Frame& frame : profile.frames) {
      const profile::Frame*& example = examples_[label_of(frame)];
      if (!example || analysis::is_better_example(profile, frame, *example)) example = &frame;
    }
  }

  analysis::CodePlace place_of(const Label& label) const {
    return analysis::code_place_of(profile_, *examples_.at(label));
  }

 private:
  const profile::Profile& profile_;
  absl::flat_hash_map<Label, const profile::Frame*> examples_;
};

// With the entry's whole cost at its root. What has no chain ends there.
TreeNode chains_of(const analysis::Report& report, const analysis::Entry& entry, bool by_line) {
  TreeNode root;
  const u64 whole = entry.costs[0].children;
  if (report.can_show_chains(report.tables[0], entry)) {
    std::vector<analysis::Path> paths = entry.paths;
    // The entry's own lines split a large function's chains until none is left to show.
    for (analysis::Path& path : paths) {
      if (by_line || !path.length) continue;
      ++path.first;
      --path.length;
    }
    root = build_call_tree(paths, {report.least_chain_period(report.tables[0])}, report.labels,
                           report.vocabulary);
    root.ending.period += whole - root.total.period;
  }
  root.total.period = whole;
  return root;
}

class EntryWriter {
 public:
  EntryWriter(const analysis::Report& report, SharedTables& tables, JsonWriter& json)
      : report_(report),
        tables_(tables),
        json_(json),
        labeller_(report.vocabulary.profile, report.options.labels),
        nodes_(report.vocabulary.profile,
               [this](const profile::Frame& frame) { return labeller_.chain_node(frame, true); }),
        symbols_(report.vocabulary.profile, [this](const profile::Frame& frame) {
          return key_of(labeller_.cell(Field::kDso, frame), labeller_.cell(Field::kSymbol, frame));
        }) {}

  void write(const analysis::Entry& entry, const TreeNode& callers, const TreeNode& by_line) {
    const Label& symbol = entry.cells[1];
    const analysis::CodePlace place = symbols_.place_of(key_of(entry.cells[0], symbol));
    json_.begin_object().member("fn", tables_.function(place));
    json_.member("object", tables_.text(place.object_name));
    json_.member("name",
                 tables_.text(symbol.name ? place.label : fmt::format("{:#018x}", symbol.number)));
    json_.member("inKernel", symbol.level == 'k').member("inlined", symbol.inlined);
    json_.member("self", entry.costs[0].self.period).member("total", entry.costs[0].children);
    json_.member("samples", entry.costs[0].self.samples);
    if (entry.effort.instructions) {
      json_.member("instructions", entry.effort.instructions);
      write_figure("ipc", analysis::estimate_ipc(entry.effort), text::ipc_text(entry.effort),
                   json_);
    }
    json_.key("callers");
    write_tree(callers);
    json_.key("byLine");
    write_tree(by_line);
    json_.end_object();
  }

 private:
  static Label key_of(const Label& object, Label symbol) {
    symbol.inlined = false;
    symbol.file = object.name;
    return symbol;
  }

  u32 number_of(u32 node) {
    const auto [entry, is_new] = numbers_.try_emplace(node);
    if (!is_new) return entry->second;
    Label label = report_.labels[node];
    const analysis::CodePlace place = nodes_.place_of(label);
    label.inlined = false;
    return entry->second =
               tables_.place(place, SharedTables::kFewLines, report_.vocabulary.text(label));
  }

  void write_tree(const TreeNode& node) {
    json_.begin_object().member("total", node.total.period).member("ending", node.ending.period);
    write_column(
        "places", node.labels, [this](u32 label) { return number_of(label); }, json_);
    json_.key("children").begin_array();
    for (const TreeNode& child : node.children) write_tree(child);
    json_.end_array().end_object();
  }

  const analysis::Report& report_;
  SharedTables& tables_;
  JsonWriter& json_;
  const analysis::Labeller labeller_;
  const ExampleFrames nodes_;
  const ExampleFrames symbols_;
  absl::flat_hash_map<u32, u32> numbers_;
};

}  // namespace

void write_entries(const Page& page, SharedTables& tables, JsonWriter& json) {
  analysis::Report report = analysis::make_report(
      page.samples, {.keys = {Field::kDso, Field::kSymbol},
                     .order = {Field::kOverhead, Field::kChildren, Field::kDso, Field::kSymbol},
                     .children = true,
                     .groups = false,
                     .percent_limit = kLeastEntryPercent,
                     .chains = {.threshold_percent = kLeastChainPercent, .with_lines = true},
                     .labels = {.full_paths = true, .is_uniform = true},
                     .filter = page.filter()});
  std::swap(report.tables[0], report.tables[page.samples.chosen_event]);
  const std::vector<analysis::Entry>& entries = report.tables[0].entries;
  std::vector<std::array<TreeNode, 2>> trees(entries.size());
  parallel_for(trees.size(), [&](size_t i) {
    trees[i] = {chains_of(report, entries[i], false), chains_of(report, entries[i], true)};
  });
  json.member("leastEntryPercent", kLeastEntryPercent);
  json.member("leastChainPercent", kLeastChainPercent).key("entries").begin_array();
  EntryWriter writer(report, tables, json);
  for (size_t i = 0; i < trees.size(); ++i) writer.write(entries[i], trees[i][0], trees[i][1]);
  json.end_array();
}

}  // namespace bt::web
