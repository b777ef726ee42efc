#include "views/web/comparison_page.h"

#include "base/text.h"
#include "views/web/sections.h"

namespace bt::web {
namespace {

using diff::BothSides;
using diff::CodeKey;
using diff::CostRow;
using diff::kNew;
using diff::kOld;

constexpr size_t kMostListings = 600;
// A line number is any number that the debug information claims.
constexpr u32 kMostListedLines = 5000;

CodeKey function_of_line(const CodeKey& line) {
  return {line.object, line.function, line.namesake};
}

// Rounded far below what is shown, as the digits would only make the page larger.
double rounded_percent(double percent) { return std::round(percent * 1e6) / 1e6; }

void write_change(const diff::Change& change, JsonWriter& json) {
  json.begin_object().member("before", change.percents[kOld]);
  json.member("after", change.percents[kNew]).member("isNoise", change.is_noise).end_object();
}

class ComparisonWriter {
 public:
  ComparisonWriter(const ComparisonPage& page, JsonWriter& json)
      : page_(page), json_(json), tables_({}, page.with_source) {}

  void write() {
    write_sides();
    write_functions();
    write_flame_graphs();
    tables_.write(json_);
  }

 private:
  struct Function {
    i32 number = 0;
    diff::Change own;
    std::vector<const CostRow*> lines;
  };

  std::vector<CostRow> compare(diff::CostOptions options) const {
    return compare_costs(page_.subjects, page_.matcher, page_.scale, options);
  }

  void write_sides() {
    const auto& totals = page_.scale.totals();
    json_.member("version", BACKTRAIL_VERSION).member("filters", page_.filters);
    json_.member("comparesShares", page_.scale.compares_shares()).key("sides").begin_array();
    for (const diff::Side side : diff::kSides) {
      const profile::Profile& subject = page_.subjects[side];
      json_.begin_object().member("event", subject.event().name);
      write_column("inputs", subject.inputs, &profile::Input::name, json_);
      json_.member("isClock", subject.event().attr.is_clock());
      json_.member("period", totals[side].weight.period / subject.inputs.size());
      json_.member("hasChains", subject.event().attr.has_call_chain()).end_object();
    }
    write_change(page_.scale.judge(totals, 1), json_.end_array().key("whole"));
    json_.key("warnings").begin_array();
    for (const Diagnostic& warning : page_.warnings)
      if (warning.kind == Diagnostic::Kind::kWarning) json_.value(printable(warning.text));
    json_.end_array();
  }

  void find_examples() {
    for (const diff::Side side : diff::kSides) {
      const profile::Profile& profile = page_.subjects[side];
      for (u32 number = 0; number < profile.frames.size(); ++number) {
        const profile::Frame& frame = profile.frames[number];
        for (const CodeKey& key :
             {page_.matcher.line_key(side, number), page_.matcher.function_key(side, number)}) {
          const profile::Frame*& example = examples_[key][side];
          if (!example || analysis::is_better_example(profile, frame, *example)) example = &frame;
        }
      }
    }
  }

  void write_functions() {
    find_examples();
    std::vector<CostRow> rows = compare({.children = true});
    const std::vector<CostRow> lines = compare({.by_line = true});
    for (const CostRow& row : compare({})) functions_[row.key].own = row.change;
    for (const CostRow& row : lines) functions_[function_of_line(row.key)].lines.push_back(&row);
    std::ranges::stable_sort(rows, {}, [this](const CostRow& row) {
      const diff::Change& own = functions_[row.key].own;
      return std::tuple(own.is_noise, -std::abs(own.percent()), -own.percents[kNew]);
    });
    json_.key("rows").begin_array();
    size_t listings = 0;
    for (i32 number = 0; const CostRow& row : rows) {
      Function& function = functions_[row.key];
      function.number = number++;
      const diff::CodeName& name = row.names.latest();
      json_.begin_object().member("object", tables_.text(name.object)).key("name");
      json_.value(tables_.text(
          name.file.empty() ? name.function : fmt::format("{} ({})", name.function, name.file)));
      json_.member("isNew", !row.names.sides[kOld]).member("isGone", !row.names.sides[kNew]);
      write_change(function.own, json_.key("self"));
      write_change(row.change, json_.key("total"));
      const auto has_line = [](const CostRow* line) { return line->names.latest().line; };
      if (std::ranges::any_of(function.lines, has_line) && listings++ < kMostListings)
        write_listing(row.key, function.lines);
      json_.end_object();
    }
    json_.end_array();
  }

  const source::File& file_of(diff::Side side, const profile::Frame& frame) const {
    const analysis::CodePlace place = analysis::code_place_of(page_.subjects[side], frame);
    return page_.sources.find(place.object, place.address - place.is_return_address, place.path);
  }

