#include "analysis/branches/branch_ways.h"

#include "analysis/branches/straight_runs.h"
#include "base/text.h"
#include "binary/symbols/dwarf/debug_info.h"

namespace bt::analysis {
namespace {

using symbols::dwarf::SourceFrame;

constexpr size_t kMostInstructionsOfAWay = 32;

// The line of an instruction, in the innermost function that it shares with the branch.
std::optional<WayEnd> line_seen_from(std::span<const SourceFrame> branch, size_t depth,
                                     const symbols::Object& object, u64 address) {
  std::vector<SourceFrame> frames;
  object.frames_at(address, frames);
  for (; depth < branch.size(); ++depth) {
    const auto shared = std::ranges::find(frames, branch[depth].entry, &SourceFrame::entry);
    if (shared == frames.end()) continue;
    if (!shared->file || !shared->line) break;
    return WayEnd{printable(shared->file->path()), shared->line, shared->column, depth};
  }
  return std::nullopt;
}

bool is_same_line(const WayEnd& a, const WayEnd& b) { return a.line == b.line && a.path == b.path; }

// The branch's own line, if the way goes on to a later test of it or meets no other. Else the line
// that comes next in the source: a compiler mixes the instructions of straight code, and moves some
// in front of the test that guards them.
std::optional<WayEnd> follow_way(std::span<const SourceFrame> branch, const WayEnd& own,
                                 const symbols::Object& object, u64 start, bool goes_back) {
  u64 address = start;
  std::optional<WayEnd> last;
  std::vector<WayEnd> others;
  for (size_t count = 0; count < kMostInstructionsOfAWay; ++count) {
    const auto instruction = instruction_at(object, address);
    if (!instruction) break;
    if (const auto here = line_seen_from(branch, own.depth, object, address)) {
      const bool is_own = is_same_line(*here, own);
      const bool closes_loop = start <= instruction->target && instruction->target <= address;
      if (is_own && instruction->transfer == isa::Transfer::kConditional && !closes_loop &&
          here->column >= own.column)
        return here;
      if (!is_own && (others.empty() || here->depth == others[0].depth)) others.push_back(*here);
      last = here;
    }
    if (instruction->transfer == isa::Transfer::kJump && others.empty())
      start = address = instruction->target;
    else if (instruction->transfer == isa::Transfer::kNone)
      address += instruction->length;
    else
      break;
  }
  if (others.empty()) return last;
  const bool restarts = goes_back && others[0].precedes(own);
  return std::ranges::min(others, {}, [&](const WayEnd& end) {
    return std::pair(!restarts && end.precedes(own), end.line);
  });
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
  const auto taken =
      follow_way(frames, *own, *object, instruction->target, instruction->target <= address);
  const auto not_taken = follow_way(frames, *own, *object, address + instruction->length, false);
  if (!taken || !not_taken || is_same_line(*taken, *not_taken)) return std::nullopt;
  BranchWays ways{{{*taken, true}, {*not_taken, false}}};
  if (not_taken->precedes(*taken)) std::swap(ways[0], ways[1]);
  return ways;
}

}  // namespace bt::analysis
