#pragma once

#include "analysis/annotate/disassembly.h"
#include "views/tui/route.h"

namespace bt::tui {

// What the walk can show of some code: a source file, else its instructions, else its name alone.
struct Document {
  size_t order = 0;  // of first use, which keeps excerpts in their places from step to step
  std::string name;
  const source::File* file = nullptr;
  std::vector<analysis::CodeLine> code;
  std::string only_row;

  size_t size() const { return file ? file->text.line_count() : std::max<size_t>(code.size(), 1); }
};

// A spot as a row of a document.
struct Point {
  const Document* document = nullptr;
  size_t row = 0;
  std::string function;  // and what it is inlined into
  u32 first_line = 0;    // of that function; 0 if the row is not in its text
  std::string problem;   // with its source or code
};

class Documents {
 public:
  Documents(const profile::Profile& profile, source::Finder& finder, isa::Syntax syntax,
            const text::Appearance& appearance)
      : profile_(profile), finder_(finder), syntax_(syntax), appearance_(appearance) {}

  Point point_of(Spot spot, bool prefers_code);

 private:
  using Key = std::tuple<const void*, u64, std::string>;

  Document& document(const Key& key);
  std::string function_of(u32 frame) const;
  bool place_in_source(Spot spot, Point& point);
  void place_in_code(Spot spot, Point& point);
  void place_by_name(Spot spot, Point& point);

  const profile::Profile& profile_;
  source::Finder& finder_;
  isa::Syntax syntax_;
  text::Appearance appearance_;
  std::map<Key, Document> documents_;
};

}  // namespace bt::tui
