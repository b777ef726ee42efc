#pragma once

#include <set>

#include "analysis/code_place.h"
#include "base/interner.h"
#include "base/json_writer.h"
#include "base/serial_numbers.h"
#include "binary/source/finder.h"

namespace bt::web {

// The texts, source files, functions and places that the sections of a page refer to by number.
// They are numbered as they are first used, so the order of use must not depend on timing.
class SharedTables {
 public:
  static constexpr i32 kNone = -1;
  // The page can show the source of each of its places: this many lines before it and after.
  static constexpr u32 kFewLines = 3;
  static constexpr u32 kManyLines = 14;

  SharedTables(source::Search search, bool with_source);

  source::Finder& finder() { return finder_; }
  u32 text(std::string_view words) { return texts_(words); }
  // `path` is printable.
  i32 file(std::string_view path);
  // Puts these lines of the file into the page.
  i32 show(const source::File& file, u32 first_line, u32 last_line);

  // Why the page lacks or doubts the text of a file, which may be null; else empty.
  std::string problem_of(const source::File* source) const;

  // Of the place, which stands for the function if it is its first.
  i32 function(const analysis::CodePlace& place);
  // Without a line, it reads as `name`, or else by its function and address.
  u32 place(const analysis::CodePlace& place, u32 context = kFewLines, std::string_view name = "");

  // As members of the open object, once all sections are written.
  void write(JsonWriter& json) const;

 private:
  struct File {
    const source::File* source = nullptr;
    std::set<u32> lines;
    std::string label;
  };
  struct Function {
    u32 name = 0;
    u32 object = 0;
    i32 file = kNone;
    u32 line = 0;
  };
  struct Place {
    u32 name = 0;
    i32 function = kNone;
    i32 file = kNone;
    u32 line = 0;
    bool inlined = false;

    BT_COMPARED_BY(Place, name, function, file, line, inlined)
  };

  i32 show_around(const analysis::CodePlace& place, u32 context);
  void write_runs(const File& file, JsonWriter& json) const;

  source::Finder finder_;
  bool with_source_;
  StringTable texts_;
  StringTable paths_;
  std::vector<File> files_;
  absl::flat_hash_map<std::pair<const symbols::Object*, std::string>, const source::File*> found_;
  absl::flat_hash_map<std::string, i32> function_numbers_;
  std::vector<Function> functions_;
  SerialNumbers<Place> places_;
};

}  // namespace bt::web
