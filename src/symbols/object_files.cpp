#include "symbols/object_files.h"

#include <elf.h>
#include <libdeflate.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include <cstdlib>

#include "base/error.h"
#include "base/text.h"
#include "symbols/decompress.h"

namespace bt::symbols {
namespace {

using Kind = ObjectIdentity::Kind;

// ROOT/.build-id/ab/cdef..., also for the shorter ids that padding with zeros may hide.
std::vector<std::string> build_id_paths(const BuildId& id, const std::string& root) {
  std::vector<std::string> paths;
  const std::string hex = id.hex();
  for (const size_t digits : {hex.size(), size_t{32}, size_t{16}}) {
    const bool is_padded = digits < hex.size() && hex.find_first_not_of('0', digits) == hex.npos;
    if (hex.size() > 2 && (paths.empty() || is_padded))
      paths.push_back(
          fmt::format("{}/.build-id/{}/{}", root, hex.substr(0, 2), hex.substr(2, digits - 2)));
  }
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

std::string real_path(const std::string& path) {
  const std::unique_ptr<char, void (*)(void*)> resolved(realpath(path.c_str(), nullptr), std::free);
  return resolved ? resolved.get() : path;
}

class Finder {
 public:
  Finder(const ObjectIdentity& identity, const Search& search)
      : identity_(identity), search_(search), expected_(identity.build_id) {
    constexpr std::string_view kDeleted = " (deleted)";
    path_ = identity.path;
    was_deleted_ = path_.ends_with(kDeleted);
    if (was_deleted_) path_.resize(path_.size() - kDeleted.size());
  }

  ObjectFiles find() {
    if (identity_.kind == Kind::kKernel) try_kernel_images();
    if (identity_.kind == Kind::kVdso && search_.symfs.empty() &&
        (!expected_.empty() || (search_.recorded_here() && identity_.mapped_address > UINT32_MAX)))
      consider(own_vdso());
    if (path_.starts_with('/')) try_recorded_path();
    if (expected_.empty() && files_.any()) expected_ = files_.any()->build_id();

    for (const std::string& folder : cache_folders(expected_, search_))
      for (const char* name : {identity_.kind == Kind::kVdso ? "/vdso" : "/elf", "/debug", ""})
        try_path(folder + name);
    for (const std::string& path : build_id_paths(expected_, search_.symfs + "/usr/lib/debug"))
      try_path(path + ".debug");
    if (files_.binary) try_debug_link(*files_.binary);
    if (!expected_.empty() && path_.starts_with('/'))
      for (const char* suffix : {".debug", ""})
        try_path(search_.symfs + "/usr/lib/debug" + path_ + suffix);
    if (files_.binary && !files_.symbols) try_mini_debug_info(*files_.binary);
    return std::move(files_);
  }

 private:
  bool complete() const { return files_.binary && files_.debug && files_.symbols; }

  void try_path(const std::string& path) {
    if (complete()) return;
    files_.tried.push_back(path);
    consider(ElfFile::open(path));
  }

  void consider(std::unique_ptr<ElfFile> file) {
    if (!file) return;
    if (!expected_.empty() && !file->build_id().matches(expected_))
      return refuse(fmt::format("{} has another build id than the recorded {}", file->path(),
                                expected_.hex()));
    if (expected_.empty() && !can_run(search_.machine(), file->machine()))
      return refuse(fmt::format("{} is not for {}", file->path(), search_.architecture));
    adopt(std::move(file));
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

  void try_recorded_path() {
    struct stat status {};
    const bool exists = stat(path_.c_str(), &status) == 0;
    const bool changed =
        identity_.inode != 0 && search_.recorded_here() && status.st_mtime > search_.recording_time;
    if (expected_.empty() && search_.symfs.empty() && exists && (was_deleted_ || changed))
      return refuse(fmt::format("{} changed after it ran, and no build id was recorded", path_));
    try_path(search_.symfs + path_);
    if (!files_.any() && !search_.symfs.empty() && !expected_.empty())
      try_path(fmt::format("{}/{}", search_.symfs, base_name(path_)));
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
      const std::string path =
          fmt::format("{}{}{}{}/{}", search_.symfs, before, folder, after, name);
      if (!expected_.empty()) {
        try_path(path);
      } else if (auto file = ElfFile::open(path); file && !files_.debug) {
        if (libdeflate_crc32(0, file->bytes().data(), file->bytes().size()) == checksum)
          adopt(std::move(file));
      }
    }
  }

  void try_mini_debug_info(const ElfFile& binary) {
    if (!binary.has(".gnu_debugdata")) return;
    try {
      auto file =
          ElfFile::from_memory(inflate_xz(binary.contents(".gnu_debugdata")), binary.path());
      if (file) adopt(std::move(file));
    } catch (const Error& error) {
      refuse(fmt::format("{}: {}", binary.path(), error.what()));
    }
  }

  const ObjectIdentity& identity_;
  const Search& search_;
  BuildId expected_;
  std::string path_;
  bool was_deleted_ = false;
  ObjectFiles files_;
};

}  // namespace

std::vector<std::string> cache_folders(const BuildId& id, const Search& search) {
  return build_id_paths(id, search.cache_directory());
}

ObjectFiles find_object_files(const ObjectIdentity& identity, const Search& search) {
  if (identity.kind == Kind::kGenerated || identity.kind == Kind::kKernelGenerated ||
      identity.kind == Kind::kMemory)
    return {};
  return Finder(identity, search).find();
}

std::unique_ptr<ElfFile> find_supplement(const ElfFile& debug, const Search& search) {
  ByteReader in(debug.contents(".gnu_debugaltlink"));
  if (in.done()) return nullptr;
  const std::string name(in.c_string());
  const BuildId id(in.rest());
  std::vector<std::string> paths = {
      name.starts_with('/') ? search.symfs + name
                            : fmt::format("{}/{}", directory_name(real_path(debug.path())), name)};
  for (const std::string& path : build_id_paths(id, search.symfs + "/usr/lib/debug"))
    paths.push_back(path + ".debug");
  for (const std::string& folder : cache_folders(id, search)) paths.push_back(folder + "/debug");
  for (const std::string& path : paths)
    if (auto file = ElfFile::open(path); file && file->build_id().matches(id)) return file;
  return nullptr;
}

}  // namespace bt::symbols
