// JSON lines whose counts add up across hosts. docs/fleet.md is their schema.
#include <map>

#include "analysis/branches/branch_sites.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "profile/selection.h"
#include "profile/symbolize/symbolize.h"
#include "views/export/formats.h"

namespace bt::exports {
namespace {

using profile::Frame;

std::string as_json(std::string_view text) {
  TextBuffer out;
  append_json_string(text, out);
  return std::string(out.view());
}

// The columns that both kinds of row have.
class Columns {
 public:
  Columns(const profile::Profile& profile, std::string_view label)
      : profile_(profile), label_(label) {
    for (const profile::Location& location : profile_.locations) {
      const auto [entry, is_new] = build_ids_.try_emplace(location.object);
      if (is_new && location.object) entry->second = build_id_of(*location.object).hex();
    }
  }

  // Code without a name keeps its address, by which it can be named later.
  std::string function(const Frame& frame) const {
    return frame.function ? profile_.texts[frame.name()] : profile_.unnamed(frame, true);
  }

  void write_context(u32 context, JsonWriter& json) const {
    const profile::Origin& origin = profile_.origin_of(context);
    json.member("label", label_).member("host", profile_.inputs[origin.input].host);
    json.member("event", profile_.events[profile_.contexts[context].event].name);
  }

  void write_location(const std::string& prefix, u32 number, JsonWriter& json) const {
    const profile::Place& place = profile_.places[number];
    const Frame& frame = profile_.frames[place.shown_frame];
    json.member(prefix + "object", profile_.texts[place.object]);
    json.member(prefix + "build_id", build_ids_.at(profile_.locations[number].object));
    json.member(prefix + "address", fmt::format("{:#x}", place.address));
    json.member(prefix + "function", function(frame));
    json.member(prefix + "file", base_name(profile_.texts[frame.path]));
    json.member(prefix + "path", profile_.texts[frame.path]).member(prefix + "line", frame.line);
    json.member(prefix + "function_line", frame.first_line);
  }

 private:
  const profile::Profile& profile_;
  std::string_view label_;
  absl::flat_hash_map<const symbols::Object*, std::string> build_ids_;
};

struct EdgeRow {
  u32 context = 0;
  profile::Edge edge;
  analysis::BranchKind kind = analysis::BranchKind::kUnknown;
  profile::BranchTally taken;
  std::optional<u64> not_taken;
};

// A branch that was never taken has ends that the profile lacks: all ends go to `locations`.
std::vector<EdgeRow> find_edges(profile::Profile profile,
                                std::vector<profile::Location>& locations) {
  absl::flat_hash_map<profile::Location, u32> numbers;
  const auto number_of = [&](const profile::Location& location) {
    const auto [entry, is_new] = numbers.try_emplace(location, locations.size());
    if (is_new) locations.push_back(location);
    return entry->second;
  };
  std::map<u32, std::vector<std::pair<profile::Transfer, u64>>> by_context;
  for (const auto& counted : profile.transfers)
    by_context[counted.first.context].push_back(counted);

  // A trace's runs belong to no one context; the transfers' own ranges do.
  if (by_context.size() > 1) profile.runs = {};

  std::vector<EdgeRow> rows;
  for (auto& [context, transfers] : by_context) {
    profile.transfers = std::move(transfers);
    absl::flat_hash_map<std::pair<profile::Location, profile::Location>, profile::BranchTally>
        tallies;
    for (const auto& [transfer, count] : profile.transfers)
      tallies[{profile.locations[profile.edges[transfer.edge].from],
               profile.locations[profile.edges[transfer.edge].to]}] +=
          profile::BranchTally::of(transfer.flags(), count);
    for (const analysis::BranchSite& site : analysis::find_branch_sites(profile)) {
      u64 not_taken = site.not_taken.total();
      for (const auto& [target, count] : site.targets) {
        const profile::Edge edge{number_of(site.place), number_of(target)};
        rows.push_back({context, edge, site.kind, tallies[{site.place, target}]});
        if (site.shows_not_taken) rows.back().not_taken = std::exchange(not_taken, 0);
      }
    }
  }
  return rows;
}

std::string_view name_of(analysis::BranchKind kind) {
  constexpr std::string_view kNames[] = {"",     "cond",          "jump",   "indirect-jump",
                                         "call", "indirect-call", "return", "other"};
  return kNames[static_cast<size_t>(kind)];
}

}  // namespace

void write_stack_rows(const profile::Profile& profile, std::string_view label, WholeFile& file) {
  const Columns columns(profile, label);
  const analysis::Ranking contexts = analysis::rank_contexts(profile);
  const analysis::Ranking locations = analysis::rank_locations(profile);

  // Callers that would read the same are the same.
  Interner<std::string> interned;
  std::vector<std::tuple<u32, u32, u32>> callers(profile.frames.size());
  parallel_ranges(callers.size(), 4096, [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) {
      const Frame& frame = profile.frames[i];
      callers[i] = {interned.intern(as_json(columns.function(frame))),
                    interned.intern(as_json(base_name(profile.texts[frame.path]))), frame.line};
    }
  });
  const std::vector<std::string> texts = interned.take();
  const auto text_ranks =
      analysis::Ranking::of(texts.size(), [&](u32 i) { return std::string_view(texts[i]); });
  const auto frames = analysis::Ranking::of(callers.size(), [&](u32 i) {
    const auto [function, file_name, line] = callers[i];
    return std::tuple(text_ranks.rank_of[function], text_ranks.rank_of[file_name], line);
  });

