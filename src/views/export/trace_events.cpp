#include "base/error.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "views/export/formats.h"

namespace bt::exports {
namespace {

using namespace analysis::flow;

// Perfetto gets slow well above this.
constexpr u64 kMostSlices = 1'000'000;

bool is_group(const Tree& tree, u32 node) {
  return tree.node(node).label.kind == Label::Kind::kGroup;
}

// For each node, its slices if every repeat shows at most `rounds` rounds and one for the rest.
// A node is made after its children, and so has a higher number.
std::vector<u64> count_slices(const Flow& flow, u64 rounds) {
  u32 last = 0;
  for (const Flow::Thread& thread : flow.threads()) last = std::max(last, thread.root);
  std::vector<u64> counts(last + 1);
  for (u32 node = 0; node <= last; ++node) {
    counts[node] = !is_group(flow.tree(), node);
    for (const Item& item : flow.tree().children(node))
      counts[node] += std::min(item.repeats, rounds) * counts[item.node] + (item.repeats > rounds);
  }
  return counts;
}

u64 choose_rounds(const Flow& flow, Diagnostics& diagnostics) {
  u64 slices = 0;
  for (const u64 rounds : {UINT64_MAX, 10'000UL, 1000UL, 100UL, 10UL, 1UL}) {
    const std::vector<u64> counts = count_slices(flow, rounds);
    slices = 0;
    for (const Flow::Thread& thread : flow.threads()) slices += counts[thread.root];
    if (slices <= kMostSlices) return rounds;
  }
  diagnostics.warn(
      "{} slices may be too many for Perfetto; --from, --depth, --tid and --no-cost make fewer",
      slices);
  return 1;
}

std::string_view category_of(Label::Kind kind) {
  switch (kind) {
    case Label::Kind::kTailCall:
      return "tail call";
    case Label::Kind::kInlined:
      return "inlined";
    case Label::Kind::kInlinedAgain:
      return "inlined (continued)";
    case Label::Kind::kInlinedMaybe:
      return "inlined (or code shared with it)";
    case Label::Kind::kSignalHandler:
      return "signal handler";
    case Label::Kind::kNote:
    case Label::Kind::kCrash:
      return "note";
    default:
      return "call";
  }
}

class EventWriter {
 public:
  EventWriter(const Flow& flow, WholeFile& file, Diagnostics& diagnostics)
      : flow_(flow),
        tree_(flow.tree()),
        widths_(count_slices(flow, UINT64_MAX)),
        rounds_(choose_rounds(flow, diagnostics)),
        file_(file) {}

  void write() {
    json_.begin_object().key("otherData").begin_object();
    json_.member("axis", "one microsecond for each call").end_object();
    json_.key("traceEvents").begin_array();
    for (const Flow::Thread& thread : flow_.threads()) {
      if (thread.pid == thread.tid) write_name("process_name", thread);
      write_name("thread_name", thread);
      write_calls(thread);
    }
    json_.end_array().end_object();
    file_.drain(out_);
  }

 private:
  JsonWriter& begin_event(std::string_view phase, std::string_view name,
                          const Flow::Thread& thread) {
    file_.drain_if_large(out_);
    json_.begin_object().member("ph", phase).member("name", name);
    return json_.member("pid", thread.pid).member("tid", thread.tid);
  }

  void write_name(std::string_view kind, const Flow::Thread& thread) {
    begin_event("M", kind, thread).key("args").begin_object();
    json_.member("name", printable(thread.name)).end_object().end_object();
  }

  void write_cost(const Cost& each, u64 times) {
    json_.member("instructions", each.instructions * times);
    if (flow_.has_times()) json_.member("ns in system calls, as traced", each.in_kernel * times);
  }

  void write_slice(const Tree::Node& node, u64 start, u64 width, const Flow::Thread& thread) {
    const Label& label = node.label;
    begin_event("X", printable(*label.text), thread).member("cat", category_of(label.kind));
    json_.member("ts", start).member("dur", width).key("args").begin_object();
    if (label.line.file)
      json_.member("called at", fmt::format("{}:{}", label.line.file->path, label.line.number));
    if (label.object) json_.member("object", label.object->short_name());
    if (label.start != Label::Start::kSeen)
      json_.member("began", label.start == Label::Start::kResumed ? "before its stack was put aside"
                                                                  : "before the trace");
    if (flow_.options().cost && label.is_call()) {
      write_cost(node.figures.total, 1);
      json_.member("own instructions", node.figures.own);
    }
    json_.end_object().end_object();
  }

  // Without recursion, as a trace can be a million calls deep.
  void write_calls(const Flow::Thread& thread) {
    struct Level {
      std::span<const Item> rest;
      u64 rounds_done = 0;  // of the first item
    };
    u64 now = 0;
    for (std::vector<Level> levels{{tree_.children(thread.root)}}; !levels.empty();) {
      Level& level = levels.back();
      if (level.rest.empty()) {
        levels.pop_back();
        continue;
      }
      const Item item = level.rest[0];
      if (level.rounds_done < std::min(item.repeats, rounds_)) {
        ++level.rounds_done;
        if (!is_group(tree_, item.node))
          write_slice(tree_.node(item.node), now++, widths_[item.node], thread);
        levels.push_back({tree_.children(item.node)});
        continue;
      }
      if (const u64 more = item.repeats - level.rounds_done) {
        begin_event("X", fmt::format("× {} more", more), thread).member("cat", "repeats");
        json_.member("ts", now).member("dur", more * widths_[item.node]).key("args").begin_object();
        if (flow_.options().cost) write_cost(tree_.node(item.node).figures.total, more);
        json_.end_object().end_object();
        now += more * widths_[item.node];
      }
      level = {level.rest.subspan(1)};
    }
  }

  const Flow& flow_;
  const Tree& tree_;
  const std::vector<u64> widths_;
  const u64 rounds_;
  WholeFile& file_;
  TextBuffer out_;
  JsonWriter json_{out_};
};

}  // namespace

void write_trace_events(const Flow& flow, WholeFile& file, Diagnostics& diagnostics) {
  EventWriter(flow, file, diagnostics).write();
}

}  // namespace bt::exports
