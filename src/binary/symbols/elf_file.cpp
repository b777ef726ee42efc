#include "binary/symbols/elf_file.h"

#include <elf.h>
#include <gelf.h>

#include <bit>

#include "base/error.h"

namespace bt::symbols {
namespace {

constexpr u32 kCompressZstd = 2;

Bytes part_of(Bytes file, u64 offset, u64 size) {
  if (offset > file.size() || size > file.size() - offset) return {};
  return file.subspan(offset, size);
}

MappedMemory decompress_section(const ElfFile& file, const ElfSection& section) {
  if (!(section.flags & SHF_COMPRESSED)) {
    // .zdebug sections: "ZLIB", then a big-endian size.
    ByteReader in(section.stored, std::endian::native == std::endian::little);
    const u64 size = in.skip(4).read<u64>();
    return inflate_zlib(in.rest(), size);
  }
  ByteReader in(section.stored, file.swapped());
  const size_t word = file.is_64_bit() ? 8 : 4;
  const u32 method = in.slice(word).read<u32>();
  const u64 size = in.read_sized(word);
  in.skip(word);
  if (method == ELFCOMPRESS_ZLIB) return inflate_zlib(in.rest(), size);
  if (method == kCompressZstd) return inflate_zstd(in.rest(), size);
  fail("{} is compressed by the unknown method {}", section.name, method);
}

// Data and start-up code get memory of their own, which recordings do not describe.
constexpr u64 kElsewhere = u64{1} << 30;

// Of a relocation that stores an address; 0 for any other.
size_t absolute_size(u16 machine, u32 type) {
  if (machine == EM_X86_64) return type == R_X86_64_64 ? 8 : type == R_X86_64_32 ? 4 : 0;
  if (machine == EM_AARCH64) return type == R_AARCH64_ABS64 ? 8 : type == R_AARCH64_ABS32 ? 4 : 0;
  return 0;
}

}  // namespace

std::string_view name_at(Bytes table, u64 offset) {
  if (offset >= table.size()) return {};
  const std::string_view rest = as_text(table.subspan(offset)).substr(0, size_t{64} << 10);
  return rest.substr(0, rest.find('\0'));
}

BuildId find_build_id(ByteReader notes) {
  const auto padding = [](u64 size) { return -size % 4; };
  try {
    while (!notes.done()) {
      const u32 name_size = notes.read<u32>();
      const u32 size = notes.read<u32>();
      const u32 type = notes.read<u32>();
      const std::string_view name = notes.padded_string(name_size + padding(name_size));
      const Bytes content = notes.bytes(size);
      if (type == NT_GNU_BUILD_ID && name == "GNU") return BuildId(content);
      notes.skip(padding(size));
    }
  } catch (const Error&) {
    return {};
  }
  return {};
}

std::unique_ptr<ElfFile> ElfFile::open(const std::string& path) {
  std::optional<MappedMemory> memory = map_regular_file(path);
  return memory ? from_memory(std::move(*memory), path) : nullptr;
}

std::unique_ptr<ElfFile> ElfFile::from_memory(MappedMemory memory, std::string path) {
  std::unique_ptr<ElfFile> file(new ElfFile);
  file->memory_ = std::move(memory);
  file->path_ = std::move(path);
  return file->read_headers() ? std::move(file) : nullptr;
}

ElfFile::~ElfFile() { elf_end(elf_); }

bool ElfFile::read_headers() {
  [[maybe_unused]] static const unsigned version = elf_version(EV_CURRENT);
  if (!as_text(bytes()).starts_with(ELFMAG)) return false;
  // libelf writes to the image only when asked to change it.
  elf_ = elf_memory(const_cast<char*>(as_text(bytes()).data()), bytes().size());
  GElf_Ehdr header;
  if (!elf_ || !gelf_getehdr(elf_, &header)) return false;
  machine_ = header.e_machine;
  type_ = header.e_type;
  entry_point_ = header.e_entry;
  is_64_bit_ = header.e_ident[EI_CLASS] == ELFCLASS64;
  swapped_ = (header.e_ident[EI_DATA] == ELFDATA2MSB) != (std::endian::native == std::endian::big);
  const auto read_notes = [&](Bytes notes) {
    if (build_id_.empty()) build_id_ = find_build_id(ByteReader(notes, swapped_));
  };

  size_t names_index = 0;
  GElf_Shdr entry;
  Bytes names;
  if (elf_getshdrstrndx(elf_, &names_index) == 0 &&
      gelf_getshdr(elf_getscn(elf_, names_index), &entry))
    names = part_of(bytes(), entry.sh_offset, entry.sh_size);
  for (u32 index = 0; gelf_getshdr(elf_getscn(elf_, index), &entry); ++index) {
    const Bytes stored =
        entry.sh_type == SHT_NOBITS ? Bytes() : part_of(bytes(), entry.sh_offset, entry.sh_size);
    sections_.push_back({name_at(names, entry.sh_name), index, entry.sh_type, entry.sh_link,
                         entry.sh_flags, entry.sh_addr, entry.sh_size, entry.sh_entsize, stored,
                         entry.sh_addralign, entry.sh_info});
    if (entry.sh_type == SHT_NOTE) read_notes(stored);
  }
  decompressed_ = std::make_unique<Lazy<MappedMemory>[]>(sections_.size());
  is_kernel_module_ = type_ == ET_REL && section(".modinfo");
  if (is_kernel_module_) segments_ = lay_out_module(sections_, bytes());

  GElf_Phdr segment;
  for (int index = 0; gelf_getphdr(elf_, index, &segment); ++index) {
    if (segment.p_type == PT_NOTE) read_notes(part_of(bytes(), segment.p_offset, segment.p_filesz));
    if (segment.p_type == PT_LOAD)
      segments_.push_back({segment.p_offset, segment.p_vaddr, segment.p_filesz, segment.p_memsz,
                           (segment.p_flags & PF_X) != 0});
  }
  return true;
}

const ElfSection* ElfFile::section(std::string_view name) const {
  for (const ElfSection& candidate : sections_) {
    if (candidate.name == name) return &candidate;
    if (candidate.name.starts_with(".zdebug") && candidate.name.substr(2) == name.substr(1))
      return &candidate;
  }
  return nullptr;
}

bool ElfFile::has(std::string_view name) const {
  const ElfSection* found = section(name);
  return found && !found->stored.empty();
}

Bytes ElfFile::contents(std::string_view name) const {
  const ElfSection* found = section(name);
  if (!found || found->stored.empty()) return {};
  const bool is_compressed = (found->flags & SHF_COMPRESSED) || found->name.starts_with(".zdebug");
  const bool needs_addresses = is_kernel_module_ && name.starts_with(".debug_");
  if (!is_compressed && !needs_addresses) return found->stored;
  const auto decompress = [&] {
    if (!is_compressed) return relocated(*this, *found, found->stored);
    MappedMemory memory = decompress_section(*this, *found);
    memory_.release(found->stored);
    return needs_addresses ? relocated(*this, *found, memory.bytes()) : std::move(memory);
  };
  return decompressed_[found->index].get(decompress).bytes();
}

bool ElfFile::has_code() const {
  return std::ranges::none_of(sections_, [](const ElfSection& candidate) {
    return candidate.type == SHT_NOBITS && (candidate.flags & SHF_EXECINSTR) &&
           candidate.name == ".text";
  });
}

Bytes ElfFile::loaded_at(u64 address) const {
  for (const ElfSegment& segment : segments_) {
    const Bytes loaded = part_of(bytes(), segment.offset, segment.file_size);
    if (address - segment.address < loaded.size()) return loaded.subspan(address - segment.address);
  }
  return {};
}

std::vector<ElfSymbol> ElfFile::symbols(const ElfSection& table) const {
  const std::scoped_lock lock(elf_mutex_);
  std::vector<ElfSymbol> result;
  if (table.link >= sections_.size() || table.stored.empty()) return result;
  const Bytes names = sections_[table.link].stored;
  Elf_Data* data = elf_getdata(elf_getscn(elf_, table.index), nullptr);
  result.reserve(table.stored.size() / (is_64_bit_ ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym)));
  GElf_Sym symbol;
  for (int index = 0; gelf_getsym(data, index, &symbol); ++index)
    result.push_back({name_at(names, symbol.st_name), symbol.st_value, symbol.st_size,
                      symbol.st_shndx, static_cast<u8>(GELF_ST_TYPE(symbol.st_info)),
                      static_cast<u8>(GELF_ST_BIND(symbol.st_info)),
                      static_cast<u8>(GELF_ST_VISIBILITY(symbol.st_other))});
  for (ElfSymbol& relative : result)
    if (is_kernel_module_ && relative.section < sections_.size())
      relative.value += sections_[relative.section].address;
  return result;
}

