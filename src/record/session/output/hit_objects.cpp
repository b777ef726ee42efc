#include "record/session/output/hit_objects.h"

#include <algorithm>

namespace bt::record {
namespace {

using perfdata::RecordType;

constexpr int kPageShift = 12;
constexpr i32 kKernelPid = -1;

}  // namespace

void HitObjects::note(const perfdata::Record& record) {
  if (record.type() == RecordType::kMmap || record.type() == RecordType::kMmap2) {
    note_mapping(record);
  } else if (record.type() == RecordType::kFork) {
    const auto fork = perfdata::TaskRecord::parse(record);
    if (fork.pid != fork.parent_pid) processes_[fork.pid].parents.insert(fork.parent_pid);
  }
}

void HitObjects::note_build_id(std::string_view path, const BuildId& id) {
  for (HitObject& object : objects_)
    if (object.path == path) object.build_id = id;
}

void HitObjects::note_mapping(const perfdata::Record& record) {
  const auto mapping = perfdata::MmapRecord::parse(record);
  if (!mapping.executable || mapping.path.starts_with("//")) return;
  const auto [known, is_new] = object_by_path_and_id_.try_emplace(
      {std::string(mapping.path), mapping.build_id.hex()}, objects_.size());
  if (is_new) {
    objects_.push_back({std::string(mapping.path), mapping.build_id, record.cpu_mode(), mapping.pid,
                        mapping.start});
  }
  processes_[mapping.pid].mappings.insert(
      {mapping.start, mapping.start + mapping.length, known->second});
}

void HitObjects::note(const perfdata::Attr& event, const perfdata::Sample& sample) {
  Process& process = processes_[sample.pid];
  process.needs_everything |= !sample.user_stack.empty();
  u64 last_page = 0;
  const auto hit = [&](u64 address) {
    const u64 page = address >> kPageShift;
    if (std::exchange(last_page, page) != page) process.pages.insert(page);
  };
  hit(sample.ip);
  if (event.is_branch_trace()) hit(sample.addr);
  for (size_t i = 0; i < sample.call_chain.size(); ++i) hit(sample.call_chain[i]);
  for (size_t i = 0; i < sample.branches.size(); ++i) {
    hit(sample.branches[i].to);
    hit(sample.branches[i].from);
  }
  if (!event.has_paths()) return;
  path_.decode(sample.raw);
  for (const perfdata::Branch& branch : path_.branches) {
    hit(branch.from);
    hit(branch.to);
  }
}

// A process has its own mappings, those it inherited, and the kernel's.
void HitObjects::mark_hits(i32 pid, const Process& process, std::vector<bool>& hit) const {
  std::vector<u64> pages(process.pages.begin(), process.pages.end());
  std::ranges::sort(pages);
  absl::flat_hash_set<i32> seen;
  for (std::vector<i32> owners = {kKernelPid, pid}; !owners.empty();) {
    const auto owner = processes_.find(owners.back());
    owners.pop_back();
    if (owner == processes_.end() || !seen.insert(owner->first).second) continue;
    owners.insert(owners.end(), owner->second.parents.begin(), owner->second.parents.end());
    const bool everything = process.needs_everything && owner->first != kKernelPid;
    for (const Mapping& mapping : owner->second.mappings) {
      const auto page = std::ranges::lower_bound(pages, mapping.start >> kPageShift);
      if (everything || (page != pages.end() && *page << kPageShift < mapping.end))
        hit[mapping.object] = true;
    }
  }
}

std::vector<HitObject> HitObjects::list(bool all) const {
  std::vector<bool> hit(objects_.size(), all);
  for (const auto& [pid, process] : processes_)
    if (!process.pages.empty()) mark_hits(pid, process, hit);
  std::vector<HitObject> objects;
  for (size_t i = 0; i < objects_.size(); ++i)
    if (hit[i]) objects.push_back(objects_[i]);
  return objects;
}

}  // namespace bt::record
