#pragma once

#include "analysis/report/witness.h"
#include "views/text/chain_outline.h"
#include "views/tui/route.h"
#include "views/tui/session.h"

namespace bt::tui {

// One way from the trunk of an entry's chains to an end.
class ChainRoute final : public Route {
 public:
  // It follows `start`, and then the heaviest side of each fork.
  ChainRoute(const Session& session, const analysis::Entry& entry,
             std::vector<const text::ChainBranch*> start);

  std::string title() const override;
  const profile::Profile& profile() const override { return session_.profile(); }
  size_t size() const override { return nodes_.size(); }
  Step step(size_t index) const override;
  std::vector<StyledLine> sides(size_t index) const override;
  std::string_view turning(size_t index) const override {
    return fork_near(index) ? "other side" : "";
  }
  size_t turn(size_t index, bool backwards) override;

  std::optional<u32> frame_of(const text::ChainBranch& branch, size_t node) const;

 private:
  struct Node {
    size_t level;  // in branches_
    size_t position;
  };

  void follow_heaviest();
  const text::ChainNode& node_at(size_t index) const;
  const analysis::Label& label_at(size_t index) const;
  std::string text_of(const text::ChainNode& node) const;
  std::span<const text::ChainBranch> sides_at(size_t level) const;
  std::optional<size_t> fork_near(size_t index) const;
  std::optional<Hop> branch_hop(size_t index) const;
  std::optional<Hop> call_hop(size_t index) const;

  const Session& session_;
  const analysis::Entry& entry_;
  std::vector<const text::ChainBranch*> branches_;
  std::vector<Node> nodes_;
  std::vector<analysis::Witness> witnesses_;
};

}  // namespace bt::tui
