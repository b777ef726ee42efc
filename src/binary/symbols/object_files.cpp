#include "binary/symbols/object_files.h"

#include <elf.h>
#include <libdeflate.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include <cstdlib>
#include <filesystem>

#include "base/error.h"
#include "base/path.h"
#include "base/text.h"
#include "binary/symbols/debuginfod.h"
#include "binary/symbols/same_code.h"

namespace bt::symbols {
namespace {

using Kind = ObjectIdentity::Kind;

// ROOT/.build-id/ab/cdef...
std::vector<std::string> build_id_paths(const BuildId& id, const std::string& root) {
  std::vector<std::string> paths;
  for (const BuildId& spelling : id.spellings())
    if (const std::string hex = spelling.hex(); hex.size() > 2)
      paths.push_back(fmt::format("{}/.build-id/{}/{}", root, hex.substr(0, 2), hex.substr(2)));
  return paths;
}

std::unique_ptr<ElfFile> own_vdso() {
  const auto* image = reinterpret_cast<const u8*>(getauxval(AT_SYSINFO_EHDR));
  if (!image || image[EI_CLASS] != ELFCLASS64) return nullptr;
  const auto* header = reinterpret_cast<const Elf64_Ehdr*>(image);
  const size_t size = header->e_shoff + size_t{header->e_shnum} * header->e_shentsize;
  return ElfFile::from_memory(MappedMemory::copy_of({image, size}), "[vdso]");
}

// A 64-bit kernel also runs the programs of its 32-bit sibling.
bool can_run(u16 kernel, u16 program) {
  return kernel == 0 || kernel == program || (kernel == EM_X86_64 && program == EM_386) ||
         (kernel == EM_AARCH64 && program == EM_ARM) || (kernel == EM_PPC64 && program == EM_PPC);
}

// The binary that a folder of the cache held at that time.
std::string cached_at(const std::string& folder, i64 time) {
  std::pair<u64, std::string> earliest{UINT64_MAX, "elf"};
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with(kSupersededPrefix)) continue;
    const u64 until = parse_unsigned(name.substr(kSupersededPrefix.size())).value_or(0);
    if (until > static_cast<u64>(time)) earliest = std::min(earliest, {until, name});
  }
  return folder + '/' + earliest.second;
}

class Finder {
 public:
  Finder(const ObjectIdentity& identity, const Search& search, BuildId expected)
      : identity_(identity), search_(search), expected_(std::move(expected)), root_(search.symfs) {
    constexpr std::string_view kDeleted = " (deleted)";
    path_ = identity.path;
    was_deleted_ = path_.ends_with(kDeleted);
    if (was_deleted_) path_.resize(path_.size() - kDeleted.size());
  }

  ObjectFiles find() {
    if (search_.archive) try_archive();
    if (identity_.kind == Kind::kKernel) try_kernel_images();
    if (identity_.kind == Kind::kVdso && search_.symfs.empty() &&
        (!expected_.empty() || (search_.recorded_here() && identity_.mapped_address > UINT32_MAX)))
      consider(own_vdso());
    if (identity_.kind == Kind::kFile && !files_.binary) try_earlier_twin();
    if (path_.starts_with('/')) try_recorded_path();
    if (!files_.binary && identity_.kind == Kind::kFile) try_running_process();
    if (expected_.empty() && files_.any()) expected_ = files_.any()->build_id();

    for (const std::string& folder : cache_folders(expected_, search_))
      for (const char* name : {identity_.kind == Kind::kVdso ? "/vdso" : "/elf", "/debug", ""})
        try_path(folder + name, *name);
    try_debug_files();
    if (root_ != search_.symfs) {
      root_ = search_.symfs;
      try_debug_files();
    }
    try_debuginfod();
    if (files_.binary && !files_.symbols) try_mini_debug_info(*files_.binary);
    return std::move(files_);
  }

 private:
  bool complete() const { return files_.binary && files_.debug && files_.symbols; }

  void try_path(const std::string& path, bool is_worth_listing = true) {
    if (complete()) return;
    if (is_worth_listing) files_.tried.push_back(path);
    consider(identity_.kind == Kind::kModule ? open_module(path) : ElfFile::open(path));
  }

