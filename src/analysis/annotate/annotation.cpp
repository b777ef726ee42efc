#include "analysis/annotate/annotation.h"

#include "base/error.h"
#include "base/path.h"
#include "binary/names/namer.h"
#include "binary/source/definition.h"
#include "binary/symbols/dwarf/debug_info.h"
#include "binary/symbols/object.h"

namespace bt::analysis {
namespace {

using profile::Frame;
using profile::Profile;
using profile::Weight;
using symbols::dwarf::SourceFrame;

// A line number is any number that the debug information claims.
constexpr u32 kMostLinesWithoutText = 100'000;

struct Scope;

struct LineSums {
  const source::File* file = nullptr;
  Weight total;
  std::vector<u32> locations;
  std::vector<u64> branches;
  profile::Effort effort;
  std::map<u64, u64> executions;  // by copy of the function
  // By their names in the debug information, and their first lines.
  std::map<std::tuple<std::string_view, std::string_view, u32>, std::unique_ptr<Scope>> inlined;
};

using PathAndLine = std::pair<std::string, u32>;  // a normal path, or none

struct Scope {
  AnnotatedFunction function;
  std::vector<u32> locations;
  std::map<PathAndLine, LineSums> lines;
};

// Sorts one function's samples by line, and under each line by inlined function.
class AnnotationBuilder {
 public:
  AnnotationBuilder(const Annotator& annotator, source::Finder& finder,
                    const SampledFunction& function)
      : annotator_(annotator),
        profile_(annotator.profile()),
        finder_(finder),
        object_(*function.function->object) {
    annotation_.object = &object_;
    root_.function = {.name = annotator.label_of(profile_.frames[function.frames[0]]),
                      .frame = function.frames[0]};
    for (const u32 frame : function.frames) add(frame);
  }

  Annotation finish() && {
    std::ranges::sort(definition_.copies, {},
                      [](const auto& copy) { return std::pair(copy.unit, copy.offset); });
    definition_.copies.erase(std::ranges::unique(definition_.copies).begin(),
                             definition_.copies.end());
    find_ranges();
    for (const AddressRange& range : annotation_.ranges)
      for (const BranchSite& site : annotator_.branches_in(object_, range)) add_branch(site);
    add_text(source::extent_of(object_, definition_, finder_));
    annotation_.function = finished(root_);
    return std::move(annotation_);
  }

 private:
  void add(u32 outermost) {
    const u32 location = profile_.frames[outermost].location;
    const profile::Place& place = profile_.places[location];
    const u64 address = place.address - profile_.locations[location].is_return_address;
    code_.look_up(&object_, address);
    // The profile may hide the innermost frames.
    if (code_.frames.size() > place.frame_count)
      code_.frames.erase(code_.frames.begin(), code_.frames.end() - place.frame_count);
    code_.frames.resize(place.frame_count);
    const size_t top = outermost - place.first_frame;
    if (code_.frames[top].entry) {
      definition_.file = code_.frames[top].function.file();
      definition_.first_line = code_.frames[top].function.first_line;
      definition_.copies.push_back(code_.frames[top].entry);
    } else if (const symbols::Symbol* symbol = code_.symbol) {
      ranges_.insert({symbol->start, symbol->end});
    }

    const Weight& weight = annotator_.weight_at(location);
    if (weight.samples) annotation_.by_address[address] += weight;
    if (top > 0) annotation_.inlined += weight;
    profile::Effort effort = annotator_.effort_at(location);
    const u64 executions = std::exchange(effort.executions, 0);
    if (executions) annotation_.executions[address] += executions;
    if (!weight.samples && !executions && !annotator_.weight_through({&location, 1}).samples)
      return;
    Scope* scope = &root_;
    for (size_t depth = top;; --depth) {
      LineSums& line = line_of(*scope, code_.frames[depth]);
      scope->function.total += weight;
      scope->locations.push_back(location);
      line.total += weight;
      line.locations.push_back(location);
      scope->function.effort += effort;
      line.effort += effort;
      if (depth == 0) {
        u64& most = line.executions[code_.frames[0].entry.offset];
        if (executions) most = std::max(most, annotation_.executions[address]);
        return;
      }
      scope = &inlined_at(line, code_.frames[depth - 1], place.first_frame + depth - 1);
    }
  }

