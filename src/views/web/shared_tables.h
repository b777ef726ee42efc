#pragma once

#include <set>

#include "analysis/report/report.h"
#include "base/interner.h"
#include "base/json_writer.h"
#include "binary/source/finder.h"
#include "views/web/page.h"

namespace bt::web {

// The texts, source files and labels that the sections of a page refer to by number.
class SharedTables {
 public:
  static constexpr i32 kNoFile = -1;

  SharedTables(source::Search search, bool with_source);

  source::Finder& finder() { return finder_; }
  u32 text(std::string_view words) { return texts_(words); }
  // `path` is printable.
  i32 file(std::string_view path);
  // Puts these lines of the file into the page.
  i32 show(const source::File& file, u32 first_line, u32 last_line);

  // For a report with whole paths.
  u32 label(const analysis::Vocabulary& vocabulary, const analysis::Label& label);
  void write_label(u32 number, JsonWriter& json) const;

  // As members of the open object, once all sections are written.
  void write(JsonWriter& json) const;

 private:
  struct File {
    const source::File* source = nullptr;
    std::set<u32> lines;
  };
  struct Label {
    u32 name = 0;
    i32 file = kNoFile;
    u64 line = 0;
    bool inlined = false;
    bool is_gap = false;

    BT_COMPARED_BY(Label, name, file, line, inlined, is_gap)
  };

  void write_runs(const File& file, JsonWriter& json) const;

  source::Finder finder_;
  bool with_source_;
  StringTable texts_;
  StringTable paths_;
  std::vector<File> files_;
  absl::flat_hash_map<Label, u32> label_numbers_;
  std::vector<Label> labels_;
};

// Each section writes members of the page's data, from the model that a text view prints.
void write_entries(const Page& page, SharedTables& tables, JsonWriter& json);
void write_annotations(const Page& page, SharedTables& tables, JsonWriter& json);
void write_flame(const Page& page, SharedTables& tables, JsonWriter& json);
void write_branches(const Page& page, SharedTables& tables, JsonWriter& json, Progress& progress);
void write_walks(const Page& page, SharedTables& tables, JsonWriter& json);

// With lines and whole paths in its chains. Its only table is the event's.
analysis::Report report_on(const profile::Profile& profile, analysis::ReportOptions options);

}  // namespace bt::web
