#include "record/session/live/live_unwinder.h"

#include <elf.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "binary/symbols/elf_addresses.h"
#include "record/session/live/generated_code.h"
#include "record/session/output/hit_objects.h"
#include "record/session/target/procfs.h"
#include "replay/unwind/object_rules.h"

namespace bt::record {
namespace {

#if defined(__aarch64__)
constexpr u16 kOwnMachine = EM_AARCH64;
#else
constexpr u16 kOwnMachine = EM_X86_64;
#endif

constexpr size_t kMostSitesOfBinary = 200'000;
constexpr size_t kMostUnusedBinaries = 64;

}  // namespace

class LiveBinary {
 public:
  explicit LiveBinary(std::unique_ptr<symbols::ElfFile> file)
      : file_(std::move(file)), rules_(*file_) {}

  const unwind::ObjectRules& rules() const { return rules_; }
  Bytes bytes() const { return file_->bytes(); }
  u64 address_of(u64 offset) const { return symbols::address_of_offset(*file_, offset); }

  unwind::Site site_at(u64 offset, bool is_return_address) {
    auto& sites = sites_[is_return_address];
    if (sites.size() == kMostSitesOfBinary) sites.clear();
    const auto [entry, is_new] = sites.try_emplace(offset);
    if (!is_new) return entry->second;
    const u64 address = address_of(offset - is_return_address) + is_return_address;
    return entry->second = rules_.site_at(address, is_return_address, pool_);
  }

  std::optional<i64> frame_size_at(u64 offset, bool is_return_address) {
    const auto [entry, is_new] = frame_sizes_.try_emplace(2 * offset + is_return_address);
    if (is_new) entry->second = rules_.frame_size_at(address_of(offset), is_return_address);
    return entry->second;
  }

 private:
  std::unique_ptr<symbols::ElfFile> file_;
  unwind::ObjectRules rules_;
  unwind::RulePool pool_;
  // Return addresses are apart, as they are far fewer and far more often asked for.
  absl::flat_hash_map<u64, unwind::Site> sites_[2];
  absl::flat_hash_map<u64, std::optional<i64>> frame_sizes_;
};

class LiveUnwinder::ProcessCode final : public unwind::CodeMap {
 public:
  ProcessCode(LiveUnwinder& unwinder, LiveProcess& process, i32 pid)
      : unwinder_(unwinder), process_(process), pid_(pid) {}

  unwind::Site site_at(u64 address, bool is_return_address) override {
    if (!move_to(address - is_return_address)) return {};
    if (binary_) return binary_->site_at(source_->offset_of(address), is_return_address);
    if (!process_.generated)
      process_.generated = std::make_shared<LiveGeneratedCode>(pid_, kOwnMachine);
    return process_.generated->site_at(address, is_return_address, process_.jit_dump);
  }

  bool is_outermost(u64 address) override {
    return move_to(address) && binary_ &&
           binary_->rules().is_outermost(binary_->address_of(source_->offset_of(address)));
  }

  std::optional<i64> frame_size_at(u64 address, bool is_return_address) override {
    if (!move_to(address - is_return_address) || !binary_) return std::nullopt;
    return binary_->frame_size_at(source_->offset_of(address), is_return_address);
  }

 private:
  // False unless there is code.
  bool move_to(u64 address) {
    if (range_ && address - range_->first < range_->second.end - range_->first) return true;
    range_ = process_.range_at(address);
    if (range_ && !(range_->second.source->mapping.protection & PROT_EXEC)) range_ = nullptr;
    if (!range_) return false;
    source_ = range_->second.source.get();
    binary_ = unwinder_.binary_of(*source_, pid_);
    if (binary_ && source_->beneath) source_ = source_->beneath.get();
    return true;
  }

  LiveUnwinder& unwinder_;
  LiveProcess& process_;
  i32 pid_;
  const std::pair<const u64, LiveProcess::Range>* range_ = nullptr;
  MappedSource* source_ = nullptr;
  LiveBinary* binary_ = nullptr;
};

LiveBinary* LiveUnwinder::binary_of(MappedSource& source, i32 pid) {
  if (source.binary) return source.binary->get();
  if (!source.beneath) return source.binary.emplace(open(source.mapping, pid)).get();
  const std::shared_ptr<LiveBinary> original = open(source.beneath->mapping, pid);
  const u64 middle = source.mapping.start + source.mapping.size / 2;
  const u64 offset = source.beneath->offset_of(middle);
  std::array<u8, 1024> buffer{};
  const Bytes there = read_memory(pid, middle, buffer);
  const bool is_copy = original && !there.empty() && offset < original->bytes().size() &&
                       as_text(original->bytes().subspan(offset)).starts_with(as_text(there));
  return source.binary.emplace(is_copy ? original : nullptr).get();
}

std::shared_ptr<LiveBinary> LiveUnwinder::open(const perfdata::MappingToWrite& mapping, i32 pid) {
  const bool is_vdso = mapping.path == kVdsoName;
  if (!is_vdso && (!mapping.path.starts_with('/') || mapping.path.starts_with("//")))
    return nullptr;
  if (binaries_.size() > binaries_after_pruning_ + kMostUnusedBinaries) {
    std::erase_if(binaries_, [](const auto& entry) { return entry.second.use_count() <= 1; });
    binaries_after_pruning_ = binaries_.size();
  }
  std::shared_ptr<LiveBinary>& binary =
      binaries_[{mapping.path, mapping.build_id.hex(), mapping.inode}];
  if (binary) return binary;
  std::unique_ptr<symbols::ElfFile> file;
  // Without a build id, the file that is held may be an earlier one of that path.
  const std::string inside = fmt::format("/proc/{}/root{}", pid, mapping.path);
  struct stat status {};
  if (is_vdso)
    file = symbols::ElfFile::from_memory(MappedMemory::copy_of(own_vdso()), mapping.path);
  else if (mapping.inode && stat(inside.c_str(), &status) == 0 && status.st_ino == mapping.inode)
    file = symbols::ElfFile::open(inside);
  else
    file = files_.open(mapping.path, mapping.build_id, pid);
  if (file && file->machine() == kOwnMachine)
    binary = std::make_shared<LiveBinary>(std::move(file));
  return binary;
}

void LiveUnwinder::append_chain(const perfdata::Sample& sample, LiveProcess& process,
                                std::vector<u64>& chain, size_t most_frames) {
  if (process.generated) process.generated->advance_to(sample.time);
  ProcessCode code(*this, process, sample.pid);
  const unwind::StackEnd end = unwind::walk_stack(sample, kOwnMachine, code, most_frames, frames_);
  for (const unwind::UnwoundFrame& frame : frames_) {
    if (!frame.is_return_address) chain.push_back(perfdata::context::kUser);
    chain.push_back(frame.address);
  }
  if (end != unwind::StackEnd::kWhole && !frames_.empty()) chain.push_back(unwind::mark_of(end));
}

}  // namespace bt::record
