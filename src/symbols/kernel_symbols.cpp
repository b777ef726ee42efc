#include "symbols/kernel_symbols.h"

#include "base/error.h"
#include "symbols/object_files.h"

namespace bt::symbols {
namespace {

KernelSymbols read_list(const std::string& path, const ObjectIdentity& kernel) {
  std::optional<std::string> text = read_regular_file(path);
  if (!text) return {nullptr, path + " cannot be read"};
  auto list = std::make_unique<Kallsyms>(std::move(*text));
  if (list->is_zeroed())
    return {nullptr, path + " hides its addresses (see kernel.kptr_restrict, or run as root)"};
  const u64 anchor = kernel.mapped_offset ? list->address_of(kernel.anchor) : 0;
  return {std::move(list), "", anchor ? kernel.mapped_offset - anchor : 0};
}

KernelSymbols read_running_kernel(const ObjectIdentity& kernel, const Search& search) {
  const char* other = "it is not the running kernel, and no vmlinux or kallsyms of it was found";
  if (!search.symfs.empty()) return {nullptr, "no vmlinux or kallsyms of it is under --symfs"};
  const bool has_id = !kernel.build_id.empty();
  if (has_id ? !kernel.build_id.matches(running_kernel_build_id()) : !search.recorded_here())
    return {nullptr, other};
  KernelSymbols symbols = read_list("/proc/kallsyms", kernel);
  // Without a build id, only the same load address shows that this is still the same boot.
  if (symbols.list && !has_id && symbols.slide != 0) return {nullptr, other};
  return symbols;
}

}  // namespace

BuildId running_kernel_build_id() {
  const std::string notes = read_regular_file("/sys/kernel/notes").value_or("");
  return find_build_id(ByteReader(as_bytes(notes)));
}

KernelSymbols find_kernel_symbols(const ObjectIdentity& kernel, const Search& search) {
  if (!search.kallsyms.empty()) return read_list(search.kallsyms, kernel);
  KernelSymbols cached;
  for (const std::string& folder : cache_folders(kernel.build_id, search))
    if (!cached.list) cached = read_list(folder + "/kallsyms", kernel);
  if (cached.list && cached.slide == 0) return cached;
  // The cache keeps one boot's list, whose modules may have been elsewhere in this one.
  KernelSymbols running = read_running_kernel(kernel, search);
  return running.list || !cached.list ? std::move(running) : std::move(cached);
}

}  // namespace bt::symbols
