#include "analysis/short_names.h"

#include "symbols/demangle.h"

namespace bt::analysis {
namespace {

constexpr size_t kLongestWholeName = 48;
constexpr std::string_view kFold = "...";
constexpr std::string_view kAnonymous = "(anonymous namespace)::";

// The length of a piece at `at` whose brackets open or close nothing.
size_t literal_length(std::string_view name, size_t at) {
  if (name.substr(at).starts_with(kAnonymous)) return kAnonymous.size();
  if (const size_t sign = symbols::operator_sign_length(name, at)) return sign;
  return name.substr(at).starts_with("->") ? 2 : 0;
}

// Of the list that opens at `start`; npos if it never closes.
size_t list_end(std::string_view name, size_t start) {
  int parentheses = 0;
  int angles = 0;
  for (size_t at = start; at < name.size(); ++at) {
    if (const size_t literal = literal_length(name, at)) {
      at += literal - 1;
      continue;
    }
    parentheses += (name[at] == '(') - (name[at] == ')');
    // Inside parentheses, an angle can be a comparison.
    if (parentheses == 0) angles += (name[at] == '<') - (name[at] == '>');
    if (parentheses == 0 && angles == 0) return at;
  }
  return name.npos;
}

}  // namespace

std::string shortened_name(std::string_view name) {
  if (name.size() <= kLongestWholeName) return std::string(name);
  std::string result;
  bool may_be_return_type = true;
  for (size_t at = 0; at < name.size(); ++at) {
    const char c = name[at];
    if (const size_t literal = literal_length(name, at)) {
      const bool is_anonymous = name.substr(at).starts_with(kAnonymous);
      if (!is_anonymous) result += name.substr(at, literal);
      may_be_return_type &= is_anonymous;
      at += literal - 1;
    } else if (c == '(' || (c == '<' && at > 0)) {  // Rust's <T as Trait> is part of the name
      const size_t end = list_end(name, at);
      if (end == name.npos) return std::string(name);
      const std::string_view items = name.substr(at + 1, end - at - 1);
      const bool follows_blank = at > 0 && name[at - 1] == ' ' && c == '(';
      result.append(1, c).append(items.size() > kFold.size() && !follows_blank ? kFold : items) +=
          name[end];
      may_be_return_type &= c != '(';
      at = end;
    } else if (c == ' ' && may_be_return_type && name.find(">(", at) != name.npos) {
      result.clear();  // only a template's name has one
    } else {
      may_be_return_type &= c != '<' && c != '{';
      result += c;
    }
  }
  return result;
}

}  // namespace bt::analysis
