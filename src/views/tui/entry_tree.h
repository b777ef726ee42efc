#pragma once

#include <absl/container/node_hash_map.h>

#include "views/text/chain_outline.h"

namespace bt::tui {

// A table's entries and their chains as rows, of which the user opens and closes parts.
class EntryTree {
 public:
  struct Row {
    const analysis::Entry* entry = nullptr;
    const text::ChainBranch* branch = nullptr;  // null in the entry's own row
    u32 node = 0;
    u32 depth = 0;
    u32 head = 0;  // the row that opens or closes this one; its own, for an outermost entry

    bool starts_branch() const { return branch && node == 0 && !branch->value.empty(); }
  };
  using Filter = std::function<bool(const analysis::Entry&)>;

  EntryTree(const analysis::Report& report, const analysis::Table& table, text::ChainStyle style,
            Filter filter);

  const std::vector<Row>& rows() const { return rows_; }
  // '+', '-', or a blank if the row has nothing to open.
  char sign_of(size_t row);
  // Returns the row that it opened or closed.
  size_t toggle(size_t row);
  // With all below them.
  void set_open(std::span<const analysis::Entry> entries, bool open);

  const text::ChainBranch& trunk_of(const analysis::Entry& entry);
  // From the entry's trunk to the row's branch.
  std::vector<const text::ChainBranch*> branches_to(size_t row);

 private:
  bool can_open(const Row& row);
  const void* part_of(const Row& row) const;
  void open_all(const text::ChainBranch& branch, bool open);
  void list_rows();
  bool add_entry(const analysis::Entry& entry, u32 depth, std::optional<u32> head, bool passed);
  void add_branch(const analysis::Entry& entry, const text::ChainBranch& branch, u32 depth,
                  u32 head);

  const analysis::Report& report_;
  const analysis::Table& table_;
  text::ChainStyle style_;
  Filter filter_;
  absl::node_hash_map<const analysis::Entry*, text::ChainBranch> trunks_;
  absl::flat_hash_set<const void*> open_;
  std::vector<Row> rows_;
};

}  // namespace bt::tui
