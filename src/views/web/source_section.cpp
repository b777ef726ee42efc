#include "analysis/annotate/annotation.h"
#include "base/parallel.h"
#include "profile/symbolize/symbolize.h"
#include "views/text/figures.h"
#include "views/web/sections.h"

namespace bt::web {
namespace {

using analysis::SampledFunction;

constexpr size_t kMostAnnotations = 300;  // by their own cost; as many again with callees

class AnnotationWriter {
 public:
  AnnotationWriter(const profile::Profile& profile, const PageBranches& branches,
                   SharedTables& tables, JsonWriter& json)
      : profile_(profile), cycles_(profile.timed_cycles()), tables_(tables), json_(json) {
    for (const analysis::SourceBranch& branch : branches.merged)
      for (const u64 address : branch.addresses) merged_[{branch.place.object, address}] = &branch;
  }

  void write(const analysis::Annotation& annotation) {
    annotation_ = &annotation;
    write_function(annotation.function);
  }

 private:
  void write_function(const analysis::AnnotatedFunction& function) {
    json_.begin_object().member("name", tables_.text(function.name)).key("fn");
    json_.value(function.frame ? tables_.function(analysis::code_place_of(
                                     profile_, profile_.frames[*function.frame]))
                               : SharedTables::kNone);
    json_.member("self", function.total.period).member("total", function.children.period);
    if (function.effort.instructions) write_ipc(function.effort);
    json_.key("lines").begin_array();
    for (const analysis::AnnotatedLine& line : function.lines)
      write_line(line, &function != &annotation_->function);
    json_.end_array().end_object();
  }

  void write_ipc(const profile::Effort& effort) {
    write_figure("ipc", analysis::estimate_ipc(effort), text::ipc_text(effort), json_);
  }

  void write_line(const analysis::AnnotatedLine& line, bool is_inlined) {
    json_.begin_object().member("line", line.number).key("file");
    json_.value(line.file ? tables_.show(*line.file, line.number, line.number)
                          : SharedTables::kNone);
    json_.member("self", line.total.period).member("total", line.children.period);
    if (line.effort.instructions) {
      json_.member("executions", line.effort.executions);
      write_figure("cycles", analysis::estimate_cycles(line.effort), text::cycles_text(line.effort),
                   json_);
      write_ipc(line.effort);
    }
    if (is_inlined) write_copies(line.branches);
    json_.key("inlined").begin_array();
    for (const analysis::AnnotatedFunction& inlined : line.inlined) write_function(inlined);
    json_.end_array().end_object();
  }

  // The table of branches adds up all copies of an inlined function. These are of one.
  void write_copies(std::span<const u64> addresses) {
    std::vector<const analysis::SourceBranch*> wholes;
    std::vector<analysis::BranchCounts> parts;
    for (const u64 address : addresses) {
      const analysis::SourceBranch* whole = merged_.at({annotation_->object, address});
      const size_t position = std::ranges::find(wholes, whole) - wholes.begin();
      if (position == wholes.size()) {
        wholes.push_back(whole);
        parts.emplace_back();
      }
      parts[position] += *annotation_->branches.at(address);
    }
    json_.key("branches").begin_array();
    for (size_t i = 0; i < wholes.size(); ++i) {
      analysis::SourceBranch copy = *wholes[i];
      static_cast<analysis::BranchCounts&>(copy) = parts[i];
      write_rates(copy, cycles_, tables_, json_.begin_object());
      json_.end_object();
    }
    json_.end_array();
  }

  const profile::Profile& profile_;
  const double cycles_;
  SharedTables& tables_;
  JsonWriter& json_;
  absl::flat_hash_map<std::pair<const symbols::Object*, u64>, const analysis::SourceBranch*>
      merged_;
  const analysis::Annotation* annotation_ = nullptr;
};

std::vector<const SampledFunction*> choose_functions(const Page& page,
                                                     const analysis::Annotator& annotator) {
  const profile::Profile& profile = annotator.profile();
  const std::vector<bool> covered = frames_covered(profile, page.filter());
  std::vector<bool> waits_at(profile.locations.size());
  if (page.waits)
    for (const profile::Stack& stack : page.waits->stacks)
      for (const u32 location : stack.locations())
        if (location < waits_at.size()) waits_at[location] = true;
  const auto has_line = [&](u32 frame) { return profile.frames[frame].line; };
  const auto waits = [&](u32 frame) -> bool { return waits_at[profile.frames[frame].location]; };
  std::vector<const SampledFunction*> functions;
  for (const SampledFunction& function : annotator.functions())
    if ((function.total.samples || function.children.samples ||
         std::ranges::any_of(function.frames, waits)) &&
        covered[function.frames[0]] && std::ranges::any_of(function.frames, has_line))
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

void write_annotations(const Page& page, const PageBranches& branches, SharedTables& tables,
                       JsonWriter& json) {
  // A line's cost needs the frames of what was inlined, even where the rest of the page hides them.
  profile::Naming naming = page.samples.naming;
  Progress unseen(false);
  const profile::Profile named =
      std::exchange(naming.inlines, true) ? page.samples : symbolized(page.samples, naming, unseen);
  const analysis::Annotator annotator(named, tables.finder(),
                                      {.children = named.event().attr.has_call_chain(),
                                       .names_binaries = true,
                                       .branches = branches.sites});
  const auto functions = choose_functions(page, annotator);
  std::vector<analysis::Annotation> annotations(functions.size());
  parallel_for(functions.size(),
               [&](size_t i) { annotations[i] = annotator.annotate(*functions[i]); });
  json.member("cyclesNote", text::cycles_note(named)).key("annotations").begin_array();
  AnnotationWriter writer(named, branches, tables, json);
  for (const analysis::Annotation& annotation : annotations)
    if (!annotation.function.lines.empty()) writer.write(annotation);
  json.end_array();
}

}  // namespace bt::web
