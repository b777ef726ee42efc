#include "binary/symbols/dwarf/inlined_entries.h"

#include <absl/container/flat_hash_set.h>
#include <dwarf.h>

#include <algorithm>

#include "base/error.h"

namespace bt::symbols::dwarf {
namespace {

u64 key_of_place(const SourceFile* file, u64 line, u64 column) {
  return absl::HashOf(file ? file->name : "", line, column) | 1;
}

}  // namespace

void InlinedEntries::read_calls(const Die& scope, u64 outer_key, int depth, Body& body) {
  if (depth > kMaxNesting) fail("entries nest deeper than {}", kMaxNesting);
  scope.for_each_child([&](const Die& die) {
    if (die.tag() == DW_TAG_lexical_block) read_calls(die, outer_key, depth + 1, body);
    if (die.tag() != DW_TAG_inlined_subroutine) return;
    const Function function = Function::of(die);
    Keys keys{0, key_of_place(function.file(), function.first_line, function.first_column)};
    keys.call = absl::HashOf(outer_key, keys.function, die.number(Attribute::kCallLine),
                             die.number(Attribute::kCallColumn));
    if (const u64 entry = die.entry_pc()) {
      body.keys[die.ref().offset] = keys;
      body.marks[entry].push_back({keys.call, keys.function});
    }
    read_calls(die, keys.call, depth + 1, body);
  });
}

void InlinedEntries::add_copies(const Die& function, Body& body) {
  const auto [entry, is_new] = statements_.try_emplace(&function.unit());
  std::vector<Statement>& statements = entry->second;
  if (is_new) {
    const LineTable& lines = function.unit().lines();
    lines.for_each_row([&](const LineRow& row) {
      if (row.is_statement && !row.ends_sequence)
        statements.push_back(
            {row.address, key_of_place(lines.file(row.file), row.line, row.column)});
    });
    std::ranges::stable_sort(statements, {}, &Statement::address);
  }
  absl::flat_hash_set<u64> declarations;
  for (const auto& [offset, keys] : body.keys) declarations.insert(keys.function);
  function.for_each_range([&](u64 start, u64 end) {
    for (auto it = std::ranges::lower_bound(statements, start, {}, &Statement::address);
         it != statements.end() && it->address < end; ++it) {
      if (!declarations.contains(it->place)) continue;
      std::vector<Mark>& marks = body.marks[it->address];
      if (!std::ranges::count(marks, it->place, &Mark::function))
        marks.push_back({it->place, it->place});
    }
  });
}

const InlinedEntries::Body& InlinedEntries::body_of(DieRef function) {
  const auto [entry, is_new] = bodies_.try_emplace({function.unit, function.offset});
  Body& body = entry->second;
  if (!is_new || !function) return body;
  try {
    read_calls(Die(function), 0, 0, body);
    if (!body.keys.empty()) add_copies(Die(function), body);
  } catch (const Error&) {
    body = {};
  }
  return body;
}

std::span<const InlinedEntries::Mark> InlinedEntries::marks_at(DieRef function, u64 address) {
  const Body& body = body_of(function);
  const auto found = body.marks.find(address);
  return found == body.marks.end() ? std::span<const Mark>() : found->second;
}

InlinedEntries::Keys InlinedEntries::keys_of(DieRef function, DieRef call) {
  const Body& body = body_of(function);
  const auto found = body.keys.find(call.offset);
  return found == body.keys.end() ? Keys{} : found->second;
}

}  // namespace bt::symbols::dwarf
