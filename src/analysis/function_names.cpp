#include "analysis/function_names.h"

#include <algorithm>
#include <cctype>
#include <numeric>
#include <tuple>

#include "analysis/short_names.h"
#include "base/text.h"
#include "symbols/demangle.h"

namespace bt::analysis {
namespace {

constexpr size_t kMostMatches = 8;
constexpr size_t kLongestCompared = 256;

std::string bare_name(std::string_view name) {
  const std::string plain = symbols::without_signature(name.substr(0, name.find('@')), false);
  // The type of a conversion has scopes of its own.
  if (name.find("operator ") != name.npos) return "operator";
  const size_t scope_end = plain.rfind("::");
  const std::string last = plain.substr(scope_end == plain.npos ? 0 : scope_end + 2);
  return last.substr(0, last.find("[abi:"));
}

std::string without_blanks(std::string_view text) {
  std::string result(text);
  std::erase(result, ' ');
  return result;
}

std::string without_abi_tags(std::string name) {
  for (size_t at = 0; (at = name.find("[abi:", at)) != name.npos;)
    name.erase(at, std::min(name.find(']', at), name.size()) - at + 1);
  return name;
}

// Whether `name` is `typed`, perhaps after scopes or a return type.
bool ends_in(std::string_view name, std::string_view typed) {
  size_t at = name.size();
  for (size_t left = typed.size(); left > 0; --left) {
    while (at > 0 && name[at - 1] == ' ') --at;
    if (at == 0 || name[--at] != typed[left - 1]) return false;
  }
  return at == 0 || name[at - 1] == ' ' || name[at - 1] == ':';
}

std::string lower_case(std::string_view text) {
  std::string result(text);
  for (char& c : result) c = static_cast<char>(std::tolower(static_cast<u8>(c)));
  return result;
}

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 0; i < a.size(); ++i) {
    size_t diagonal = std::exchange(row[0], i + 1);
    for (size_t j = 0; j < b.size(); ++j)
      diagonal = std::exchange(row[j + 1],
                               std::min({diagonal + (a[i] != b[j]), row[j] + 1, row[j + 1] + 1}));
  }
  return row.back();
}

}  // namespace

NamePattern::NamePattern(std::string_view typed)
    : typed_(without_blanks(typed)), bare_(bare_name(typed)) {}

bool NamePattern::matches(std::string_view name) const {
  if (name.find(bare_) == name.npos) return false;
  const std::string_view to_parameters = name.substr(0, name.rfind(')') + 1);
  for (const std::string& spelling :
       {std::string(name), std::string(to_parameters), shortened_name(name),
        std::string(name.substr(0, name.find('@'))), symbols::without_signature(name, true),
        symbols::without_signature(name, false)})
    if (ends_in(spelling, typed_) || ends_in(without_abi_tags(spelling), typed_))
      return typed_ != "const";
  return false;
}

std::string near_matches(std::string_view typed, const std::set<std::string_view>& names) {
  const std::string wanted = lower_case(bare_name(typed)).substr(0, kLongestCompared);
  const size_t most_edits = std::clamp<size_t>(wanted.size() / 3, 1, 4) + (wanted.size() > 3);
  std::set<std::tuple<size_t, size_t, std::string>> ranked;
  for (const std::string_view name : names) {
    const std::string bare = bare_name(name);
    const std::string known = lower_case(bare);
    const size_t gap =
        std::max(known.size(), wanted.size()) - std::min(known.size(), wanted.size());
    size_t edits = gap <= most_edits ? edit_distance(known, wanted) : SIZE_MAX;
    if (wanted.size() > 2 && known.find(wanted) != known.npos) edits = std::min<size_t>(edits, 2);
    if (edits <= most_edits && !bare.empty()) ranked.emplace(edits, gap, bare);
    if (ranked.size() > kMostMatches) ranked.erase(--ranked.end());
  }
  std::string text;
  for (const auto& [edits, gap, name] : ranked)
    text.append(text.empty() ? "; did you mean " : ", ") += name;
  return text.empty() ? text : text + "?";
}

}  // namespace bt::analysis
