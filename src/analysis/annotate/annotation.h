#pragma once

#include <functional>

#include "analysis/branches/branch_sites.h"
#include "binary/source/finder.h"

namespace bt::symbols::dwarf {
struct SourceFrame;
}

// The model behind `annotate`: a function's text with the cost of each line.
namespace bt::analysis {

struct AnnotatedFunction;

struct AnnotatedLine {
  const source::File* file = nullptr;  // null for the code that belongs to no line
  u32 number = 0;
  bool has_code = false;
  profile::Weight total;                   // of its own instructions and of what was inlined here
  profile::Weight children;                // of the samples with this line anywhere on their stack
  std::vector<AnnotatedFunction> inlined;  // heaviest first
  std::vector<u64> branches;               // the addresses of its own recorded branches
  // With what was inlined here. It ran as often as its own most frequent instruction, in each copy.
  profile::Effort effort;
};

struct AnnotatedFunction {
  std::string name;
  const source::File* file = nullptr;  // null if unknown
  u32 first_line = 0;
  profile::Weight total;  // the sum of its lines
  profile::Weight children;
  std::optional<u32> frame;  // one of its own; none if only its branches were recorded
  // The annotated function has every line of its text, and then those with a cost that lie
  // elsewhere. A function inlined into it has only the lines with a cost.
  std::vector<AnnotatedLine> lines;
  size_t lines_of_text = 0;
  profile::Effort effort;
};

struct AddressRange {
  u64 start = 0;
  u64 end = 0;

  auto operator<=>(const AddressRange&) const = default;
};

struct Annotation {
  const symbols::Object* object = nullptr;
  AnnotatedFunction function;
  profile::Weight inlined;  // the part of its total that is in inlined functions
  // The code of those copies of it that ran, in order, and what was sampled there.
  std::vector<AddressRange> ranges;
  std::map<u64, profile::Weight> by_address;
  std::map<u64, u64> executions;              // by address, if the program was run twice
  std::map<u64, const BranchSite*> branches;  // by address
  std::vector<u64> copies;                    // where the debug information describes them

  // Which frame of an inline chain, which is not empty, is the function: those beyond call it.
  size_t depth_in(std::span<const symbols::dwarf::SourceFrame> frames) const;
  bool has_lines() const {
    return std::ranges::any_of(function.lines, [](const AnnotatedLine& line) { return line.file; });
  }
};

// A function that can be annotated. Its copies, inlined or not, are one.
struct SampledFunction {
  const profile::Function* function = nullptr;
  profile::Weight total;  // with what was inlined into it
  profile::Weight children;
  bool always_inlined = true;
  std::vector<u32> frames;  // at each location, its outermost
};

struct AnnotationOptions {
  bool children = false;                 // needs call chains
  bool names_binaries = false;           // in the labels of namesakes
  std::span<const BranchSite> branches;  // from find_branch_sites(), and to outlive annotations
};

class Annotator {
 public:
  // The profile has lines and inlines, and one event.
  Annotator(profile::Profile profile, source::Finder& finder, const AnnotationOptions& options);

  const profile::Profile& profile() const { return profile_; }
  const std::string& label_of(const profile::Frame& frame) const {
    return profile_.texts[frame.label(!names_binaries_)];
  }
  // Every named function that the profile has met, heaviest first. Some have no samples.
  const std::vector<SampledFunction>& functions() const { return functions_; }
  // Null if the frame has no name.
  const SampledFunction* function_of(u32 frame) const;
  Annotation annotate(const SampledFunction& function) const;

  // Of the samples at a location.
  const profile::Weight& weight_at(u32 location) const { return weights_[location]; }
  profile::Effort effort_at(u32 location) const {
    return efforts_.empty() ? profile::Effort() : efforts_[location];
  }
  // Of the samples that have any of the locations on their stack; 0 unless children were asked for.
  profile::Weight weight_through(std::span<const u32> locations) const;
  // Those within a range of an object, in order.
  std::span<const BranchSite> branches_in(const symbols::Object& object, AddressRange range) const;

 private:
  void weigh_locations(const AnnotationOptions& options);
  void list_functions();

  const profile::Profile profile_;
  const bool names_binaries_;
  source::Finder& finder_;
  std::span<const BranchSite> branches_;
  std::vector<profile::Weight> weights_;
  std::vector<profile::Effort> efforts_;
  std::vector<std::vector<u32>> stacks_through_;  // by location
  std::vector<profile::Weight> stack_weights_;    // side by side, for the cache
  std::vector<SampledFunction> functions_;
};

}  // namespace bt::analysis