std::vector<ElfRelocation> ElfFile::relocations(const ElfSection& table) const {
  const std::scoped_lock lock(elf_mutex_);
  std::vector<ElfRelocation> result;
  Elf_Data* data = elf_getdata(elf_getscn(elf_, table.index), nullptr);
  const auto add = [&](u64 offset, u64 info, i64 addend) {
    result.push_back(
        {offset, static_cast<u32>(GELF_R_TYPE(info)), static_cast<u32>(GELF_R_SYM(info)), addend});
  };
  GElf_Rela rela;
  GElf_Rel rel;
  for (int index = 0; table.type == SHT_RELA && gelf_getrela(data, index, &rela); ++index)
    add(rela.r_offset, rela.r_info, rela.r_addend);
  for (int index = 0; table.type == SHT_REL && gelf_getrel(data, index, &rel); ++index)
    add(rel.r_offset, rel.r_info, 0);
  return result;
}

// The kernel's layout_sections() puts the executable sections first, in the order of the file.
std::vector<ElfSegment> lay_out_module(std::span<ElfSection> sections, Bytes file) {
  std::vector<ElfSegment> code;
  u64 code_end = 0;
  u64 other_end = kElsewhere;
  bool follows_stubs = false;  // whose size the kernel decides as it loads the module
  for (ElfSection& section : sections) {
    if (!(section.flags & SHF_ALLOC)) continue;
    const bool executable = section.flags & SHF_EXECINSTR;
    if (executable && section.name == ".plt") follows_stubs = true;
    const bool is_placed = executable && !section.name.starts_with(".init") && !follows_stubs;
    u64& end = is_placed ? code_end : other_end;
    const u64 alignment = std::max<u64>(section.alignment, 1);
    section.address = (end + alignment - 1) / alignment * alignment;
    end = section.address + section.size;
    const u64 offset = section.stored.empty() ? 0 : section.stored.data() - file.data();
    if (is_placed && section.size)
      code.push_back({offset, section.address, section.stored.size(), section.size, true});
  }
  return code;
}

MappedMemory relocated(const ElfFile& file, const ElfSection& section, Bytes contents) {
  MappedMemory memory = MappedMemory::copy_of(contents);
  const auto sections = file.sections();
  const auto table = std::ranges::find_if(sections, [&](const ElfSection& candidate) {
    return candidate.type == SHT_RELA && candidate.info == section.index;
  });
  if (table == sections.end() || table->link >= sections.size()) return memory;
  const std::vector<ElfSymbol> symbols = file.symbols(sections[table->link]);
  for (const ElfRelocation& relocation : file.relocations(*table)) {
    const size_t size = absolute_size(file.machine(), relocation.type);
    if (size == 0 || relocation.symbol >= symbols.size() || contents.size() < size ||
        relocation.offset > contents.size() - size)
      continue;
    const u64 value = symbols[relocation.symbol].value + relocation.addend;
    const bool is_little = (std::endian::native == std::endian::little) != file.swapped();
    for (size_t i = 0; i < size; ++i)
      memory.writable()[relocation.offset + (is_little ? i : size - 1 - i)] = value >> (8 * i);
  }
  return memory;
}

}  // namespace bt::symbols
