#include "analysis/annotate/annotation.h"
#include "analysis/flame/flame_tree.h"
#include "base/parallel.h"
#include "profile/symbolize/symbolize.h"
#include "views/web/shared_tables.h"

namespace bt::web {
namespace {

using analysis::Field;

// These keep the page of a large program small, and quick to open.
constexpr size_t kMostBoxes = 120'000;
constexpr double kLeastEntryPercent = 0.01;
constexpr double kLeastChainPercent = 0.1;
constexpr size_t kMostAnnotations = 300;  // by their own cost; as many again with callees

void write_tree(const analysis::Report& report, const analysis::TreeNode& node,
                SharedTables& tables, JsonWriter& json) {
  json.begin_object().member("total", node.total.period).key("labels").begin_array();
  for (const u32 label : node.labels)
    json.value(tables.label(report.vocabulary, report.labels[label]));
  json.end_array().key("children").begin_array();
  for (const analysis::TreeNode& child : node.children) write_tree(report, child, tables, json);
  json.end_array().end_object();
}

// Without the entry's own lines, which split a large function's chains until none is left to show.
analysis::TreeNode callers_of(const analysis::Report& report, const analysis::Entry& entry) {
  std::vector<analysis::Path> paths;
  for (analysis::Path path : entry.paths) {
    if (path.length < 2) continue;
    ++path.first;
    --path.length;
    paths.push_back(path);
  }
  return build_call_tree(std::move(paths), {report.least_chain_period(report.tables[0])},
                         report.labels, report.vocabulary);
}

// Leaves the object open.
void write_function(const analysis::AnnotatedFunction& function, SharedTables& tables,
                    JsonWriter& json) {
  json.begin_object().member("name", tables.text(function.name));
  json.member("self", function.total.period).member("total", function.children.period);
  json.key("lines").begin_array();
  for (const analysis::AnnotatedLine& line : function.lines) {
    json.begin_object().member("line", line.number);
    json.member("file", line.file ? tables.show(*line.file, line.number, line.number)
                                  : SharedTables::kNoFile);
    json.member("self", line.total.period).member("total", line.children.period);
    json.key("inlined").begin_array();
    for (const analysis::AnnotatedFunction& inlined : line.inlined) {
      write_function(inlined, tables, json);
      json.end_object();
    }
    json.end_array().end_object();
  }
  json.end_array();
}

std::vector<const analysis::SampledFunction*> choose_functions(
    const profile::Profile& profile, const names::CodeFilter& filter,
    const analysis::Annotator& annotator) {
  const std::vector<bool> covered = frames_covered(profile, filter);
  std::vector<const analysis::SampledFunction*> functions;
  for (const analysis::SampledFunction& function : annotator.functions())
    if ((function.total.samples || function.children.samples) && covered[function.frames[0]] &&
        std::ranges::any_of(function.frames, [&](u32 frame) { return profile.frames[frame].line; }))
      functions.push_back(&function);
  if (functions.size() <= 2 * kMostAnnotations) return functions;
  std::stable_sort(functions.begin() + kMostAnnotations, functions.end(),
                   [](auto* a, auto* b) { return a->children.period > b->children.period; });
  functions.resize(2 * kMostAnnotations);
  std::ranges::stable_sort(functions, std::greater(),
                           [](auto* each) { return each->total.period; });
  return functions;
}

}  // namespace

analysis::Report report_on(const profile::Profile& profile, analysis::ReportOptions options) {
  options.groups = false;
  options.labels.full_paths = options.labels.is_uniform = true;
  options.chains.with_lines = true;
  analysis::Report report = analysis::make_report(profile, options);
  std::swap(report.tables[0], report.tables[profile.chosen_event]);
  report.tables.resize(1);
  return report;
}

void write_entries(const Page& page, SharedTables& tables, JsonWriter& json) {
  const analysis::Report report = report_on(
      page.samples, {.keys = {Field::kDso, Field::kSymbol},
                     .order = {Field::kOverhead, Field::kChildren, Field::kDso, Field::kSymbol},
                     .children = true,
                     .percent_limit = kLeastEntryPercent,
                     .chains = {.threshold_percent = kLeastChainPercent},
                     .filter = page.filter});
  const analysis::Table& table = report.tables[0];
  const auto& texts = report.vocabulary.profile.texts;
  std::vector<std::array<analysis::TreeNode, 2>> trees(table.entries.size());
  parallel_for(trees.size(), [&](size_t i) {
    if (table.entries[i].paths.empty()) return;
    trees[i] = {callers_of(report, table.entries[i]), report.tree_of(table, table.entries[i])};
  });
  json.member("leastEntryPercent", kLeastEntryPercent);
  json.member("leastChainPercent", kLeastChainPercent).key("entries").begin_array();
  for (size_t i = 0; i < trees.size(); ++i) {
    const analysis::Entry& entry = table.entries[i];
    const analysis::Label& symbol = entry.cells[1];
    json.begin_object().member("object", tables.text(report.vocabulary.text(entry.cells[0])));
    json.member("name", tables.text(symbol.name ? texts[symbol.name]
                                                : fmt::format("{:#018x}", symbol.number)));
    json.member("inKernel", symbol.level == 'k').member("inlined", symbol.inlined);
    json.member("self", entry.costs[0].self.period).member("total", entry.costs[0].children);
    json.member("samples", entry.costs[0].self.samples);
    write_tree(report, trees[i][0], tables, json.key("callers"));
    write_tree(report, trees[i][1], tables, json.key("byLine"));
    json.end_object();
  }
  json.end_array();
}

void write_annotations(const Page& page, SharedTables& tables, JsonWriter& json) {
  json.key("annotations").begin_array();
  // A line's cost needs the frames of what was inlined, even where the rest of the page hides them.
  profile::Naming naming = page.samples.naming;
  Progress unseen(false);
  const profile::Profile named =
      std::exchange(naming.inlines, true) ? page.samples : symbolized(page.samples, naming, unseen);
  const analysis::Annotator annotator(
      named, tables.finder(),
      {.children = named.event().attr.has_call_chain(), .names_binaries = true});
  const auto functions = choose_functions(named, page.filter, annotator);
  std::vector<analysis::Annotation> annotations(functions.size());
  parallel_for(functions.size(),
               [&](size_t i) { annotations[i] = annotator.annotate(*functions[i]); });
  for (const analysis::Annotation& annotation : annotations) {
    if (annotation.function.lines.empty()) continue;
    write_function(annotation.function, tables, json);
    const profile::Place& place = named.places[named.frames[*annotation.function.frame].location];
    json.member("object", tables.text(named.texts[place.object])).end_object();
  }
  json.end_array();
}

void write_flame(const Page& page, SharedTables& tables, JsonWriter& json) {
  const profile::Profile chosen = select(page.samples, {.code = page.filter});
  const flame::NameTable table(std::array{&chosen}, {});
  absl::flat_hash_map<u32, i32> numbers{{flame::Box::kRoot, -1}};
  std::vector<const flame::Name*> used;
  json.key("flame").begin_object();
  for (const bool inverted : {false, true}) {
    const analysis::SpelledStacks stacks = table.stacks(0, inverted);
    const flame::FlameTree tree = flame::build_flame_tree(std::array{&stacks}, kMostBoxes);
    const auto column = [&](std::string_view name, const auto& cell) {
      json.key(name).begin_array();
      for (const flame::Box& box : tree.boxes) json.value(cell(box));
      json.end_array();
    };
    json.key(inverted ? "inverted" : "callersFirst").begin_object();
    column("name", [&](const flame::Box& box) {
      const auto [entry, is_new] = numbers.try_emplace(box.name, used.size());
      if (is_new) used.push_back(&table.names()[box.name]);
      return entry->second;
    });
    column("depth", [](const flame::Box& box) { return box.depth; });
    column("start", [](const flame::Box& box) { return box.start; });
    column("total", [](const flame::Box& box) { return box.width(); });
    column("self", [](const flame::Box& box) { return box.selves[0].weight.period; });
    column("samples", [](const flame::Box& box) { return box.totals[0].weight.samples; });
    json.member("leastWidth", tree.least_width).end_object();
  }
  json.key("names").begin_array();
  for (const flame::Name* name : used) json.value(tables.text(name->text));
  json.end_array().key("kinds").begin_array();
  for (const flame::Name* name : used) json.value(static_cast<int>(name->kind));
  json.end_array().end_object();
}

}  // namespace bt::web
