#include "analysis/branches/branch_ways.h"

#include "analysis/branches/straight_runs.h"
#include "base/text.h"
#include "binary/symbols/dwarf/debug_info.h"

namespace bt::analysis {
namespace {

using symbols::dwarf::SourceFrame;

constexpr size_t kMostInstructionsOfOneLine = 32;

// The line of an instruction, in the innermost function that it shares with the branch.
std::optional<WayEnd> line_seen_from(std::span<const SourceFrame> branch, size_t depth,
                                     const symbols::Object& object, u64 address) {
  std::vector<SourceFrame> frames;
  object.frames_at(address, frames);
  for (; depth < branch.size(); ++depth) {
    const auto shared = std::ranges::find(frames, branch[depth].entry, &SourceFrame::entry);
    if (shared == frames.end()) continue;
    if (!shared->file || !shared->line) break;
    return WayEnd{printable(shared->file->path()), shared->line, depth};
  }
  return std::nullopt;
}

// The first other line on the way, or the branch's own if that goes on to another test or a call.
std::optional<WayEnd> follow_way(std::span<const SourceFrame> branch, const WayEnd& own,
                                 const symbols::Object& object, u64 address) {
  std::optional<WayEnd> end;
  for (size_t count = 0; count < kMostInstructionsOfOneLine; ++count) {
    if (auto here = line_seen_from(branch, own.depth, object, address)) end = std::move(here);
    const auto instruction = instruction_at(object, address);
    if (!instruction || (end && end != own)) break;
    if (instruction->transfer == isa::Transfer::kJump)
      address = instruction->target;
    else if (instruction->transfer == isa::Transfer::kNone)
      address += instruction->length;
    else
      break;
  }
  return end;
}

}  // namespace

std::optional<BranchWays> find_ways(const symbols::Object* object, u64 address, size_t depth) {
  // The kernel rewrites its own code.
  if (!can_decode(object) || object->identity().in_kernel()) return std::nullopt;
  const auto instruction = instruction_at(*object, address);
  if (!instruction || instruction->transfer != isa::Transfer::kConditional) return std::nullopt;
  std::vector<SourceFrame> frames;
  object->frames_at(address, frames);
  const std::optional<WayEnd> own = line_seen_from(frames, depth, *object, address);
  if (!own) return std::nullopt;
  const auto taken = follow_way(frames, *own, *object, instruction->target);
  const auto not_taken = follow_way(frames, *own, *object, address + instruction->length);
  if (!taken || !not_taken || (taken->line == not_taken->line && taken->path == not_taken->path))
    return std::nullopt;
  return BranchWays{*taken, *not_taken};
}

}  // namespace bt::analysis