  // A file that was edited since is another version, whose line would be a plausible lie.
  std::string text_of(const source::File& file, u32 line) const {
    return page_.with_source && file.state <= source::File::State::kUnchecked ? file.text.line(line)
                                                                              : "";
  }

  void write_line(BothSides<u32> numbers, std::string_view text, const CostRow* row) {
    json_.begin_object().key("numbers").array(numbers).member("text", text);
    if (row) write_change(row->change, json_.key("change"));
  }

  // The text of the newer side that has it, and then the lines with a cost that are not in it.
  void write_listing(const CodeKey& function, std::vector<const CostRow*> lines) {
    const diff::Side side = examples_.at(function)[kNew] ? kNew : kOld;
    const profile::Frame& frame = *examples_.at(function)[side];
    json_.key("listing").begin_object().key("lines").begin_array();
    const source::File* file = frame.line ? &file_of(side, frame) : nullptr;
    if (file && frame.line_owner == frame.function) write_text(side, frame, *file, lines);
    json_.end_array().member("path", file ? printable(file->recorded_path) : "");
    json_.member("problem", tables_.problem_of(file));
    json_.key("others").begin_array();
    for (const CostRow* row : lines) {
      const diff::Side latest = row->names.sides[kNew] ? kNew : kOld;
      const diff::CodeName& name = row->names.latest();
      const auto line_on = [&](diff::Side one) {
        return row->names.sides[one] ? row->names.sides[one]->line : 0;
      };
      write_line(
          {line_on(kOld), line_on(kNew)},
          name.line ? text_of(file_of(latest, *examples_.at(row->key)[latest]), name.line) : "",
          row);
      json_.member("file", name.file).end_object();
    }
    json_.end_array().end_object();
  }

  // Takes the lines that it shows out of `lines`.
  void write_text(diff::Side side, const profile::Frame& frame, const source::File& file,
                  std::vector<const CostRow*>& lines) {
    const profile::Profile& profile = page_.subjects[side];
    absl::flat_hash_map<i64, const CostRow*> unplaced;
    u32 last = 0;
    for (const CostRow* row : lines) {
      if (row->key.line_file || row->key.line == CodeKey::kNoLine) continue;
      unplaced[row->key.line] = row;
      for (const auto& name : row->names.sides)
        if (name) last = std::max(last, name->line_offset.value_or(0));
    }
    const u32 first = frame.line - frame.line_offset;
    for (u32 offset = 0; offset <= std::min(last + SharedTables::kFewLines, kMostListedLines);
         ++offset) {
      const auto found = unplaced.extract(
          page_.matcher.line_key(side, profile.texts[profile.places[frame.location].object],
                                 profile.texts[frame.name()], offset));
      const CostRow* row = found ? found.mapped() : nullptr;
      if (!row && first + offset > file.text.line_count()) continue;
      BothSides<u32> numbers{row && row->names.sides[kOld] ? row->names.sides[kOld]->line : 0, 0};
      numbers[side] = first + offset;
      write_line(numbers, text_of(file, first + offset), row);
      json_.end_object();
      std::erase(lines, row);
    }
  }

  void write_flame_graphs() {
    FlameWriter flames({&page_.subjects[kOld], &page_.subjects[kNew]}, {.across_builds = true});
    const auto write_changes = [this](const flame::FlameTree& tree) {
      std::vector<diff::Change> changes;
      changes.reserve(tree.boxes.size());
      for (const flame::Box& box : tree.boxes)
        changes.push_back(page_.scale.judge(box.totals, tree.boxes.size()));
      for (const diff::Side side : diff::kSides)
        write_column(
            side == kOld ? "before" : "after", changes,
            [side](const diff::Change& change) { return rounded_percent(change.percents[side]); },
            json_);
      write_column("isNoise", changes, &diff::Change::is_noise, json_);
    };
    flames.write_trees(2, write_changes, json_.key("flame").begin_object());
    flames.write_names(
        [this](size_t side, u32 frame) {
          const auto found =
              functions_.find(page_.matcher.function_key(static_cast<diff::Side>(side), frame));
          return found == functions_.end() ? SharedTables::kNone : found->second.number;
        },
        tables_, json_);
    json_.end_object();
  }

  const ComparisonPage& page_;
  JsonWriter& json_;
  SharedTables tables_;
  absl::flat_hash_map<CodeKey, Function> functions_;
  absl::flat_hash_map<CodeKey, BothSides<const profile::Frame*>> examples_;  // of lines too
};

}  // namespace

void write_comparison(const ComparisonPage& page, WholeFile& file) {
  TextBuffer data;
  JsonWriter json(data);
  ComparisonWriter(page, json.begin_object()).write();
  json.end_object();
  write_document(data.view(), file);
}

}  // namespace bt::web
