#include "binary/names/spelling.h"
#include "views/web/sections.h"

namespace bt::web {
namespace {

// This keeps the page of a large program small, and quick to open.
constexpr size_t kMostBoxes = 120'000;

// For each name and profile, a frame of each function that goes by it.
using Bearers = std::vector<std::vector<std::pair<size_t, u32>>>;

Bearers find_bearers(std::span<const profile::Profile* const> profiles,
                     const flame::NameTable& table) {
  Bearers bearers(table.names().size());
  for (size_t which = 0; which < profiles.size(); ++which) {
    const profile::Profile& profile = *profiles[which];
    for (u32 number = 0; number < profile.frames.size(); ++number) {
      const profile::Frame& frame = profile.frames[number];
      if (!frame.function) continue;
      auto& known = bearers[table.name_of(which, number)];
      const auto same = std::ranges::find_if(known, [&](const auto& each) {
        return each.first == which && profile.frames[each.second].function == frame.function;
      });
      if (same == known.end())
        known.emplace_back(which, number);
      else if (analysis::is_better_example(profile, frame, profile.frames[same->second]))
        same->second = number;
    }
  }
  return bearers;
}

}  // namespace

FlameWriter::FlameWriter(std::vector<const profile::Profile*> profiles,
                         const flame::FlameOptions& options)
    : profiles_(std::move(profiles)), table_(profiles_, options) {}

i32 FlameWriter::number_of(u32 name) {
  const auto [entry, is_new] = numbers_.try_emplace(name, used_.size());
  if (is_new) used_.push_back(name);
  return entry->second;
}

void FlameWriter::write_trees(size_t sides, const Columns& more, JsonWriter& json) {
  using flame::Box;
  for (const bool inverted : {false, true}) {
    const analysis::SpelledStacks first = table_.stacks(0, inverted);
    const std::unique_ptr<const analysis::SpelledStacks> second(
        sides > 1 ? new analysis::SpelledStacks(table_.stacks(1, inverted)) : nullptr);
    const std::array stacks{&first, second.get()};
    const flame::FlameTree tree =
        flame::build_flame_tree(std::span(stacks).first(sides), kMostBoxes);
    const auto column = [&](std::string_view name, const auto& cell) {
      write_column(name, tree.boxes, cell, json);
    };
    json.key(inverted ? "inverted" : "callersFirst").begin_object();
    column("name", [&](const Box& box) { return number_of(box.name); });
    column("depth", &Box::depth);
    column("start", &Box::start);
    column("total", &Box::width);
    column("self", [](const Box& box) { return box.selves[0].weight.period; });
    column("samples", [](const Box& box) { return box.totals[0].weight.samples; });
    if (more) more(tree);
    json.member("leastWidth", tree.least_width).end_object();
  }
}

void FlameWriter::write_names(const FunctionOf& function_of, SharedTables& tables,
                              JsonWriter& json) const {
  const std::vector<flame::Name>& names = table_.names();
  const Bearers bearers = find_bearers(profiles_, table_);
  // A name that several functions share leads to none of them.
  const auto only_function = [&](u32 name) {
    const auto& frames = bearers[name];
    if (frames.empty() ||
        std::ranges::adjacent_find(frames, {}, &std::pair<size_t, u32>::first) != frames.end())
      return SharedTables::kNone;
    const i32 number = function_of(frames[0].first, frames[0].second);
    const bool agree = std::ranges::all_of(
        frames, [&](const auto& each) { return function_of(each.first, each.second) == number; });
    return agree ? number : SharedTables::kNone;
  };
  const auto column = [&](std::string_view title, const auto& cell) {
    write_column(title, used_, cell, json);
  };
  column("names", [&](u32 name) { return tables.text(names[name].text); });
  column("shortNames",
         [&](u32 name) { return tables.text(names::shortened_name(names[name].text)); });
  column("kinds", [&](u32 name) { return static_cast<int>(names[name].kind); });
  column("functions", only_function);
}

void write_flame(const Page& page, SharedTables& tables, JsonWriter& json) {
  const profile::Profile chosen = select(page.samples, {.code = page.filter()});
  std::vector<const profile::Profile*> profiles{&chosen};
  const profile::Profile timed =
      page.timed ? select(*page.timed, {.code = page.filter()}) : profile::Profile();
  if (page.timed) profiles.push_back(&timed);
  FlameWriter flames(profiles, {});
  write_timeline(page, timed, 1, flames, json);
  flames.write_trees(1, nullptr, json.key("flame").begin_object());
  flames.write_names(
      [&](size_t which, u32 frame) {
        return tables.function(
            analysis::code_place_of(*profiles[which], profiles[which]->frames[frame]));
      },
      tables, json);
  json.end_object();
}

}  // namespace bt::web
