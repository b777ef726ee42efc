#include "binary/source/definition.h"

#include <dwarf.h>

#include <algorithm>
#include <cctype>

#include "base/error.h"
#include "base/parallel.h"
#include "base/path.h"
#include "base/text.h"
#include "binary/symbols/dwarf/debug_info.h"
#include "binary/symbols/object.h"

namespace bt::source {
namespace {

using namespace symbols::dwarf;

// What one unit says of the lines of a function.
class UnitLines {
 public:
  // `copies` are in the order of their entries, so that one inside another comes later.
  UnitLines(std::span<const DieRef> copies, const std::string& path)
      : unit_(*copies[0].unit), path_(path) {
    for (const DieRef copy : copies) add_copy(Die(copy));
    const RangeMap scopes(std::move(ranges_));
    LineRow previous{.ends_sequence = true};
    unit_.lines().for_each_row([&](const LineRow& next) {
      const LineRow row = std::exchange(previous, next);
      const u32 scope = row.ends_sequence ? RangeMap::kNone : scopes.find(row.address);
      if (scope == RangeMap::kNone || row.line == 0 || !is_own_file(row.file)) return;
      if (scope % 2 == 0 && next.address > row.address)
        certain.insert(row.line);
      else if (row.is_statement)
        possible.insert(row.line);
    });
  }

  // Lines with an instruction or an inlined call of the function itself.
  std::set<u32> certain;
  // Statements that share their address with other code, which may be another function's.
  std::set<u32> possible;

 private:
  // Even scopes are the function's own code, odd ones what was inlined into it.
  void add_ranges(const Die& die) {
    die.for_each_range([this](u64 start, u64 end) {
      if (start >= unit_.skeleton->sections->lowest_code_address)
        ranges_.push_back({start, end, scope_});
    });
  }

  void add_copy(const Die& copy) {
    add_ranges(copy);
    ++scope_;
    add_calls(copy, 0);
    ++scope_;
  }

  void add_calls(const Die& scope, int depth) {
    if (depth > kMaxNesting) fail("entries nest deeper than {}", kMaxNesting);
    scope.for_each_child([&](const Die& child) {
      if (child.tag() == DW_TAG_lexical_block || child.tag() == DW_TAG_try_block ||
          child.tag() == DW_TAG_catch_block)
        add_calls(child, depth + 1);
      if (child.tag() != DW_TAG_inlined_subroutine || !child.has_code()) return;
      add_ranges(child);
      if (child.number(Attribute::kCallLine) && is_own_file(child.number(Attribute::kCallFile)))
        certain.insert(child.number(Attribute::kCallLine));
    });
  }

  bool is_own_file(u64 number) {
    const auto [entry, is_new] = own_files_.try_emplace(number);
    if (const SourceFile* file = is_new ? unit_.lines().file(number) : nullptr)
      entry->second = normal_path(file->path()) == path_;
    return entry->second;
  }

  const Unit& unit_;
  const std::string& path_;
  std::vector<RangeMap::Range> ranges_;
  u32 scope_ = 0;
  std::map<u64, bool> own_files_;
};

bool has_braces(const Unit& unit) {
  constexpr u16 kC17 = 0x2c;
  for (const u16 language :
       std::initializer_list<u16>{DW_LANG_C89, DW_LANG_C, DW_LANG_C99, DW_LANG_C11, kC17,
                                  DW_LANG_Rust, DW_LANG_Go, DW_LANG_D, DW_LANG_ObjC})
    if (unit.language == language) return true;
  return unit.is_cxx();
}

// Assemblers do not say where a function is defined, nor does Go of one that it only inlined. This
// takes the place of the first of its own code.
void place_at_entry(const symbols::Object& object, Definition& definition) {
  const DieRef copy = definition.copies[0];
  std::vector<SourceFrame> frames;
  Die(copy).for_each_range([&](u64 start, u64) {
    if (definition.file && definition.first_line) return;
    object.frames_at(start, frames);
    for (const SourceFrame& frame : frames) {
      if (frame.entry.unit != copy.unit || frame.entry.offset != copy.offset) continue;
      definition.file = frame.file;
      if (!definition.first_line) definition.first_line = frame.line;
    }
  });
}

// The line that declares the Go function which has code on `line`.
u32 go_declaration(const Text& text, u32 line, std::string_view name) {
  const bool is_literal = name.find(".func") != name.npos;
  for (u32 number = line; number > 0 && number <= text.line_count(); --number)
    if (const std::string words(text.line(number));
        words.starts_with("func ") || (is_literal && words.find("func(") != words.npos))
      return number;
  return line;
}

Extent read_extent(const symbols::Object& object, Definition definition, Finder& finder) {
  if (definition.copies.empty()) return {};
  const bool lacks_line = !definition.first_line;
  if (!definition.file || lacks_line) place_at_entry(object, definition);
  if (!definition.file || !definition.first_line) return {};

  std::map<const Unit*, std::vector<DieRef>> by_unit;
  for (const DieRef copy : definition.copies) by_unit[copy.unit].push_back(copy);
  std::vector<std::vector<DieRef>> groups;
  groups.reserve(by_unit.size());
  for (auto& [unit, copies] : by_unit) groups.push_back(std::move(copies));
  const std::string path = normal_path(definition.file->path());
  std::set<u32> certain;
  std::set<u32> possible;
  std::mutex mutex;
  parallel_for(groups.size(), [&](size_t i) {
    std::ranges::sort(groups[i], {}, &DieRef::offset);
    UnitLines lines(groups[i], path);
    const std::scoped_lock lock(mutex);
    certain.merge(lines.certain);
    possible.merge(lines.possible);
  });

  Extent extent{&finder.find(object, *definition.file), definition.first_line};
  if (lacks_line && definition.copies[0].unit->language == DW_LANG_Go &&
      extent.file->state != File::State::kDifferent)
    extent.first_line = go_declaration(extent.file->text, extent.first_line, definition.name);
  const auto last_of = [&](const std::set<u32>& lines) {
    return std::max(extent.first_line, lines.empty() ? 0 : *lines.rbegin());
  };
  extent.last_line = last_of(certain);
  if (has_braces(*definition.copies[0].unit) && extent.file->state != File::State::kDifferent) {
    const u32 last_code =
        extent.last_line > extent.first_line ? extent.last_line : last_of(possible);
    extent.last_line =
        closing_line(extent.file->text, extent.first_line, last_code).value_or(extent.last_line);
  }
  certain.merge(possible);
  extent.with_code.insert(certain.lower_bound(extent.first_line),
                          certain.upper_bound(extent.last_line));
  return extent;
}

bool is_word_character(char c) { return std::isalnum(static_cast<u8>(c)) || c == '_'; }

// Yields the characters of code: not blanks, comments, literals or directives, and of an #if
// only one side, since each may open the same block.
class CodeReader {
 public:
  CodeReader(const Text& text, u32 first_line) : text_(text), number_(first_line - 1) {}

