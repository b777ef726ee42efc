#include "views/web/sections.h"

namespace bt::web {
namespace {

// The waits with a function, or a line of it, anywhere on their stack.
struct WaitsThrough {
  const profile::Frame* frame = nullptr;
  u64 period = 0;
  const profile::Stack* last = nullptr;  // so that recursion counts once
};

void write_waits_by(const profile::Profile& waits, const std::vector<bool>& covered, bool by_line,
                    SharedTables& tables, JsonWriter& json) {
  absl::flat_hash_map<std::tuple<const profile::Function*, u32, u32>, WaitsThrough> sums;
  for (const profile::Stack& stack : waits.stacks) {
    for (const u32 location : stack.locations()) {
      for (const profile::Frame& frame : waits.frames_at(location)) {
        if (!frame.function || !covered[&frame - waits.frames.data()] || (by_line && !frame.line))
          continue;
        WaitsThrough& sum = sums[{frame.function, by_line * frame.path, by_line * frame.line}];
        if (!sum.frame || analysis::is_better_example(waits, frame, *sum.frame)) sum.frame = &frame;
        if (std::exchange(sum.last, &stack) != &stack) sum.period += stack.weight().period;
      }
    }
  }
  std::vector<std::pair<analysis::CodePlace, u64>> rows;
  rows.reserve(sums.size());
  for (const auto& [key, sum] : sums)
    rows.emplace_back(analysis::code_place_of(waits, *sum.frame), sum.period);
  std::ranges::sort(rows, {}, [](const auto& row) {
    return std::tie(row.first.identity, row.first.path, row.first.line);
  });
  json.begin_array();
  for (const auto& [place, period] : rows)
    json.begin_object().member("place", tables.place(place)).member("period", period).end_object();
  json.end_array();
}

}  // namespace

void write_waits(const Page& page, SharedTables& tables, JsonWriter& json) {
  json.key("waits");
  // As the page's own event, they are in every figure already.
  if (!page.waits || page.samples.event().attr.is_off_cpu) return void(json.null());
  const std::vector<bool> covered = frames_covered(*page.waits, page.filter());
  write_waits_by(*page.waits, covered, false, tables, json.begin_object().key("functions"));
  write_waits_by(*page.waits, covered, true, tables, json.key("lines"));
  json.end_object();
}

}  // namespace bt::web