  std::unique_ptr<ElfFile> open_module(const std::string& path) try {
    std::optional<MappedMemory> file = map_regular_file(path);
    if (!file) return nullptr;
    return ElfFile::from_memory(
        is_compressed_file(file->bytes()) ? inflate_file(file->bytes()) : std::move(*file), path);
  } catch (const Error& error) {
    refuse(fmt::format("{}: {}", path, error.what()));
    return nullptr;
  }

  void consider(std::unique_ptr<ElfFile> file) {
    if (!file) return;
    if (!expected_.empty() && !file->build_id().matches(expected_))
      return refuse(fmt::format("{} has another build id than the recorded {}", file->path(),
                                expected_.hex()));
    if (expected_.empty() && !can_run(search_.machine(), file->machine()))
      return refuse(fmt::format("{} is not for {}", file->path(), search_.architecture));
    if (!is_false_twin(*file)) adopt(std::move(file));
  }

  bool is_false_twin(const ElfFile& file) {
    const bool would_be_used = (!files_.binary && file.has_code()) ||
                               (!files_.debug && file.has(".debug_info")) ||
                               (!files_.symbols && file.has(".symtab")) || file.has(".debug_frame");
    if (identity_.kind != Kind::kFile || !files_.any() || !would_be_used ||
        have_same_code(*files_.any(), file))
      return false;
    if (files_.false_twin.empty())
      files_.false_twin = fmt::format("{} has its build id, but other code", file.path());
    return true;
  }

  // What was put at the path after the recording may have the build id of what ran, and other code.
  void try_earlier_twin() {
    struct stat status {};
    const bool is_there = stat(path_.c_str(), &status) == 0;
    if (!search_.symfs.empty() || !search_.may_be_here() ||
        (is_there && status.st_mtime <= search_.recording_time))
      return;
    for (const std::string& folder : cache_folders(expected_, search_)) {
      const std::string path = cached_at(folder, search_.recording_time);
      std::unique_ptr<ElfFile> cached = ElfFile::open(path);
      const std::unique_ptr<ElfFile> present = ElfFile::open(path_);
      if (!cached) continue;
      if (present && present->build_id().matches(expected_) ? !have_same_code(*cached, *present)
                                                            : !path.ends_with("/elf"))
        return consider(std::move(cached));
    }
  }

  void adopt(std::unique_ptr<ElfFile> file) {
    if (!files_.binary && file->has_code()) files_.binary = file.get();
    if (!files_.debug && file->has(".debug_info")) files_.debug = file.get();
    if (!files_.symbols && file->has(".symtab")) files_.symbols = file.get();
    files_.owned.push_back(std::move(file));
  }

  void refuse(std::string reason) {
    if (files_.refusal.empty()) files_.refusal = std::move(reason);
  }

  void try_archive() {
    files_.tried.emplace_back("the archive");
    for (const char* role : {"binary", "debug", "symbols"})
      consider(open_packed(identity_.packed_name(role), search_));
  }

  void try_recorded_path() {
    const bool is_unchecked = expected_.empty() && search_.symfs.empty();
    if (is_unchecked &&
        (search_.archive || (identity_.kind == Kind::kModule && !search_.may_be_here())))
      return;
    if (is_unchecked && !is_unchanged()) return;
    try_path(search_.symfs + path_);
    if (!files_.any() && !search_.symfs.empty() && !expected_.empty())
      try_path(fmt::format("{}/{}", search_.symfs, base_name(path_)));
  }

  // Without a build id. Says why not.
  bool is_unchanged() {
    const std::unique_ptr<ElfFile> file = ElfFile::open(path_);
    if (!file) return true;  // so that it is listed as tried
    const bool differs = search_.may_be_here()
                             ? changed_since_recording(path_, identity_, search_)
                             : identity_.inode != 0 && !fits_mapping(*file, identity_);
    if (was_deleted_ || differs)
      refuse(fmt::format(
          "{} is not the file that ran, or changed after it ran, and no build id was recorded",
          path_));
    return !was_deleted_ && !differs;
  }