  u32 line() const { return number_; }
  std::string_view rest() const { return std::string_view(line_).substr(at_ - 1); }

  // 0 at the end of the file.
  char next() {
    while (at_ < line_.size() || next_line()) {
      const std::string_view ahead = std::string_view(line_).substr(at_);
      if (!awaited_.empty()) {
        skip_awaited(ahead);
      } else if (ahead.starts_with("//")) {
        at_ = line_.size();
      } else if (ahead.starts_with("/*")) {
        await("*/", 2);
      } else if (ahead.starts_with("R\"") && ahead.find('(') <= kLongestDelimiter + 2) {
        await(")" + std::string(ahead.substr(2, ahead.find('(') - 2)) + '"', ahead.find('('));
      } else if (ahead[0] == '"') {
        await("\"", 1);
      } else if (ahead[0] == '\'') {
        at_ += character_literal_length(ahead);
      } else if (++at_; ahead[0] != ' ') {
        return ahead[0];
      }
    }
    return 0;
  }

 private:
  static constexpr size_t kLongestDelimiter = 16;

  // A lone quote is a digit separator, or a lifetime of Rust.
  static size_t character_literal_length(std::string_view text) {
    if (text.size() >= 3 && text[1] != '\\') return text[2] == '\'' ? 3 : 1;
    const size_t end = text.find('\'', 3);
    return end == text.npos ? 1 : end + 1;
  }

  void await(std::string end, size_t opening_length) {
    awaited_ = std::move(end);
    at_ += opening_length;
  }

  void skip_awaited(std::string_view ahead) {
    if (ahead.starts_with(awaited_))
      at_ += std::exchange(awaited_, "").size();
    else
      at_ += awaited_ == "\"" && ahead[0] == '\\' ? 2 : 1;
  }

  bool next_line() {
    for (bool continues_directive = false; number_ < text_.line_count();) {
      line_ = text_.line(++number_);
      at_ = 0;
      const std::string_view words = trim(line_);
      const bool is_directive = awaited_.empty() && words.starts_with('#');
      if (is_directive) follow_directive(trim(words.substr(1)));
      if (is_directive || continues_directive)
        continues_directive = words.ends_with('\\');
      else if (skipped_levels_ == 0 && !words.empty())
        return true;
    }
    line_.clear();
    return false;
  }

  void follow_directive(std::string_view directive) {
    if (directive.starts_with("if")) {
      const bool is_off = directive == "if 0" || directive.starts_with("if 0 ");
      if (skipped_levels_ == 0) skips_first_side_ = is_off;
      skipped_levels_ += skipped_levels_ > 0 || is_off;
    } else if (directive.starts_with("el") && skipped_levels_ <= 1) {
      skipped_levels_ = !std::exchange(skips_first_side_, false);
    } else if (directive.starts_with("endif") && skipped_levels_ > 0) {
      if (--skipped_levels_ == 0) skips_first_side_ = false;
    }
  }

  const Text& text_;
  u32 number_;
  std::string line_;
  size_t at_ = 0;
  std::string awaited_;  // the end of the comment or literal that is open
  int skipped_levels_ = 0;
  bool skips_first_side_ = false;
};

// After `member{1}` or `= {}`, the function's head goes on. After a `try` block, its body does.
bool goes_on(char following, std::string_view rest) {
  return following == '{' || following == ',' || following == ')' ||
         (rest.starts_with("catch") && (rest.size() == 5 || !is_word_character(rest[5])));
}

}  // namespace

Extent extent_of(const symbols::Object& object, const Definition& definition, Finder& finder) {
  try {
    return read_extent(object, definition, finder);
  } catch (const Error&) {
    return {};
  }
}

std::optional<u32> closing_line(const Text& text, u32 first_line, u32 last_code_line) {
  if (first_line == 0) return std::nullopt;
  CodeReader code(text, first_line);
  std::optional<u32> closed;
  int depth = 0;
  for (char c = code.next(); c;) {
    if (depth == 0 && code.line() > last_code_line) return closed;
    const bool closes = c == '}' && depth == 1;
    depth = std::max(0, depth + (c == '{') - (c == '}'));
    if (closes) closed = code.line();
    c = code.next();
    if (closes && (!c || !goes_on(c, code.rest()))) return closed;
  }
  return std::nullopt;
}

}  // namespace bt::source
