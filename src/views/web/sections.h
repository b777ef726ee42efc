#pragma once

#include "analysis/branches/source_branches.h"
#include "analysis/flame/flame_tree.h"
#include "views/web/page.h"
#include "views/web/shared_tables.h"

// Each section writes members of the page's data, from the model that a text view prints.
namespace bt::web {

// The branches of the samples' profile, whatever the filter on code.
struct PageBranches {
  std::vector<analysis::BranchSite> sites;
  std::vector<analysis::SourceBranch> merged;
};

void write_entries(const Page& page, SharedTables& tables, JsonWriter& json);
void write_annotations(const Page& page, const PageBranches& branches, SharedTables& tables,
                       JsonWriter& json);
void write_waits(const Page& page, SharedTables& tables, JsonWriter& json);
void write_flame(const Page& page, SharedTables& tables, JsonWriter& json);
void write_branches(const Page& page, PageBranches branches, SharedTables& tables, JsonWriter& json,
                    Progress& progress);
void write_walks(const Page& page, SharedTables& tables, JsonWriter& json);

// Their parts follow.

// To look a sequence up by.
inline std::string_view bytes_of(Sequence words) {
  return {reinterpret_cast<const char*>(words.data()), words.size_bytes()};
}

// An estimate with its range. It is unknown if it is absent, or reads "-".
void write_figure(std::string_view name, const std::optional<analysis::Estimate>& figure,
                  std::string_view text, JsonWriter& json);
// The figures of a branch, or of some of its copies, as members of the open object.
void write_rates(const analysis::SourceBranch& branch, double all_cycles, SharedTables& tables,
                 JsonWriter& json);

// Numbers the names of flame graphs as they are used, and knows the function of each.
class FlameWriter {
 public:
  // Gives the page's number for the function of a frame of the profile at that position.
  using FunctionOf = std::function<i32(size_t which, u32 frame)>;
  // Writes more columns of a tree.
  using Columns = std::function<void(const flame::FlameTree&)>;

  FlameWriter(std::vector<const profile::Profile*> profiles, const flame::FlameOptions& options);

  const flame::NameTable& table() const { return table_; }
  i32 number_of(u32 name);
  // Of the first `sides` profiles together, as members of the open object.
  void write_trees(size_t sides, const Columns& more, JsonWriter& json);
  // Last, also as members.
  void write_names(const FunctionOf& function_of, SharedTables& tables, JsonWriter& json) const;

 private:
  std::vector<const profile::Profile*> profiles_;
  flame::NameTable table_;
  absl::flat_hash_map<u32, i32> numbers_{{flame::Box::kRoot, -1}};
  std::vector<u32> used_;
};

template <class Range, class Cell>
void write_column(std::string_view name, const Range& rows, const Cell& cell, JsonWriter& json) {
  json.key(name).begin_array();
  for (const auto& row : rows) json.value(std::invoke(cell, row));
  json.end_array();
}

// Of `timed`, which is at that position among the writer's profiles.
void write_timeline(const Page& page, const profile::Profile& timed, size_t which,
                    FlameWriter& flames, JsonWriter& json);

}  // namespace bt::web
