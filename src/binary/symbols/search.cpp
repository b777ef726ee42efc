#include "binary/symbols/search.h"

#include <elf.h>
#include <sys/utsname.h>

#include <cctype>
#include <cstdlib>

#include "base/error.h"
#include "formats/archive/archive.h"

namespace bt::symbols {

std::string ObjectIdentity::packed_name(std::string_view role) const {
  u64 hash = 0xcbf29ce484222325;  // FNV-1a, which is the same on every machine
  for (const u8 byte : fmt::format("{} {} {} {}", build_id.hex(), inode, inode_generation, path))
    hash = (hash ^ byte) * 0x100000001b3;
  std::string name(base_name(path).substr(0, 40));
  std::ranges::replace_if(
      name, [](u8 c) { return !std::isalnum(c) && c != '.' && c != '-'; }, '_');
  return fmt::format("objects/{}-{:016x}/{}", name, hash, role);
}

std::optional<MappedMemory> Search::read_packed(std::string_view name) const {
  return archive ? archive->read(name) : std::nullopt;
}

std::string Search::cache_directory() const {
  if (!symfs.empty()) return symfs + "/.debug";
  if (const char* chosen = std::getenv("PERF_BUILDID_DIR"); chosen && *chosen) return chosen;
  const char* home = std::getenv("HOME");
  return home ? std::string(home) + "/.debug" : ".debug";
}

bool Search::recorded_here() const {
  utsname here{};
  return !archive && uname(&here) == 0 && hostname == here.nodename && os_release == here.release;
}

u16 Search::machine() const {
  const std::string& name = architecture;
  if (name == "x86_64") return EM_X86_64;
  if (name == "aarch64" || name == "arm64") return EM_AARCH64;
  if (name.size() == 4 && name[0] == 'i' && name.ends_with("86")) return EM_386;
  if (name.starts_with("arm")) return EM_ARM;
  if (name.starts_with("ppc64")) return EM_PPC64;
  if (name.starts_with("s390")) return EM_S390;
  return name.starts_with("riscv") ? EM_RISCV : 0;
}

}  // namespace bt::symbols