  const analysis::SpelledStacks stacks(profile.stacks, [&](const auto& stack, auto& words) {
    const auto add = [&](u32 location) {
      const profile::Place& place = profile.places[location];
      for (u32 i = 0; i < place.frame_count; ++i)
        words.push_back(frames.rank_of[place.first_frame + i]);
    };
    words.assign({contexts.rank_of[stack.context()], locations.rank_of[stack.location()]});
    for (const u32 location : stack.locations()) add(location);
  });
  print_in_parallel(stacks.rows().size(), file, [&](size_t i, TextBuffer& out) {
    const auto& [words, sum] = *stacks.rows()[i];
    const Sequence stack = words.subspan(2);
    JsonWriter json(out);
    columns.write_context(contexts.examples[words[0]], json.begin_object());
    json.member("comm", profile.origin_of(contexts.examples[words[0]]).comm);
    columns.write_location("", locations.examples[words[1]], json);
    json.member("samples", sum.weight.samples).member("period", sum.weight.period);
    json.key("stack").begin_array();
    for (const u32 frame : stack) json.literal(texts[std::get<0>(callers[frames.examples[frame]])]);
    json.end_array().key("stack_files").begin_array();
    for (const u32 frame : stack) json.literal(texts[std::get<1>(callers[frames.examples[frame]])]);
    json.end_array().key("stack_lines").begin_array();
    for (const u32 frame : stack) json.value(std::get<2>(callers[frames.examples[frame]]));
    json.end_array().end_object();
  });
}

void write_branch_rows(const profile::Profile& loaded, const names::CodeFilter& filter,
                       std::string_view label, WholeFile& file) {
  std::vector<profile::Location> ends;
  std::vector<EdgeRow> rows = find_edges(loaded, ends);
  Progress unseen(false);
  const profile::Profile profile = symbolized({.inputs = loaded.inputs,
                                               .events = loaded.events,
                                               .origins = loaded.origins,
                                               .objects = loaded.objects,
                                               .contexts = loaded.contexts,
                                               .locations = std::move(ends)},
                                              loaded.naming, unseen);
  const std::vector<bool> covered = frames_covered(profile, filter);
  std::erase_if(rows, [&](const EdgeRow& row) {
    return !covered[profile.frame_at(row.edge.from)] && !covered[profile.frame_at(row.edge.to)];
  });
  const analysis::Ranking contexts = analysis::rank_contexts(profile);
  const analysis::Ranking locations = analysis::rank_locations(profile);
  std::ranges::sort(rows, {}, [&](const EdgeRow& row) {
    return std::array{contexts.rank_of[row.context], locations.rank_of[row.edge.from],
                      locations.rank_of[row.edge.to]};
  });
  const Columns columns(profile, label);
  print_in_parallel(rows.size(), file, [&](size_t i, TextBuffer& out) {
    const auto& [context, edge, kind, taken, not_taken] = rows[i];
    JsonWriter json(out);
    columns.write_context(context, json.begin_object());
    columns.write_location("from_", edge.from, json);
    columns.write_location("to_", edge.to, json);
    json.member("kind", name_of(kind));
    json.member("taken", taken.executions).member("not_taken", not_taken);
    json.member("predicted", taken.predicted).member("mispredicted", taken.mispredicted);
    json.member("timed", taken.timed).member("cycles", taken.cycles).end_object();
  });
}

}  // namespace bt::exports