  // While a process runs, its files can be reached: in its container, deleted, or only in memory.
  void try_running_process() {
    if (identity_.pid <= 0 || !search_.may_be_here()) return;
    const std::string process = fmt::format("/proc/{}", identity_.pid);
    const std::string inside = process + "/root" + path_;
    for (const std::string& path :
         {inside, process + "/exe",
          fmt::format("{}/map_files/{:x}-{:x}", process, identity_.mapped_address,
                      identity_.mapped_address + identity_.mapped_length)}) {
      std::unique_ptr<ElfFile> file = ElfFile::open(path);
      if (!file || (expected_.empty()
                        ? identity_.inode == 0 || changed_since_recording(path, identity_, search_)
                        : !file->build_id().matches(expected_)))
        continue;
      if (path == inside) root_ = process + "/root";
      return adopt(std::move(file));
    }
  }

  void try_kernel_images() {
    if (!search_.vmlinux.empty()) try_path(search_.vmlinux);
    if (!search_.vmlinux.empty() && !files_.any()) try_path(search_.symfs + "/" + search_.vmlinux);
    if (expected_.empty()) return;  // a guess could not be checked
    const std::string refusal = files_.refusal;
    const std::string& release = search_.os_release;
    try_path("vmlinux");
    for (const std::string& path :
         {"/usr/lib/debug/boot/vmlinux-" + release,
          "/usr/lib/debug/lib/modules/" + release + "/vmlinux",
          "/lib/modules/" + release + "/build/vmlinux", "/boot/vmlinux-" + release})
      try_path(search_.symfs + path);
    files_.refusal = refusal;  // nobody asked for those
  }

  void try_debug_files() {
    for (const std::string& path : build_id_paths(expected_, root_ + "/usr/lib/debug"))
      try_path(path + ".debug");
    if (!path_.starts_with('/')) return;
    if (files_.binary) try_debug_link(*files_.binary);
    if (expected_.empty()) return;
    const size_t module_end = identity_.kind == Kind::kModule ? path_.rfind(".ko.") : path_.npos;
    const std::string plain = module_end == path_.npos ? path_ : path_.substr(0, module_end + 3);
    for (const char* suffix : {".debug", ""}) try_path(root_ + "/usr/lib/debug" + plain + suffix);
  }

  void try_debug_link(const ElfFile& binary) {
    if (files_.debug || !binary.has(".gnu_debuglink")) return;
    ByteReader in(binary.section(".gnu_debuglink")->stored, binary.swapped());
    if (in.remaining() < 8) return;
    const std::string_view name = base_name(in.padded_string(in.remaining() - 4));
    const u32 checksum = in.read<u32>();
    // Beside the recorded path, even if the binary came from the cache.
    const std::string_view folder = directory_name(path_);
    for (const auto& [before, after] :
         {std::pair("", ""), {"", "/.debug"}, {"/usr/lib/debug", ""}}) {
      const std::string path = fmt::format("{}{}{}{}/{}", root_, before, folder, after, name);
      if (!expected_.empty()) {
        try_path(path);
      } else if (!files_.debug) {
        std::unique_ptr<ElfFile> file = ElfFile::open(files_.tried.emplace_back(path));
        if (file && libdeflate_crc32(0, file->bytes().data(), file->bytes().size()) == checksum)
          adopt(std::move(file));
      }
    }
  }

  void try_debuginfod() {
    const auto take = [&](const debuginfod::Download& download) {
      if (!download.path.empty()) try_path(download.path);
      if (!download.failure.empty() && !std::ranges::count(files_.tried, download.failure))
        files_.tried.push_back(download.failure);
    };
    const std::string_view name = base_name(path_);
    if (!files_.debug) take(debuginfod::fetch_debug_file(expected_, name));
    if (!files_.binary && !identity_.in_kernel()) take(debuginfod::fetch_binary(expected_, name));
  }

  void try_mini_debug_info(const ElfFile& binary) {
    if (!binary.has(".gnu_debugdata")) return;
    try {
      auto file =
          ElfFile::from_memory(inflate_file(binary.contents(".gnu_debugdata")), binary.path());
      if (file) adopt(std::move(file));
    } catch (const Error& error) {
      refuse(fmt::format("{}: {}", binary.path(), error.what()));
    }
  }

  const ObjectIdentity& identity_;
  const Search& search_;
  BuildId expected_;
  std::string root_;  // of the file system that the object was in
  std::string path_;
  bool was_deleted_ = false;
  ObjectFiles files_;
};

