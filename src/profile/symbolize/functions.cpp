// A profile's table of functions, and the labels that tell functions and files apart.
#include "base/path.h"
#include "base/text.h"
#include "binary/names/spelling.h"
#include "profile/symbolize/symbolize.h"

namespace bt::profile {
namespace {

// Labels that read the same must have one number.
class AddedTexts {
 public:
  explicit AddedTexts(std::vector<std::string>& texts) : texts_(texts) {}

  TextId operator()(std::string text) {
    const auto [entry, is_new] = numbers_.try_emplace(text, texts_.size());
    if (is_new) texts_.push_back(std::move(text));
    return entry->second;
  }

 private:
  std::vector<std::string>& texts_;
  absl::flat_hash_map<std::string, TextId> numbers_;
};

// `found` share a name, or one's name is what another's inlined copies are called. Points each at
// the one that stands for it, whichever thread met which first.
void join_equals(std::span<const Function> all, std::vector<u32> found,
                 std::span<const std::string> texts, std::vector<u32>& leaders) {
  const auto words = [&](u32 i) { return in_words(all[i], texts); };
  std::ranges::sort(found, {}, [&](u32 i) {
    const names::Function function = words(i);
    return std::tuple(function.source_name.empty(), function.source_name, function.path,
                      function.line);
  });
  absl::flat_hash_map<decltype(names::Function().identity()), u32> firsts;
  for (const u32 i : found) leaders[i] = firsts.try_emplace(words(i).identity(), i).first->second;

  std::map<u32, std::vector<u32>> aliases;
  for (const auto& [identity, i] : firsts) {
    names::Function inlined = words(i);
    inlined.name = inlined.source_name;
    if (const auto copies = firsts.find(inlined.identity());
        copies != firsts.end() && inlined.line && !all[copies->second].source_name)
      aliases[copies->second].push_back(i);
  }
  for (const u32 i : found)
    if (const auto known = aliases.find(leaders[i]);
        known != aliases.end() && known->second.size() == 1)
      leaders[i] = known->second[0];
}

}  // namespace

names::Function in_words(const Function& function, std::span<const std::string> texts) {
  return {function.object, texts[function.name], texts[function.source_name], texts[function.path],
          function.line,   function.mark,        function.is_unique};
}

std::vector<Function> identify_functions(std::span<const Function> found,
                                         std::vector<std::string>& texts,
                                         std::vector<u32>& numbers) {
  // Nearly all names are used once, and need no second look.
  std::vector<u32> uses(texts.size());
  for (const Function& function : found) {
    ++uses[function.name];
    if (function.source_name) ++uses[function.source_name];
  }
  std::vector<u32> leaders(found.size());
  std::vector<u32> doubtful;
  for (u32 i = 0; i < found.size(); ++i) {
    leaders[i] = i;
    if (uses[found[i].name] > 1 || uses[found[i].source_name] > 1) doubtful.push_back(i);
  }
  join_equals(found, doubtful, texts, leaders);

  std::vector<Function> functions;
  numbers.resize(found.size());
  for (u32 i = 0; i < found.size(); ++i) {
    if (leaders[i] != i) continue;
    numbers[i] = functions.size();
    Function& function = functions.emplace_back(found[i]);
    function.label = function.label_beside_binary = function.name;
  }
  for (const u32 i : doubtful) numbers[i] = numbers[leaders[i]];

  std::erase_if(doubtful, [&](u32 i) { return leaders[i] != i; });
  std::vector<names::Function> namesakes;
  namesakes.reserve(doubtful.size());
  for (const u32 i : doubtful) namesakes.push_back(in_words(found[i], texts));
  AddedTexts add(texts);
  for (size_t at = 0; const names::Qualifiers& qualifiers : names::tell_apart(namesakes)) {
    Function& function = functions[numbers[doubtful[at++]]];
    if (!qualifiers.alone.empty()) function.label = add(texts[function.name] + qualifiers.alone);
    if (!qualifiers.beside_binary.empty())
      function.label_beside_binary = add(texts[function.name] + qualifiers.beside_binary);
  }
  return functions;
}

std::vector<TextId> label_files(const std::vector<bool>& paths, std::vector<std::string>& texts) {
  absl::flat_hash_map<std::string, std::vector<TextId>> by_name;
  for (TextId path = 1; path < paths.size(); ++path)
    if (paths[path]) by_name[std::string(base_name(texts[path]))].push_back(path);
  std::vector<TextId> labels(paths.size());
  AddedTexts add(texts);
  for (const auto& [name, namesakes] : by_name) {
    std::vector<std::string> normal;
    for (const TextId path : namesakes)
      normal.push_back(namesakes.size() == 1 ? name : normal_path(texts[path]));
    const size_t parts =
        names::telling_parts(std::vector<std::string_view>(normal.begin(), normal.end()));
    for (size_t i = 0; i < normal.size(); ++i)
      labels[namesakes[i]] = add(std::string(last_parts(normal[i], parts)));
  }
  return labels;
}

std::string Profile::unnamed(const Frame& frame, bool by_address) const {
  const Place& place = places[frame.location];
  const std::string& binary = texts[place.object];
  const symbols::Object* object = locations[frame.location].object;
  if (by_address && object && !object->identity().is_placed_by_address())
    return fmt::format("{}+{:#x}", binary, place.address);
  // Generated code is named after its process, which would keep any two runs from matching.
  if (binary.starts_with("[JIT]")) return "[JIT]";
  return binary.starts_with('[') ? binary : '[' + binary + ']';
}

}  // namespace bt::profile
