#include "binary/names/spelling.h"

#include <fmt/format.h>

#include <map>
#include <set>

#include "base/path.h"
#include "base/text.h"
#include "binary/symbols/demangle.h"

namespace bt::names {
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

// Copies of one build are one binary, and so are the builds that one path has held.
struct Namesake {
  const Function* function;
  Qualifiers* qualifiers;
  std::string build;
  std::string_view binary;  // the least path of that build
};

void find_binaries(std::span<Namesake> namesakes) {
  absl::flat_hash_map<std::string_view, std::string_view> paths;
  for (Namesake& each : namesakes) {
    const symbols::ObjectIdentity& identity = each.function->object->identity();
    each.binary = identity.is_generated() ? "[JIT]" : std::string_view(identity.path);
    each.build = build_id_of(*each.function->object).hex();
    if (each.build.empty()) each.build = each.binary;
    std::string_view& least = paths.try_emplace(each.build, each.binary).first->second;
    least = std::min(least, each.binary);
  }
  for (Namesake& each : namesakes) each.binary = paths[each.build];
}

// For the namesakes within one binary: as much of their places as it takes.
std::vector<std::string> places_of(std::span<const Namesake> namesakes) {
  std::map<std::string_view, std::map<std::string_view, std::set<std::pair<u32, u64>>>> by_build;
  std::set<std::string_view> files;
  for (const auto& [function, qualifiers, build, binary] : namesakes) {
    by_build[build][function->path].emplace(function->line, function->mark);
    if (!function->path.empty()) files.insert(base_name(function->path));
  }
  size_t parts = files.size() > 1;
  for (const auto& [build, by_path] : by_build) {
    std::vector<std::string_view> paths;
    for (const auto& [path, lines] : by_path) paths.push_back(path);
    if (paths.size() > 1 || by_path.begin()->second.size() > 1)
      parts = std::max(parts, telling_parts(paths));
  }
  std::vector<std::string> places(namesakes.size());
  for (size_t i = 0; parts && i < places.size(); ++i) {
    const Function& function = *namesakes[i].function;
    const auto& in_file = by_build[namesakes[i].build][function.path];
    if (function.path.empty()) {
      if (function.mark) places[i] = fmt::format("{:#x}", function.mark);
      continue;
    }
    places[i] = last_parts(function.path, parts);
    if (in_file.size() > 1) places[i] += fmt::format(":{}", function.line);
    if (std::next(in_file.lower_bound({function.line, 0})) !=
        in_file.upper_bound({function.line, UINT64_MAX}))
      places[i] += fmt::format("#{}", function.mark);
  }
  return places;
}

void qualify(std::span<Namesake> namesakes) {
  find_binaries(namesakes);
  std::map<std::string_view, std::vector<Namesake>> by_binary;
  for (const Namesake& each : namesakes) by_binary[each.binary].push_back(each);
  std::map<std::string_view, std::vector<std::string_view>> by_file_name;
  for (const auto& [path, inside] : by_binary) by_file_name[base_name(path)].push_back(path);

  const auto bracketed = [](const std::string& text) {
    return text.empty() ? text : " (" + text + ")";
  };
  for (const auto& [path, inside] : by_binary) {
    const std::vector<std::string> places = places_of(inside);
    const size_t parts = telling_parts(by_file_name[base_name(path)]);
    const symbols::Object& object = *inside[0].function->object;
    const std::string binary =
        printable(parts == 1 && object.identity().in_kernel() ? object.short_name()
                                                              : last_parts(path, parts));
    for (size_t i = 0; i < inside.size(); ++i) {
      std::string whole = places[i];
      if (by_binary.size() > 1) append_item(whole, binary, " in ");
      *inside[i].qualifiers = {bracketed(whole), bracketed(parts > 1 ? whole : places[i])};
    }
  }
}

}  // namespace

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

std::string called_name(std::string_view name) {
  if (name.ends_with("@plt")) return called_name(name.substr(0, name.size() - 4)) + "@plt";
  name = symbols::without_clone_suffix(name.substr(0, name.find('@')));
  // Go's brackets hold the receiver: main.(*Server).Run.
  return name.find(".(") != name.npos ? std::string(name) : symbols::without_signature(name, true);
}

std::vector<Qualifiers> tell_apart(std::span<const Function> functions) {
  std::vector<Qualifiers> qualifiers(functions.size());
  absl::flat_hash_map<std::string_view, u32> counts;
  for (const Function& function : functions) ++counts[function.name];
  absl::flat_hash_map<std::string_view, std::vector<Namesake>> namesakes;
  for (size_t i = 0; i < functions.size(); ++i)
    if (functions[i].object && counts[functions[i].name] > 1)
      namesakes[functions[i].name].push_back({&functions[i], &qualifiers[i]});
  for (auto& [name, group] : namesakes) qualify(group);
  return qualifiers;
}

size_t telling_parts(std::span<const std::string_view> paths) {
  const std::set<std::string_view> distinct(paths.begin(), paths.end());
  for (size_t parts = 1;; ++parts) {
    std::set<std::string_view> tails;
    for (const std::string_view path : distinct) tails.insert(last_parts(path, parts));
    if (tails.size() == distinct.size()) return parts;
  }
}

}  // namespace bt::names
