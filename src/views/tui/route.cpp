#include "views/tui/route.h"

#include "analysis/branches/straight_runs.h"
#include "base/error.h"
#include "profile/symbolize/symbolize.h"
#include "profile/traced_path.h"
#include "replay/stream/trace_samples.h"

namespace bt::tui {
namespace {

// The kernel rewrites its own code, so its file does not show what ran.
std::string_view kind_at(const profile::Profile& profile, u32 location) {
  using enum isa::Transfer;
  const symbols::Object* object = profile.locations[location].object;
  if (!analysis::can_decode(object) || object->identity().in_kernel()) return "";
  const auto instruction = analysis::instruction_at(*object, profile.places[location].address);
  constexpr std::pair<isa::Transfer, std::string_view> kNames[] = {
      {kConditional, "conditional"},    {kJump, "jump"},
      {kIndirectJump, "indirect jump"}, {kCall, "call"},
      {kIndirectCall, "indirect call"}, {kReturn, "return"}};
  for (const auto& [transfer, name] : kNames)
    if (instruction && instruction->transfer == transfer) return name;
  return "";
}

using profile::TracedPath;

// Each branch is two steps: its source and its target.
class TraceRoute final : public Route {
 public:
  TraceRoute(const Session& session, TracedPath path)
      : path_(std::move(path)),
        labeller_(path_.profile, session.plan().analysis.labels),
        vocabulary_{path_.profile, session.settings().labels().short_names} {}

  std::string title() const override {
    std::string text = fmt::format("The trace of {} {}", path_.thread.tid,
                                   path_.profile.origins[path_.thread.comm].comm);
    if (path_.skipped || path_.is_cut)
      text += fmt::format(": only its branches {} to {}", path_.skipped + 1,
                          path_.skipped + path_.edges.size());
    return text;
  }

  const profile::Profile& profile() const override { return path_.profile; }
  size_t size() const override { return 2 * path_.edges.size(); }
  size_t start() const override { return 2 * path_.arrival + 1; }

  Step step(size_t index) const override {
    const bool is_target = index % 2;
    const u32 number = path_.edges[index / 2];
    if (number == TracedPath::kGap)
      return {StyledLine(is_target ? " [the trace goes on]" : " [a gap]", Tone::kWarning)};
    const profile::Edge& edge = path_.profile.edges[number];
    const Spot from{path_.profile.frame_at(edge.from)};
    const Spot to{path_.profile.frame_at(edge.to)};
    const Spot here = is_target ? to : from;
    StyledLine text(" ");
    text.add(end_mark(is_target), Tone::kDim)
        .add(vocabulary_.text(labeller_.chain_node(path_.profile.frames[here.frame], true)));
    return {std::move(text), here, branch_between(path_.profile, from, to, "")};
  }

  std::vector<StyledLine> sides(size_t) const override { return {}; }
  std::string_view turning(size_t) const override { return "same branch"; }

  size_t turn(size_t index, bool backwards) override {
    const size_t step = backwards ? -1 : 1;
    for (size_t at = index / 2 + step; at < path_.edges.size(); at += step)
      if (path_.edges[at] == path_.edges[index / 2]) return 2 * at + index % 2;
    fail("This is the {} time that the branch was taken", backwards ? "first" : "last");
  }

  size_t find(std::string_view text, size_t from) const override {
    std::vector<std::optional<bool>> matches(2 * path_.profile.edges.size());
    for (size_t index = from; index < size(); ++index) {
      const u32 edge = path_.edges[index / 2];
      if (edge == TracedPath::kGap) continue;
      std::optional<bool>& match = matches[2 * edge + index % 2];
      if (!match) match = step(index).text.text().find(text) != std::string::npos;
      if (*match) return index;
    }
    return size();
  }

 private:
  TracedPath path_;
  analysis::Labeller labeller_;
  analysis::Vocabulary vocabulary_;
};

}  // namespace

Hop branch_between(const profile::Profile& profile, Spot from, Spot to, const std::string& notes) {
  const std::string kind(kind_at(profile, profile.frames[from.frame].location));
  return {from, to, kind + (kind.empty() || notes.empty() ? "" : ", ") + notes};
}

size_t Route::find(std::string_view text, size_t from) const {
  while (from < size() && step(from).text.text().find(text) == std::string::npos) ++from;
  return from;
}

std::unique_ptr<Route> make_trace_route(Session& session, u32 frame) {
  const stream::TraceSamples* samples = session.recording().trace_samples();
  if (!samples) fail("The recording is no full trace");
  if (session.profile().inputs.size() > 1) fail("Only one trace at a time can be walked");
  const u32 location = session.profile().frames[frame].location;
  const symbols::Object* object = session.profile().locations[location].object;
  const symbols::Symbol* goal =
      object ? object->symbol_at(session.profile().places[location].address) : nullptr;
  const auto is_goal = [&](const profile::Location& other) {
    return other.object == object &&
           (!goal || object->symbol_at(object->address_of(other.offset)) == goal);
  };
  std::optional<TracedPath> path = profile::find_traced_path(
      samples->trace(), session.event(),
      {session.request().samples_of(session.recording()), session.settings().covers(), is_goal},
      session.progress());
  if (!path) fail("No traced branch leads into this function");
  path->profile.origins = session.profile().origins;
  path->profile = symbolized(path->profile, session.profile().naming, session.progress());
  return std::make_unique<TraceRoute>(session, std::move(*path));
}

}  // namespace bt::tui