  // A branch that always goes the same way says nothing, unless the hardware has figures on it, or
  // the model missed it now and then.
  void add_branch(const BranchSite& site) {
    const bool is_judged = site.is_modelled
                               ? site.mispredicted.total() > std::max<u64>(site.seen() / 1000, 1)
                               : site.mispredicted_share().has_value();
    if (site.kind != BranchKind::kConditional && !site.not_taken.total() && !site.timed.total() &&
        !is_judged)
      return;
    annotation_.branches[site.address] = &site;
    code_.look_up(&object_, site.address);
    size_t depth = annotation_.depth_in(code_.frames);
    LineSums* line = &line_of(root_, code_.frames[depth]);
    while (depth-- > 0)
      line = &line_of(inlined_at(*line, code_.frames[depth], std::nullopt), code_.frames[depth]);
    line->branches.push_back(site.address);
  }

  LineSums& line_of(Scope& scope, const SourceFrame& frame) {
    if (!frame.line) return scope.lines[{}];
    LineSums& line = scope.lines[{normal_path(frame.file->path()), frame.line}];
    if (!line.file) line.file = &finder_.find(object_, *frame.file);
    return line;
  }

  Scope& inlined_at(LineSums& line, const SourceFrame& source, std::optional<u32> frame) {
    const symbols::dwarf::Function& function = source.function;
    std::unique_ptr<Scope>& scope =
        line.inlined[{function.name, function.linkage_name, function.first_line}];
    if (scope) return *scope;
    scope = std::make_unique<Scope>();
    scope->function = {
        .name = frame ? annotator_.label_of(profile_.frames[*frame]) : names::name_of(function),
        .file = function.file() ? &finder_.find(object_, *function.file()) : nullptr,
        .first_line = function.first_line,
        .frame = frame};
    return *scope;
  }

  void add_text(const source::Extent& extent) {
    if (!extent.file) return;
    AnnotatedFunction& function = root_.function;
    function.file = extent.file;
    function.first_line = extent.first_line;
    const std::string path = normal_path(extent.file->recorded_path);
    const u64 last = std::min<u64>(
        extent.last_line, extent.file->found() ? extent.file->text.line_count()
                                               : u64{extent.first_line} + kMostLinesWithoutText);
    for (u64 number = extent.first_line; number <= last; ++number) {
      AnnotatedLine line{.number = static_cast<u32>(number),
                         .has_code = extent.with_code.contains(number)};
      if (auto sums = root_.lines.extract({path, number})) line = finished(sums.mapped(), number);
      line.file = extent.file;
      if (line.has_code || extent.file->found()) function.lines.push_back(std::move(line));
    }
    function.lines_of_text = function.lines.size();
  }

  AnnotatedLine finished(LineSums& sums, u32 number) const {
    AnnotatedLine line{sums.file, number, true, sums.total,
                       annotator_.weight_through(sums.locations)};
    line.branches = std::move(sums.branches);
    line.effort = sums.effort;
    for (const auto& [copy, executions] : sums.executions) line.effort.executions += executions;
    for (auto& [key, scope] : sums.inlined) line.inlined.push_back(finished(*scope));
    std::ranges::stable_sort(line.inlined, std::greater(), [](const AnnotatedFunction& function) {
      return std::pair(function.total.period, function.children.period);
    });
    return line;
  }

  AnnotatedFunction finished(Scope& scope) const {
    scope.function.children = annotator_.weight_through(scope.locations);
    for (auto& [key, sums] : scope.lines)
      scope.function.lines.push_back(finished(sums, key.second));
    return std::move(scope.function);
  }

  void find_ranges() {
    for (const symbols::dwarf::DieRef copy : definition_.copies) {
      annotation_.copies.push_back(copy.offset);
      symbols::dwarf::Die(copy).for_each_range([this](u64 start, u64 end) {
        if (start < end) ranges_.insert({start, end});
      });
    }
    std::ranges::sort(annotation_.copies);
    std::vector<AddressRange>& merged = annotation_.ranges;
    for (const AddressRange& range : ranges_) {
      if (merged.empty() || range.start > merged.back().end) merged.push_back(range);
      merged.back().end = std::max(merged.back().end, range.end);
    }
  }

