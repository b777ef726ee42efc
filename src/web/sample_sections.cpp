#include "analysis/annotation.h"
#include "base/error.h"
#include "base/parallel.h"
#include "flame/flame_tree.h"
#include "web/sections.h"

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
    const profile::Profile& profile, const profile::CodeFilter& filter,
    const analysis::Annotator& annotator) {
  const std::vector<bool> covered = analysis::frames_covered(profile, filter);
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

analysis::Report report_on(const merge::Narrowed& subject, analysis::ReportOptions options) {
  const merge::MergedProfile& merged = *subject.merged;
  if (subject.event >= merged.recordings[0]->header().events.size())
    fail("{} has no event {}; name a recording that has it first", merged.inputs[0].name,
         merged.events[subject.event].name);
  options.groups = false;
  options.labels.full_paths = true;
  options.chains.with_lines = true;
  analysis::Report report = analysis::make_report(merged.profile, *merged.recordings[0], options);
  std::swap(report.tables[0], report.tables[subject.event]);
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
  const std::vector<std::string>& texts = report.vocabulary.profile.texts;
  std::vector<analysis::TreeNode> trees(table.entries.size());
  parallel_for(trees.size(), [&](size_t i) {
    if (!table.entries[i].paths.empty()) trees[i] = report.tree_of(table, table.entries[i]);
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
    json.member("samples", entry.costs[0].self.samples).key("chains");
    write_tree(report, trees[i], tables, json);
    json.end_object();
  }
  json.end_array();
}

void write_annotations(const Page& page, SharedTables& tables, JsonWriter& json) {
  const profile::Profile& profile = page.samples.merged->profile;
  json.key("annotations").begin_array();
  // A line's cost needs the frames of what was inlined, even where the rest of the page hides them.
  profile::Profile with_inlines;
  if (!page.naming.inlines) {
    Progress unseen(false);
    with_inlines.locations = profile.locations;
    profile::symbolize(with_inlines, {.demangle = page.naming.demangle}, unseen);
  }
  const profile::Profile& named = page.naming.inlines ? profile : with_inlines;
  const analysis::Annotator annotator(profile, named, tables.finder(),
                                      {page.samples.event, page.samples.has_call_chains()});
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
  const flame::NameTable table(std::array<const merge::MergedProfile*, 1>{page.samples.merged}, {});
  absl::flat_hash_map<u32, i32> numbers{{flame::Box::kRoot, -1}};
  std::vector<const flame::Name*> used;
  json.key("flame").begin_object();
  for (const bool inverted : {false, true}) {
    const merge::SpelledStacks stacks = table.stacks(0, inverted);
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
