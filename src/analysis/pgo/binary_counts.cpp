#include "analysis/pgo/binary_counts.h"

#include <absl/container/flat_hash_set.h>

#include "analysis/branches/straight_runs.h"
#include "base/error.h"
#include "base/path.h"
#include "base/text.h"
#include "binary/symbols/same_code.h"

namespace bt::analysis::pgo {
namespace {

using symbols::ElfFile;
using symbols::Object;
using ObjectKind = symbols::ObjectIdentity::Kind;

// Signals and interrupts leave from any instruction, so a few recorded branches never fit.
constexpr double kMostMisfits = 0.05;

// Only its name identifies a binary that was recorded without a build id.
bool is_recorded_as(const ElfFile& file, const Object& recorded) {
  const BuildId id = recorded.build_id();
  if (!id.empty()) return id.matches(file.build_id());
  return base_name(recorded.identity().path) == base_name(file.path()) ||
         (recorded.files().binary && is_same_file(recorded.files().binary->path(), file.path()));
}

u64 address_in(const ElfFile& file, const profile::Location& location) {
  const bool is_kernel = location.object->identity().in_kernel();
  const u64 place = is_kernel ? location.object->address_of(location.offset) : location.offset;
  for (const symbols::ElfSegment& segment : file.segments())
    if (const u64 within = place - (is_kernel ? segment.address : segment.offset);
        segment.executable && within < segment.file_size)
      return segment.address + within;
  return kOutside;
}

// Fills all binaries in one pass. `owners` says which of them each recorded object is.
void count_branches(const profile::Profile& profile,
                    const absl::flat_hash_map<const Object*, BinaryCounts*>& owners) {
  struct Spot {
    BinaryCounts* owner = nullptr;
    u64 address = kOutside;

    u64 in(const BinaryCounts* binary) const { return owner == binary ? address : kOutside; }
  };
  std::vector<Spot> spots;
  for (const profile::Location& location : profile.locations) {
    const auto owner = owners.find(location.object);
    const u64 address =
        owner == owners.end() ? kOutside : address_in(owner->second->file(), location);
    spots.push_back({address == kOutside ? nullptr : owner->second, address});
  }
  const auto add = [&](u32 edge, u64 taken, u64 misses) {
    const Spot& from = spots[profile.edges[edge].from];
    const Spot& to = spots[profile.edges[edge].to];
    for (BinaryCounts* binary : {from.owner, to.owner == from.owner ? nullptr : to.owner}) {
      if (!binary) continue;
      BinaryCounts::Tally& tally = binary->jumps[{from.in(binary), to.in(binary)}];
      tally.taken += taken;
      tally.misses += misses;
    }
  };
  for (const auto& [transfer, count] : profile.transfers) {
    add(transfer.edge, count, transfer.flags().mispredicted() ? count : 0);
    if (!transfer.follows_run()) continue;
    const profile::Edge& before = profile.edges[transfer.previous_edge];
    const Spot& start = spots[before.to];
    const Spot& last = spots[profile.edges[transfer.edge].from];
    if (start.owner && start.owner == last.owner)
      start.owner->ranges[{start.address, last.address, spots[before.from].in(start.owner)}] +=
          count;
  }
  for (const auto& [way, count] : profile.misses) add(way.edge, 0, count);
}

// A recording without a build id tells of another build only by branches where the file has none.
bool fits_code(const BinaryCounts& counts) {
  if (!can_decode(counts.object) || counts.object->identity().in_kernel()) return true;
  double all = 0;
  double misfits = 0;
  for (const auto& [jump, tally] : counts.jumps) {
    if (jump.from == kOutside || jump.to == kOutside) continue;
    const auto instruction = instruction_at(*counts.object, jump.from);
    all += static_cast<double>(tally.taken);
    if (!instruction || instruction->transfer == isa::Transfer::kNone ||
        (instruction->is_direct() && instruction->target != jump.to))
      misfits += static_cast<double>(tally.taken);
  }
  return misfits <= kMostMisfits * all;
}

// An interrupt or a filter can hide the branches between two recorded ones.
void drop_broken_ranges(BinaryCounts& counts) {
  std::erase_if(counts.ranges, [&](const auto& counted) {
    return !runs_straight(*counts.object, counted.first.start, counted.first.last);
  });
}

[[noreturn]] void refuse_as_absent(const NamedBinary& binary, const profile::Profile& profile) {
  const auto spelled = [](const BuildId& id) { return id.empty() ? "none" : id.hex(); };
  const ElfFile& file = binary.file();
  for (const Object* recorded : profile.objects)
    if (base_name(recorded->identity().path) == base_name(file.path()) &&
        !is_recorded_as(file, *recorded))
      fail("{} is not the build that was recorded: its build id is {}, not {}", binary.path(),
           spelled(file.build_id()), spelled(recorded->build_id()));
  fail("no recorded branch is in {} (build id {})", binary.path(), spelled(file.build_id()));
}

void refuse_if_stale(const NamedBinary& binary, const Object& recorded) {
  const symbols::ObjectFiles& found = recorded.files();
  if (found.binary && !have_same_code(*found.binary, binary.file()))
    fail("{} is not the build that was recorded: its code differs from that of {}", binary.path(),
         found.binary->path());
  if (!found.binary && recorded.build_id().empty() && !found.refusal.empty() &&
      is_same_file(recorded.identity().path, binary.path()))
    throw Error(found.refusal);
}

}  // namespace

u64 BinaryCounts::taken_branches() const {
  u64 sum = 0;
  for (const auto& [jump, tally] : jumps) sum += tally.taken;
  return sum;
}

NamedBinary::NamedBinary(const std::string& path)
    : path_(path), object_(0, {.path = real_path(path)}, search_, nullptr) {
  if (!open_regular_file(path)) fail_errno(path);
  if (!object_.files().binary) fail("-x: {} is not an ELF file with code", path);
}

bool NamedBinary::is_kernel() const {
  return std::ranges::any_of(file().segments(), [](const symbols::ElfSegment& segment) {
    return segment.executable && segment.address > INT64_MAX;
  });
}

BinaryCounts count_in(const NamedBinary& binary, const profile::Profile& profile) {
  BinaryCounts counts{binary.path(), &binary.object()};
  absl::flat_hash_map<const Object*, BinaryCounts*> owners;
  for (const Object* recorded : profile.objects) {
    if (!is_recorded_as(binary.file(), *recorded)) continue;
    refuse_if_stale(binary, *recorded);
    owners[recorded] = &counts;
    // That one knows of debug files in an archive, or under --symfs.
    if (recorded->files().binary &&
        (recorded->identity().in_kernel() || !counts.object->files().debug) &&
        recorded->files().debug)
      counts.object = recorded;
  }
  count_branches(profile, owners);
  if (counts.taken_branches() == 0) refuse_as_absent(binary, profile);
  if (!fits_code(counts))
    fail("{} is not the build that was recorded: branches were taken where it has none",
         binary.path());
  drop_broken_ranges(counts);
  return counts;
}

std::vector<BinaryCounts> count_in_all(const profile::Profile& profile, Diagnostics& diagnostics) {
  absl::flat_hash_set<const Object*> branching;
  for (const auto& [transfer, count] : profile.transfers)
    branching.insert(profile.locations[profile.edges[transfer.edge].from].object);

  std::map<std::string, BinaryCounts> builds;
  absl::flat_hash_map<const Object*, BinaryCounts*> owners;
  for (const Object* object : profile.objects) {
    const symbols::ObjectIdentity& identity = object->identity();
    const ElfFile* file = branching.contains(object) ? object->files().binary : nullptr;
    if (!file && branching.contains(object) && identity.kind == ObjectKind::kFile)
      diagnostics.warn("{} is left out: {}", identity.path, object->why_unnamed());
    if (!file || identity.kind == ObjectKind::kVdso) continue;
    const std::string name = identity.kind == ObjectKind::kKernel ? "vmlinux" : identity.path;
    const std::string build = file->build_id().empty() ? file->path() : file->build_id().hex();
    owners[object] = &builds.try_emplace(build, BinaryCounts{name, object}).first->second;
  }
  count_branches(profile, owners);

  std::vector<BinaryCounts> all;
  for (auto& [build, counts] : builds) {
    if (fits_code(counts))
      drop_broken_ranges(all.emplace_back(std::move(counts)));
    else
      diagnostics.warn("{} is left out: it is not the build that was recorded", counts.name);
  }
  std::ranges::stable_sort(all, std::greater(), &BinaryCounts::taken_branches);
  return all;
}

}  // namespace bt::analysis::pgo
