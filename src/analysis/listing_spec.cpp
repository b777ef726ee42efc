#include "analysis/listing_spec.h"

#include "base/error.h"
#include "base/text.h"
#include "names/pattern.h"

namespace bt::analysis {
namespace {

u32 to_line(std::string_view text, std::string_view range) {
  const std::optional<u64> number = parse_unsigned(text);
  if (!number || *number >= INT32_MAX)
    fail("'{}' is not a range of lines: give N, N-M or N+COUNT", range);
  return *number;
}

// Where ":N" starts. Colons in pairs or brackets belong to a name.
size_t range_start(std::string_view text) {
  const size_t colon = text.rfind(':');
  const bool in_name = colon == text.npos || (colon > 0 && text[colon - 1] == ':') ||
                       text.find_first_of("]})", colon) != text.npos;
  return in_name ? text.npos : colon;
}

void parse_range(std::string_view range, ListingSpec& spec) {
  const size_t sign = range.find_first_of("+-");
  spec.first = to_line(range.substr(0, sign), range);
  if (sign == range.npos) return;
  const u32 other = to_line(range.substr(sign + 1), range);
  if (range[sign] == '+' ? other == 0 : other < spec.first) fail("the range {} is empty", range);
  spec.last = range[sign] == '+' ? spec.first + other - 1 : other;
}

bool has_extension(std::string_view name) {
  return name.find_first_of("(<{:") == name.npos && base_name(name).find('.') != name.npos &&
         name.find('@') == name.npos;
}

// A chain's node, "function file.c", names the file. Other text comes back as it is.
std::string_view file_of_node(std::string_view text) {
  const size_t blank = text.rfind(' ');
  if (blank == text.npos) return text;
  const std::string_view before = text.substr(0, blank);
  const std::string_view last = text.substr(blank + 1);
  if (last.find_first_of("(<{:&") != last.npos || last == "const" || last == "volatile")
    return text;
  const bool is_in_path = before.find('/') != before.npos && before.find('(') == before.npos;
  // C++'s own headers have no extension.
  const bool is_file = has_extension(last) || before.find_first_of("):") != before.npos;
  return is_file && !is_in_path && !before.ends_with("operator") ? last : text;
}

}  // namespace

ListingSpec ListingSpec::parse(std::string_view text) {
  text = trim(text);
  if (text.size() > 4 && text[0] == '[' && text.substr(2, 2) == "] ") text.remove_prefix(4);
  if (text.ends_with(" (inlined)")) text = text.substr(0, text.rfind(' '));

  ListingSpec spec;
  if (const size_t colon = range_start(text); colon != text.npos) {
    parse_range(text.substr(colon + 1), spec);
    text = text.substr(0, colon);
  }
  if (spec.first) text = file_of_node(text);
  spec.name = text;
  if (spec.name.empty()) fail("no function or file is named");
  return spec;
}

bool ListingSpec::looks_like_file() const {
  return names::NamePattern(name).file().empty() && !name.ends_with(')') &&
         (has_extension(name) ||
          (name.find('/') != name.npos && name.find("operator") == name.npos));
}

}  // namespace bt::analysis
