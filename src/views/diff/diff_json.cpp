#include "base/json_writer.h"
#include "views/diff/diff.h"

namespace bt::diff {
namespace {

std::string_view key_of(Side side) { return side == kOld ? "old" : "new"; }

void write_cost(const Change& change, Side side, JsonWriter& json) {
  json.member("samples", change.sums[side].weight.samples);
  json.member("period", change.sums[side].weight.period).member("percent", change.percents[side]);
}

void write_verdict(const Change& change, JsonWriter& json) {
  json.member("change_percent", change.percent()).member("p_value", change.chance);
  json.member("noise", change.is_noise);
}

// Calls `more(side)` inside the object of each side that has the row.
void write_names(const Names& names, JsonWriter& json, const auto& more) {
  json.member("function", names.latest().function);
  if (names.latest().line_offset) json.member("line_offset", names.latest().line_offset);
  for (const Side side : kSides) {
    const std::optional<CodeName>& name = names.sides[side];
    json.key(key_of(side));
    if (!name) {
      json.null();
      continue;
    }
    json.begin_object().member("object", name->object);
    if (!name->file.empty()) json.member("file", name->file);
    if (name->line) json.member("line", name->line);
    more(side);
    json.end_object();
  }
}

void write_costs(std::string_view key, const std::vector<CostRow>& rows, JsonWriter& json) {
  json.key(key).begin_array();
  for (const CostRow& row : rows) {
    write_names(row.names, json.begin_object(),
                [&](Side side) { write_cost(row.change, side, json); });
    write_verdict(row.change, json);
    json.end_object();
  }
  json.end_array();
}

void write_rate(std::string_view key, const std::optional<RateChange>& rate, JsonWriter& json) {
  if (!rate) return void(json.key(key).null());
  json.key(key).begin_object();
  for (const Side side : kSides) json.member(key_of(side), rate->percents[side]);
  json.member("change", rate->points()).member("p_value", rate->chance);
  json.member("noise", rate->is_noise).end_object();
}

void write_branches(const std::vector<BranchRow>& rows, JsonWriter& json) {
  json.key("branches").begin_array();
  for (const BranchRow& row : rows) {
    write_names(row.names, json.begin_object(),
                [&](Side side) { json.member("executions", row.executions[side]); });
    json.member("kind", row.kind).member("turned", row.is_turned);
    write_rate("taken_percent", row.taken, json);
    write_rate("mispredicted_percent", row.mispredicted, json);
    json.member("mispredicts_modelled", row.is_modelled);
    json.end_object();
  }
  json.end_array();
}

}  // namespace

void print_json(const Diff& diff, TextBuffer& out) {
  JsonWriter json(out);
  json.begin_object().member("shares", diff.scale.compares_shares());
  json.member("children", diff.children).key("total").begin_object();
  for (const Side side : kSides) {
    const Subject& subject = diff.subjects[side];
    json.key(key_of(side)).begin_object().member("recording", subject.inputs[0].name);
    json.member("recordings", subject.inputs.size()).member("event", subject.event().name);
    write_cost(diff.total, side, json);
    json.end_object();
  }
  write_verdict(diff.total, json);
  json.end_object();
  if (diff.functions) write_costs("functions", *diff.functions, json);
  if (diff.lines) write_costs("lines", *diff.lines, json);
  if (diff.branches) write_branches(*diff.branches, json);
  json.end_object();
}

}  // namespace bt::diff
