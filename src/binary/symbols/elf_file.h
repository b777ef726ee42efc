#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/build_id.h"
#include "base/byte_reader.h"
#include "base/file.h"
#include "base/lazy.h"

struct Elf;

namespace bt::symbols {

struct ElfSection {
  std::string_view name;
  u32 index = 0;
  u32 type = 0;
  u32 link = 0;
  u64 flags = 0;
  u64 address = 0;
  u64 size = 0;
  u64 entry_size = 0;
  Bytes stored;  // as in the file: perhaps compressed, and empty if the file leaves it out
  u64 alignment = 0;
  u32 info = 0;
};

// A loadable segment.
struct ElfSegment {
  u64 offset = 0;
  u64 address = 0;
  u64 file_size = 0;
  u64 memory_size = 0;
  bool executable = false;
};

struct ElfSymbol {
  std::string_view name;
  u64 value = 0;
  u64 size = 0;
  u32 section = 0;
  u8 type = 0;
  u8 binding = 0;
  u8 visibility = 0;
};

struct ElfRelocation {
  u64 offset = 0;
  u32 type = 0;
  u32 symbol = 0;
  i64 addend = 0;
};

// An ELF file of any class and byte order. Safe to use from several threads.
class ElfFile {
 public:
  // Null if the file cannot be read or is not ELF.
  static std::unique_ptr<ElfFile> open(const std::string& path);
  static std::unique_ptr<ElfFile> from_memory(MappedMemory memory, std::string path);
  ~ElfFile();

  const std::string& path() const { return path_; }
  Bytes bytes() const { return memory_.bytes(); }
  u16 machine() const { return machine_; }
  u16 type() const { return type_; }
  u64 entry_point() const { return entry_point_; }
  // Its addresses are those that it has when the kernel loads it at 0.
  bool is_kernel_module() const { return is_kernel_module_; }
  bool is_64_bit() const { return is_64_bit_; }
  bool swapped() const { return swapped_; }
  const BuildId& build_id() const { return build_id_; }

  std::span<const ElfSection> sections() const { return sections_; }
  std::span<const ElfSegment> segments() const { return segments_; }
  // Null if absent. Finds .zdebug_x under the name .debug_x.
  const ElfSection* section(std::string_view name) const;
  // Whether the section is there with its bytes.
  bool has(std::string_view name) const;
  // Decompressed on first use; empty if absent. Throws Error if damaged.
  Bytes contents(std::string_view name) const;
  // False for a separate debug file, which keeps the headers of code but not its bytes.
  bool has_code() const;
  // The bytes that are loaded at `address`, up to the end of their segment.
  Bytes loaded_at(u64 address) const;

  std::vector<ElfSymbol> symbols(const ElfSection& table) const;
  std::vector<ElfRelocation> relocations(const ElfSection& table) const;

 private:
  ElfFile() = default;
  bool read_headers();

  MappedMemory memory_;
  std::string path_;
  Elf* elf_ = nullptr;
  mutable std::mutex elf_mutex_;
  u16 machine_ = 0;
  u16 type_ = 0;
  u64 entry_point_ = 0;
  bool is_kernel_module_ = false;
  bool is_64_bit_ = false;
  bool swapped_ = false;
  BuildId build_id_;
  std::vector<ElfSection> sections_;
  std::vector<ElfSegment> segments_;
  std::unique_ptr<Lazy<MappedMemory>[]> decompressed_;  // by section
};

// A name in a string table, of at most 64 KiB. Empty if the offset is outside.
std::string_view name_at(Bytes table, u64 offset);

// The GNU build id among ELF notes; empty if there is none.
BuildId find_build_id(ByteReader notes);

// A kernel module is an object file: it has no addresses until the kernel loads it.
// Gives the sections the addresses that they have in a module loaded at 0, and returns its code as
// segments. Returns none if the kernel's choice of addresses cannot be known.
std::vector<ElfSegment> lay_out_module(std::span<ElfSection> sections, Bytes file);

// A copy of a debug section with its references to other sections filled in.
MappedMemory relocated(const ElfFile& file, const ElfSection& section, Bytes contents);

// These throw Error when the data is damaged, would be larger than kMaxInflatedSize, or fails
// check_expansion().
inline constexpr u64 kMaxInflatedSize = u64{16} << 30;

MappedMemory inflate_zlib(Bytes compressed, u64 size);
MappedMemory inflate_zstd(Bytes compressed, u64 size);

bool is_compressed_file(Bytes file);
// An xz, zstd or gzip file, such as MiniDebugInfo or a kernel module. The limit is 1 GiB.
MappedMemory inflate_file(Bytes file);

}  // namespace bt::symbols