// Several builds ran under one path, as in containers, and the recording does not say which where.
ObjectFiles choose_among_builds(const ObjectIdentity& identity, const Search& search) {
  constexpr size_t kMostBuilds = 64;
  const auto& ids = identity.possible_build_ids;
  if (search.archive || (search.may_be_here() && search.symfs.empty() && identity.inode != 0))
    if (ObjectFiles files = Finder(identity, search, {}).find(); files.binary) return files;
  ObjectFiles chosen;
  size_t possible = ids.size();
  for (const BuildId& id :
       ids.size() <= kMostBuilds ? std::span(ids) : std::span<const BuildId>()) {
    ObjectFiles files = Finder(identity, search, id).find();
    if (!files.binary) continue;
    const bool is_known_other = search.may_be_here() && files.binary->path() == identity.path &&
                                changed_since_recording(identity.path, identity, search);
    if (is_known_other || !fits_mapping(*files.binary, identity))
      --possible;
    else
      chosen = std::move(files);
  }
  if (possible == 1 && chosen.binary) return chosen;
  return {.refusal = fmt::format(
              "{} builds ran under this path, and only `record --buildid-mmap` tells them apart",
              ids.size())};
}

}  // namespace

std::vector<std::string> cache_folders(const BuildId& id, const Search& search) {
  return build_id_paths(id, search.cache_directory());
}

std::unique_ptr<ElfFile> open_packed(const std::string& name, const Search& search) {
  std::optional<MappedMemory> member = search.read_packed(name);
  return member ? ElfFile::from_memory(std::move(*member), "archive:" + name) : nullptr;
}

ObjectFiles find_object_files(const ObjectIdentity& identity, const BuildId& id,
                              const Search& search) {
  if (identity.is_generated() || identity.kind == Kind::kKernelGenerated ||
      identity.kind == Kind::kMemory)
    return {};
  if (identity.possible_build_ids.size() > 1) return choose_among_builds(identity, search);
  ObjectFiles files = Finder(identity, search, id).find();
  if (!identity.possible_build_ids.empty() && search.recorded_here() && files.binary &&
      files.binary->path() == identity.path &&
      replaced_while_recording(identity.path, identity, search)) {
    // A process that still runs it has the right one.
    files = Finder(identity, search, {}).find();
    files.refusal =
        identity.path + " was replaced during the recording, which has only the new build id";
  }
  return files;
}

std::unique_ptr<ElfFile> find_supplement(const ElfFile& debug, const ObjectIdentity& identity,
                                         const Search& search) {
  ByteReader in(debug.contents(".gnu_debugaltlink"));
  if (debug.has(".debug_sup") && in.done()) in = ByteReader(debug.contents(".debug_sup")).skip(3);
  if (in.done()) return nullptr;
  const std::string name(in.c_string());
  const bool is_standard = !debug.has(".gnu_debugaltlink");
  const BuildId id(is_standard ? in.bytes(in.uleb()) : in.rest());
  const auto is_it = [&](const std::unique_ptr<ElfFile>& file) {
    if (!file || !is_standard) return file && file->build_id().matches(id);
    return as_text(file->contents(".debug_sup")).ends_with(as_text(id.bytes())) &&
           file->has(".debug_sup");
  };
  if (auto file = open_packed(identity.packed_name("supplement"), search); is_it(file)) return file;

  std::vector<std::string> paths = {
      name.starts_with('/') ? search.symfs + name
                            : fmt::format("{}/{}", directory_name(real_path(debug.path())), name),
      fmt::format("{}{}/{}", search.symfs, directory_name(identity.path), name)};
  for (const std::string& path : build_id_paths(id, search.symfs + "/usr/lib/debug"))
    paths.push_back(path + ".debug");
  for (const std::string& folder : cache_folders(id, search)) paths.push_back(folder + "/debug");
  for (const std::string& path : paths)
    if (auto file = ElfFile::open(path); is_it(file)) return file;
  auto file = ElfFile::open(debuginfod::fetch_debug_file(id, base_name(name)).path);
  return is_it(file) ? std::move(file) : nullptr;
}

}  // namespace bt::symbols
