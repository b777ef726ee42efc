#include "record/session/output/hit_objects.h"

#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "binary/symbols/elf_file.h"
#include "record/session/output/build_id_cache.h"
#include "record/session/target/procfs.h"

namespace bt::record {
namespace {

using perfdata::RecordType;

constexpr int kPageShift = 12;
constexpr i32 kKernelPid = -1;

std::unique_ptr<symbols::ElfFile> open_object(const HitObject& object, const MappedFiles& files) {
  if (object.path == kVdsoName)
    return symbols::ElfFile::from_memory(MappedMemory::copy_of(own_vdso()), object.path);
  return object.path.starts_with('/') ? files.open(object.path, object.build_id, object.pid)
                                      : nullptr;
}

void cache_object(Diagnostics& diagnostics, const HitObject& object, const MappedFiles& files,
                  const BuildIdCache& cache) {
  const std::string_view kind = object.path == kKernelName ? "kallsyms"
                                : object.path == kVdsoName ? "vdso"
                                                           : "elf";
  if (cache.has(object.build_id, kind)) {
    if (const auto file = kind == "elf" ? open_object(object, files) : nullptr)
      cache.replace_false_twin(*file, object.build_id);
    return;
  }
  if (object.path == kKernelName) {
    if (const auto symbols = read_regular_file("/proc/kallsyms"))
      cache.add(object.build_id, object.path, kind, as_bytes(*symbols));
  } else if (const auto file = open_object(object, files)) {
    cache.add(object.build_id, object.path, kind, file->bytes());
  } else if (object.mode == perfdata::CpuMode::kUser) {
    diagnostics.warn(
        "{} was replaced or removed during the recording, so it is not in the build-id cache",
        object.path);
  }
}

using perfdata::MappingToWrite;

MappingToWrite kernel_code(std::string name, u64 start, u64 size, const std::string& notes_path) {
  const std::string notes = read_regular_file(notes_path).value_or("");
  return {.start = start,
          .size = size,
          .protection = PROT_READ | PROT_EXEC,
          .path = std::move(name),
          .mode = perfdata::CpuMode::kKernel,
          .build_id = symbols::find_build_id(ByteReader(as_bytes(notes)))};
}

u64 address_of(std::string_view kallsyms, std::string_view symbol) {
  const size_t at = kallsyms.find(fmt::format(" {}\n", symbol));
  if (at == kallsyms.npos) return 0;
  std::string_view line = kallsyms.substr(kallsyms.rfind('\n', at) + 1);
  return parse_unsigned(take_word(line), 16).value_or(0);
}

// Each line is "NAME SIZE USERS DEPENDENTS STATE ADDRESS".
std::vector<MappingToWrite> module_mappings() {
  std::vector<MappingToWrite> modules;
  const std::string text = read_regular_file("/proc/modules").value_or("");
  for (const std::string_view line : split(text, "\n")) {
    const std::vector<std::string_view> words = split(line, " ");
    const u64 start = words.size() < 6 ? 0 : parse_unsigned(words[5], 16).value_or(0);
    if (!start) continue;
    modules.push_back(
        kernel_code(fmt::format("[{}]", words[0]), start, parse_unsigned(words[1]).value_or(0),
                    fmt::format("/sys/module/{}/notes/.note.gnu.build-id", words[0])));
  }
  // The size counts a module's data too, which may lie elsewhere.
  std::ranges::sort(modules, {}, &MappingToWrite::start);
  for (size_t i = 1; i < modules.size(); ++i)
    modules[i - 1].size = std::min(modules[i - 1].size, modules[i].start - modules[i - 1].start);
  return modules;
}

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

void identify_objects(std::vector<HitObject>& objects, const MappedFiles& files) {
  for (HitObject& object : objects) {
    if (object.path.starts_with(kKernelName)) object.path = kKernelName;
    // A 32-bit process has another vDSO than ours.
    const bool is_other_vdso = object.path == kVdsoName && object.start >> 32 == 0;
    if (!object.build_id.empty() || is_other_vdso) continue;
    if (const auto file = open_object(object, files)) object.build_id = file->build_id();
  }
  std::erase_if(objects, [](const HitObject& object) { return object.build_id.empty(); });
}

perfdata::ByteWriter encode_build_ids(std::span<const HitObject> objects) {
  perfdata::ByteWriter out;
  for (const HitObject& object : objects)
    perfdata::append_build_id(out, object.build_id, object.path, object.mode);
  return out;
}

void cache_objects(Diagnostics& diagnostics, std::span<const HitObject> objects,
                   const MappedFiles& files) {
  const BuildIdCache cache;
  try {
    for (const HitObject& object : objects) cache_object(diagnostics, object, files, cache);
  } catch (const Error& error) {
    diagnostics.warn("cannot fill the build-id cache: {}", error.what());
  }
}

std::vector<MappingToWrite> kernel_mappings(std::string_view kallsyms) {
  const std::string_view anchor = address_of(kallsyms, "_text") ? "_text" : "_stext";
  const u64 start = address_of(kallsyms, anchor);
  const u64 end = address_of(kallsyms, "_etext");
  if (!start || end <= start) return {};
  // The name ends in a symbol whose address is in the offset field: readers relocate by it.
  std::vector<MappingToWrite> mappings = {kernel_code(fmt::format("{}{}", kKernelName, anchor),
                                                      start, end - start, "/sys/kernel/notes")};
  mappings[0].file_offset = start;
  for (MappingToWrite& module : module_mappings()) mappings.push_back(std::move(module));
  return mappings;
}

Bytes own_vdso() {
  for (const MappingToWrite& mapping : mappings_of(getpid()))
    if (mapping.path == kVdsoName)
      return {reinterpret_cast<const u8*>(mapping.start), mapping.size};
  return {};
}

}  // namespace bt::record
