#include "record/session/output/kernel_objects.h"

#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "binary/symbols/elf_file.h"
#include "record/session/target/procfs.h"

namespace bt::record {
namespace {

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

std::vector<MappingToWrite> kernel_mappings() {
  const std::string kallsyms = read_regular_file("/proc/kallsyms").value_or("");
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
