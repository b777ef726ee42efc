#include "replay/process/object_table.h"

#include "base/error.h"

namespace bt::process {
namespace {

using Kind = symbols::ObjectIdentity::Kind;

constexpr std::string_view kKernelName = "[kernel.kallsyms]";
constexpr size_t kMostBuildsOfPath = 100;

bool is_anonymous(std::string_view path) {
  for (const std::string_view prefix : {"//anon", "/dev/zero", "/anon_hugepage", "[anon:", "[stack",
                                        "/SYSV", "[heap]", "/memfd:doublemapper", "/memfd:jit-"})
    if (path.starts_with(prefix)) return true;
  return path.empty();
}

bool is_jit_dump(std::string_view path) {
  const std::string_view name = base_name(path);
  return path.starts_with('/') && name.starts_with("jit-") && name.ends_with(".dump");
}

}  // namespace

void ObjectTable::learn_build_id(const perfdata::BuildIdEntry& entry) {
  using perfdata::CpuMode;
  if (entry.mode == CpuMode::kGuestKernel || entry.mode == CpuMode::kGuestUser) return;
  // With a vmlinux at hand, the recorder lists the kernel under that file's path.
  const bool is_vmlinux = entry.mode == CpuMode::kKernel && !entry.path.starts_with('[') &&
                          entry.path.find("vmlinu") != std::string::npos;
  const std::string path = is_vmlinux ? std::string(kKernelName) : entry.path;
  std::vector<BuildId>& listed = build_ids_[path];
  const auto is_same = [&](const BuildId& other) { return other.matches(entry.id); };
  if (!entry.id.empty() && listed.size() < kMostBuildsOfPath &&
      std::ranges::none_of(listed, is_same))
    listed.push_back(entry.id);
  const auto [first, last] = without_build_id_.equal_range(path);
  if (entry.id.empty()) return;
  for (auto waiting = first; waiting != last; ++waiting)
    if (!waiting->second->learn_build_id(entry.id)) replace(*waiting->second, entry.id);
  without_build_id_.erase(first, last);
}

void ObjectTable::replace(const symbols::Object& object, const BuildId& id) {
  const symbols::ElfFile* file = object.files().any();
  if (file && file->build_id().matches(id)) return;
  if (file) misread_.push_back(object.identity().path);
  const symbols::Object* kernel = object.identity().kind == Kind::kModule ? kernel_ : nullptr;
  symbols::Object& successor =
      objects_.emplace_back(objects_.size(), object.identity(), search_, kernel, &twins_);
  successor.learn_build_id(id);
  successors_[&object] = &successor;
  if (kernel_ == &object) kernel_ = &successor;
}

const symbols::Object* ObjectTable::settled(const symbols::Object* object) const {
  if (successors_.empty()) return object;
  const auto found = successors_.find(object);
  return found == successors_.end() ? object : found->second;
}

const symbols::Object& ObjectTable::for_user_mapping(const perfdata::MmapRecord& mmap) {
  if (mmap.path.starts_with("[vdso")) return intern({Kind::kVdso, std::string(mmap.path)}, mmap);
  if (is_anonymous(mmap.path) && mmap.executable)
    return intern({Kind::kGenerated, fmt::format("/tmp/perf-{}.map", mmap.pid)}, mmap);
  if (is_jit_dump(mmap.path)) return intern({Kind::kJitDump, std::string(mmap.path)}, mmap);
  const bool is_file = mmap.path.starts_with('/') && !is_anonymous(mmap.path);
  return intern({is_file ? Kind::kFile : Kind::kMemory, std::string(mmap.path)}, mmap);
}

const symbols::Object& ObjectTable::for_kernel_mapping(const perfdata::MmapRecord& mmap) {
  // The oldest recorders left out the closing bracket.
  if (!mmap.path.starts_with(kKernelName.substr(0, kKernelName.size() - 1)))
    return intern({Kind::kModule, std::string(mmap.path)}, mmap);
  symbols::ObjectIdentity identity{Kind::kKernel, std::string(kKernelName)};
  identity.anchor = mmap.path.substr(std::min(mmap.path.size(), kKernelName.size()));
  kernel_ = &intern(std::move(identity), mmap);
  return *kernel_;
}

const symbols::Object& ObjectTable::for_kernel_symbol(const perfdata::KsymbolRecord& symbol) {
  return intern({Kind::kKernelGenerated, std::string(symbol.name)},
                {.start = symbol.address, .length = symbol.length, .executable = true});
}

const symbols::Object& ObjectTable::intern(symbols::ObjectIdentity identity,
                                           const perfdata::MmapRecord& mmap) {
  identity.build_id = mmap.build_id;
  if (const auto listed = build_ids_.find(identity.path);
      identity.build_id.empty() && listed != build_ids_.end() && !listed->second.empty()) {
    if (identity.kind == Kind::kFile) identity.possible_build_ids = listed->second;
    if (identity.possible_build_ids.size() <= 1) identity.build_id = listed->second.back();
  }
  if (identity.kind == Kind::kFile || identity.kind == Kind::kJitDump) {
    identity.inode = mmap.inode;
    // `perf inject --jit` makes these files, and makes up their generation.
    if (!base_name(identity.path).starts_with("jitted-"))
      identity.inode_generation = mmap.inode_generation;
  }
  identity.executable = mmap.executable;
  identity.pid = mmap.pid;
  identity.mapped_address = mmap.start;
  identity.mapped_offset = mmap.file_offset;
  identity.mapped_length = mmap.length;

  // Code in the kernel is named by where it was loaded. A file's data gets an object of its own,
  // so that the object of its code describes an executable mapping.
  const std::string key =
      fmt::format("{} {} {} {} {} {} {}", static_cast<int>(identity.kind), identity.build_id.hex(),
                  identity.inode, identity.inode_generation, identity.in_kernel() ? mmap.start : 0,
                  mmap.executable, identity.path);
  symbols::Object*& object = by_key_[key];
  if (object) return *object;
  const symbols::Object* kernel = identity.kind == Kind::kModule ? kernel_ : nullptr;
  object = &objects_.emplace_back(objects_.size(), std::move(identity), search_, kernel, &twins_);
  if (object->identity().build_id.empty() && object->identity().possible_build_ids.empty())
    without_build_id_.emplace(object->identity().path, object);
  return *object;
}

}  // namespace bt::process