  const Annotator& annotator_;
  const Profile& profile_;
  source::Finder& finder_;
  const symbols::Object& object_;
  Annotation annotation_;
  source::Definition definition_;
  Scope root_;
  std::set<AddressRange> ranges_;
  names::Code code_;
};

}  // namespace

size_t Annotation::depth_in(std::span<const SourceFrame> frames) const {
  for (size_t depth = frames.size(); depth-- > 0;)
    if (frames[depth].entry && std::ranges::binary_search(copies, frames[depth].entry.offset))
      return depth;
  return frames.size() - 1;
}

Annotator::Annotator(Profile profile, source::Finder& finder, const AnnotationOptions& options)
    : profile_(std::move(profile)),
      names_binaries_(options.names_binaries),
      finder_(finder),
      branches_(options.branches),
      weights_(profile_.locations.size()) {
  weigh_locations(options);
  list_functions();
}

void Annotator::weigh_locations(const AnnotationOptions& options) {
  if (!profile_.efforts.empty()) efforts_.resize(weights_.size());
  for (const profile::TimedInstruction& timed : profile_.efforts)
    efforts_[timed.location] += timed.effort;
  if (options.children) stacks_through_.resize(weights_.size());
  for (u32 index = 0; index < profile_.stacks.size(); ++index) {
    const profile::Stack& stack = profile_.stacks[index];
    weights_[stack.location()] += stack.weight();
    if (!options.children) continue;
    stack_weights_.push_back(stack.weight());
    for (const u32 location : stack.locations())
      if (std::vector<u32>& stacks = stacks_through_[location];
          stacks.empty() || stacks.back() != index)
        stacks.push_back(index);
  }
}

Weight Annotator::weight_through(std::span<const u32> locations) const {
  Weight weight;
  if (stacks_through_.empty()) return weight;
  // All false between calls. A large function asks for each of its lines.
  thread_local std::vector<bool> seen;
  if (seen.size() < profile_.stacks.size()) seen.resize(profile_.stacks.size());
  for (const u32 location : locations) {
    for (const u32 stack : stacks_through_[location]) {
      if (!seen[stack]) weight += stack_weights_[stack];
      seen[stack] = true;
    }
  }
  for (const u32 location : locations)
    for (const u32 stack : stacks_through_[location]) seen[stack] = false;
  return weight;
}

std::span<const BranchSite> Annotator::branches_in(const symbols::Object& object,
                                                   AddressRange range) const {
  const auto first_from = [&](u64 address) {
    return std::ranges::lower_bound(
        branches_, std::pair(object.id(), address), {}, [](const BranchSite& site) {
          return std::pair(site.place.object ? site.place.object->id() : UINT32_MAX, site.address);
        });
  };
  return {first_from(range.start), first_from(range.end)};
}

void Annotator::list_functions() {
  absl::flat_hash_map<const profile::Function*, size_t> positions;
  for (u32 location = 0; location < weights_.size(); ++location) {
    const profile::Place& place = profile_.places[location];
    for (u32 number = place.first_frame + place.frame_count; number-- > place.first_frame;) {
      const Frame& frame = profile_.frames[number];
      if (!frame.function || !frame.function->object) continue;
      const auto [position, is_new] = positions.try_emplace(frame.function, functions_.size());
      if (is_new) functions_.push_back({frame.function});
      SampledFunction& function = functions_[position->second];
      if (!is_new && profile_.frames[function.frames.back()].location == location) continue;
      function.frames.push_back(number);
      function.total += weights_[location];
      function.always_inlined &= frame.inlined;
    }
  }
  for (SampledFunction& function : functions_) {
    std::ranges::sort(function.frames, {}, [this](u32 frame) {
      const u32 location = profile_.frames[frame].location;
      return std::pair(profile_.places[location].address,
                       profile_.locations[location].hidden_frames);
    });
    std::vector<u32> locations;
    locations.reserve(function.frames.size());
    for (const u32 frame : function.frames) locations.push_back(profile_.frames[frame].location);
    function.children = weight_through(locations);
  }
  std::ranges::sort(functions_, {}, [this](const SampledFunction& function) {
    return std::tuple(~function.total.period,
                      std::string_view(profile_.texts[function.function->label]),
                      function.function->object->id());
  });
}

const SampledFunction* Annotator::function_of(u32 number) const {
  const auto found =
      std::ranges::find(functions_, profile_.frames[number].function, &SampledFunction::function);
  return found == functions_.end() ? nullptr : &*found;
}

Annotation Annotator::annotate(const SampledFunction& function) const {
  return AnnotationBuilder(*this, finder_, function).finish();
}

}  // namespace bt::analysis
