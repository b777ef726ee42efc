#include "binary/source/function_search.h"

#include <absl/container/flat_hash_map.h>
#include <dwarf.h>

#include <algorithm>

#include "base/error.h"
#include "base/parallel.h"
#include "base/path.h"
#include "base/text.h"
#include "binary/names/namer.h"
#include "binary/symbols/demangle.h"
#include "binary/symbols/dwarf/debug_info.h"

namespace bt::source {
namespace {

using namespace symbols::dwarf;

// `read` makes a Result of each unit. They come back in the order of the units.
template <class Result, class Read>
std::vector<Result> read_units(const DebugInfo& info, const Read& read) {
  std::vector<Result> results(info.units().units().size());
  parallel_for(results.size(), [&](size_t index) {
    try {
      read(info.entries_of(index), results[index]);
    } catch (const Error&) {
      return;  // what came before the damage stays
    }
  });
  return results;
}

// Nothing for code that the linker dropped.
std::optional<u64> first_address(const Die& die) {
  const u64 lowest = die.unit().skeleton->sections->lowest_code_address;
  std::optional<u64> first;
  die.for_each_range([&](u64 start, u64 end) {
    if (!first && start >= lowest && start < end) first = start;
  });
  return first;
}

template <class Visit>
void for_each_copy(const Unit& unit, const Visit& visit) {
  for (DieRef at = Die(unit.root()).following(); at.offset < unit.end;) {
    const Die die(at);
    if ((die.tag() == DW_TAG_subprogram || die.tag() == DW_TAG_inlined_subroutine) &&
        die.has_code())
      visit(die);
    at = die.following();
  }
}

// Calls `visit` for the copies whose function `wanted` accepts, asking once for each function.
template <class Visit>
void for_each_wanted_copy(const Unit& unit, const std::function<bool(const Function&)>& wanted,
                          const Visit& visit) {
  absl::flat_hash_map<std::pair<const Unit*, u64>, bool> answers;
  for_each_copy(unit, [&](const Die& die) {
    DieRef origin = die.reference(Attribute::kAbstractOrigin);
    if (!origin) origin = die.ref();
    const auto [answer, is_new] = answers.try_emplace({origin.unit, origin.offset});
    if (is_new) answer->second = wanted(Function::of(die));
    if (answer->second && first_address(die)) visit(die);
  });
}

void add_file_lines(const Unit& unit, std::string_view tail,
                    std::map<std::string, FileLines>& files) {
  const LineTable& table = unit.lines();
  absl::flat_hash_map<u64, FileLines*> by_number;
  for (u64 number = 0; number < table.file_count(); ++number) {
    const SourceFile* file = table.file(number);
    if (!file || base_name(file->name) != base_name(tail) || !path_ends_in(file->path(), tail))
      continue;
    by_number[number] = &files[normal_path(file->path())];
    by_number[number]->file = file;
  }
  if (by_number.empty()) return;
  const auto add = [&](u64 number, u64 line, std::optional<u64> address) {
    if (const auto file = by_number.find(number); file != by_number.end() && line && address)
      file->second->addresses[line] = *address;
  };
  const u64 lowest = unit.skeleton->sections->lowest_code_address;
  std::optional<bool> dropped;
  LineRow previous{.ends_sequence = true};
  // A row that covers an instruction comes last, so that its address stands.
  for (const bool covering : {false, true})
    table.for_each_row([&](const LineRow& next) {
      const LineRow row = std::exchange(previous, next);
      if (row.ends_sequence) dropped = next.address < lowest || next.address >= UINT64_MAX - 1;
      if (!row.ends_sequence && !*dropped &&
          (covering ? next.address > row.address : row.is_statement))
        add(row.file, row.line, row.address);
    });
  for_each_copy(unit, [&](const Die& die) {
    if (die.has(Attribute::kCallFile) && by_number.contains(die.number(Attribute::kCallFile)))
      add(die.number(Attribute::kCallFile), die.number(Attribute::kCallLine), first_address(die));
  });
}

}  // namespace

std::vector<Definition> find_definitions(const DebugInfo& info,
                                         const std::function<bool(const Function&)>& wanted) {
  using Key = std::tuple<std::string, u32, std::string>;
  using Definitions = std::map<Key, Definition>;
  const auto add = [](Definitions& all, Key key, Definition found) {
    const auto [entry, is_new] = all.try_emplace(std::move(key), found);
    if (is_new) return;
    Definition& known = entry->second;
    if (known.name != found.name) known.name = std::get<2>(entry->first);
    known.copies.insert(known.copies.end(), found.copies.begin(), found.copies.end());
  };
  const auto read = [&](const Unit& unit, Definitions& found) {
    for_each_wanted_copy(unit, wanted, [&](const Die& die) {
      const Function function = Function::of(die);
      const SourceFile* file = function.file();
      const std::string name = names::name_of(function);
      add(found,
          {file ? normal_path(file->path()) : "", function.first_line,
           symbols::without_signature(name, false)},
          {name, file, function.first_line, {die.ref()}});
    });
  };
  Definitions all;
  for (Definitions& found : read_units<Definitions>(info, read))
    for (auto& [key, definition] : found) add(all, key, std::move(definition));
  std::vector<Definition> definitions;
  for (auto& [key, definition] : all) definitions.push_back(std::move(definition));
  return definitions;
}

std::set<std::string_view> function_names(const DebugInfo& info) {
  using Names = std::vector<std::string_view>;
  const auto read = [](const Unit& unit, Names& names) {
    const auto note = [&](const Function& function) {
      names.push_back(function.name);
      return false;
    };
    for_each_wanted_copy(unit, note, [](const Die&) {});
  };
  std::set<std::string_view> all;
  for (const Names& names : read_units<Names>(info, read)) all.insert(names.begin(), names.end());
  return all;
}

std::map<std::string, FileLines> find_files(const DebugInfo& info, std::string_view tail) {
  using Files = std::map<std::string, FileLines>;
  Files all;
  for (Files& files : read_units<Files>(
           info, [&](const Unit&unit, Files&found) { add_file_lines(unit, tail, found); }))
    for (auto& [path, lines] : files) {
      if (lines.addresses.empty()) continue;
      FileLines& merged = all[path];
      if (!merged.file) merged.file = lines.file;
      merged.addresses.merge(lines.addresses);
    }
  return all;
}

}  // namespace bt::source
