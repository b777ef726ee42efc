#include "views/web/shared_tables.h"

#include "base/path.h"
#include "base/text.h"

namespace bt::web {

using State = source::File::State;

SharedTables::SharedTables(source::Search search, bool with_source)
    : finder_(std::move(search)), with_source_(with_source) {
  texts_("");
}

i32 SharedTables::file(std::string_view path) {
  if (path.empty()) return kNone;
  const u32 number = paths_(normal_path(path));
  files_.resize(paths_.texts().size());
  return static_cast<i32>(number);
}

i32 SharedTables::show(const source::File& source, u32 first_line, u32 last_line) {
  const i32 number = file(printable(source.recorded_path));
  if (number == kNone) return number;
  File& shown = files_[number];
  // Two builds can share a path. If it does not fit one of them, its text would mislead.
  if (!shown.source || !shown.source->found() || source.state == State::kDifferent)
    shown.source = &source;
  for (u64 line = first_line; line <= last_line; ++line) shown.lines.insert(line);
  return number;
}

i32 SharedTables::show_around(const analysis::CodePlace& place, u32 context) {
  if (!place.line || place.path.empty()) return kNone;
  const source::File*& source = found_[{place.object, place.path}];
  if (!source)
    source = &finder_.find(place.object, place.address - place.is_return_address, place.path);
  const u64 line = place.line;
  const u64 end = source->found() ? std::max<u64>(source->text.line_count(), line) : UINT32_MAX;
  const i32 number =
      show(*source, line > context ? line - context : 1, std::min(line + context, end));
  if (number != kNone && place.file.size() > files_[number].label.size())
    files_[number].label = place.file;
  return number;
}

i32 SharedTables::function(const analysis::CodePlace& place) {
  if (place.identity.empty()) return kNone;
  const auto [entry, is_new] = function_numbers_.try_emplace(place.identity, functions_.size());
  if (is_new) functions_.push_back({text(place.label), text(place.object_name)});
  if (Function& function = functions_[entry->second]; function.file == kNone) {
    function.file = show_around(place, kFewLines);
    function.line = place.line;
  }
  return entry->second;
}

u32 SharedTables::place(const analysis::CodePlace& place, u32 context, std::string_view name) {
  std::string shown = place.line ? place.label : std::string(name);
  if (!place.line && shown.empty()) {
    shown = place.label;
    append_item(shown, fmt::format("{:#x} in {}", place.address, place.object_name), " ");
  }
  const Place made{text(shown.empty() ? "[unknown]" : shown), function(place),
                   show_around(place, context), place.line, place.inlined};
  return places_(made);
}

void SharedTables::write_runs(const File& file, JsonWriter& json) const {
  const bool has_text = with_source_ && file.source && file.source->state != State::kDifferent;
  json.key("runs").begin_array();
  for (const u32 line : file.lines) {
    if (!file.lines.contains(line - 1))
      json.begin_object().member("first", line).key("lines").begin_array();
    json.value(has_text ? file.source->text.line(line) : "");
    if (!file.lines.contains(line + 1)) json.end_array().end_object();
  }
  json.end_array();
}

std::string SharedTables::problem_of(const source::File* source) const {
  if (!with_source_) return "This report was written without source text.";
  return source ? source->problem() : "";
}

void SharedTables::write(JsonWriter& json) const {
  json.key("texts").array(texts_.texts()).key("functions").begin_array();
  for (const Function& function : functions_) {
    json.begin_object().member("name", function.name).member("object", function.object);
    json.member("file", function.file).member("line", function.line).end_object();
  }
  json.end_array().key("places").begin_array();
  for (const Place& place : places_.values) {
    json.begin_object().member("name", place.name).member("fn", place.function);
    json.member("file", place.file).member("line", place.line);
    json.member("inlined", place.inlined).end_object();
  }
  json.end_array().key("files").begin_array();
  for (size_t number = 0; number < files_.size(); ++number) {
    const File& file = files_[number];
    const std::string& path = paths_.texts()[number];
    json.begin_object().member("path", path);
    json.member("label", file.label.empty() ? base_name(path) : file.label);
    json.member("problem", problem_of(file.source));
    write_runs(file, json);
    json.end_object();
  }
  json.end_array();
}

}  // namespace bt::web
