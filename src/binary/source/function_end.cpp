#include <cctype>

#include "base/text.h"
#include "binary/source/definition.h"

namespace bt::source {
namespace {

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
