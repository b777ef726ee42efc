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
  if (path.empty()) return kNoFile;
  const u32 number = paths_(normal_path(path));
  files_.resize(paths_.texts().size());
  return static_cast<i32>(number);
}

i32 SharedTables::show(const source::File& source, u32 first_line, u32 last_line) {
  const i32 number = file(printable(source.recorded_path));
  if (number == kNoFile) return number;
  File& shown = files_[number];
  // Two builds can share a path. If it does not fit one of them, its text would mislead.
  if (!shown.source || !shown.source->found() || source.state == State::kDifferent)
    shown.source = &source;
  for (u64 line = first_line; line <= last_line; ++line) shown.lines.insert(line);
  return number;
}

u32 SharedTables::label(const analysis::Vocabulary& vocabulary, const analysis::Label& label) {
  const auto& texts = vocabulary.profile.texts;
  Label made{.inlined = label.inlined, .is_gap = label.form == analysis::Label::Form::kGap};
  if (label.form == analysis::Label::Form::kNameLine) {
    made.name = text(texts[label.name]);
    made.file = file(texts[label.file]);
    made.line = label.number;
  } else {
    analysis::Label plain = label;
    plain.inlined = false;
    made.name = text(vocabulary.text(plain));
  }
  const auto [entry, is_new] = label_numbers_.try_emplace(made, labels_.size());
  if (is_new) labels_.push_back(made);
  return entry->second;
}

void SharedTables::write_label(u32 number, JsonWriter& json) const {
  const Label& label = labels_[number];
  json.begin_object().member("name", label.name).member("file", label.file);
  json.member("line", label.line).member("inlined", label.inlined);
  json.member("isGap", label.is_gap).end_object();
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

void SharedTables::write(JsonWriter& json) const {
  json.key("texts").array(texts_.texts()).key("labels").begin_array();
  for (u32 number = 0; number < labels_.size(); ++number) write_label(number, json);
  json.end_array().key("files").begin_array();
  for (size_t number = 0; number < files_.size(); ++number) {
    const File& file = files_[number];
    json.begin_object().member("path", paths_.texts()[number]);
    json.member("problem", with_source_ && file.source ? file.source->problem() : "");
    write_runs(file, json);
    json.end_object();
  }
  json.end_array();
}

}  // namespace bt::web
