#include "binary/symbols/object.h"

#include <elf.h>

#include "base/error.h"
#include "base/path.h"
#include "base/text.h"
#include "binary/symbols/dwarf/debug_info.h"
#include "binary/symbols/elf_addresses.h"
#include "binary/symbols/elf_symbols.h"
#include "binary/symbols/generated_code.h"
#include "binary/symbols/go_table.h"
#include "binary/symbols/same_code.h"

namespace bt::symbols {
namespace {

using Kind = ObjectIdentity::Kind;

std::string module_name(std::string_view path) {
  if (path.starts_with('[')) return std::string(path);
  const std::string_view file = base_name(path);
  const size_t extension = file.rfind(".ko");
  if (extension == std::string_view::npos) return std::string(file);
  std::string name = fmt::format("[{}]", file.substr(0, extension));
  std::ranges::replace(name, '-', '_');
  return name;
}

// A debug file's segments have lost their offsets. The mapping still shows where the code began,
// if it is as long as the one executable segment.
std::optional<u64> shift_from_mapping(const ElfFile& file, const ObjectIdentity& identity) {
  const auto segments = file.segments();
  if (std::ranges::count(segments, true, &ElfSegment::executable) != 1) return std::nullopt;
  const ElfSegment& code = *std::ranges::find(segments, true, &ElfSegment::executable);
  for (const u64 page : {4096, 16384, 65536}) {
    const u64 start = code.address / page * page;
    const u64 end = (code.address + code.memory_size + page - 1) / page * page;
    if (end - start == identity.mapped_length) return start - identity.mapped_offset;
  }
  return std::nullopt;
}

}  // namespace

Object::Object(u32 id, ObjectIdentity identity, const Search& search, const Object* kernel,
               Twins* twins)
    : id_(id),
      identity_(std::move(identity)),
      search_(search),
      kernel_(kernel ? kernel : this),
      twins_(twins) {}

Object::~Object() = default;

std::string Object::short_name() const {
  const std::string_view path = identity_.path;
  if (identity_.kind == Kind::kModule) return module_name(path);
  if (identity_.is_generated()) return fmt::format("[JIT] tid {}", identity_.pid);
  if (uses_vmlinux()) return "[kernel.vmlinux]";
  return std::string(base_name(path));
}

bool Object::learn_build_id(const BuildId& id) {
  const std::scoped_lock lock(late_build_id_mutex_);
  late_build_id_ = id;
  return !was_sought_;
}

BuildId Object::build_id_to_seek() const {
  const std::scoped_lock lock(late_build_id_mutex_);
  was_sought_ = true;
  return identity_.build_id.empty() ? late_build_id_ : identity_.build_id;
}

BuildId Object::build_id() const {
  const std::scoped_lock lock(late_build_id_mutex_);
  return identity_.build_id.empty() ? late_build_id_ : identity_.build_id;
}

BuildId build_id_of(const Object& object) {
  const ElfFile* file = object.files().any();
  return file && !file->build_id().empty() ? file->build_id() : object.build_id();
}

const ObjectFiles& Object::files() const {
  return files_.get([this] { return find_object_files(identity_, build_id_to_seek(), search_); });
}

const GeneratedCode& Object::generated() const {
  return *generated_.get(
      [this] { return std::make_unique<GeneratedCode>(find_generated_code(identity_, search_)); });
}

const JitDump* Object::jit_dump() const {
  return identity_.kind == Kind::kJitDump ? generated().dump.get() : nullptr;
}

const KernelSymbols& Object::kernel_symbols() const {
  return kernel_->kernel_symbols_.get([this] {
    return find_kernel_symbols(kernel_->identity_, kernel_->build_id_to_seek(), search_);
  });
}

const Object& Object::reader() const {
  return *reader_.get([this] {
    const ObjectFiles& found = files();
    if (!twins_ || identity_.kind != Kind::kFile || !found.binary) return this;
    const auto size = [](const ElfFile* file) { return file ? file->bytes().size() : 0; };
    const BuildId& id = found.binary->build_id();
    // Split DWARF is looked for beside the binary, so it is part of what makes them equal.
    const bool may_be_split = found.debug && found.debug->section(".debug_addr");
    const Object& first = twins_->first(
        fmt::format("{} {} {} {} {}", id.empty() ? real_path(found.binary->path()) : id.hex(),
                    size(found.binary), size(found.debug), size(found.symbols),
                    may_be_split ? real_path(search_.symfs + identity_.path) : ""),
        *this);
    return have_same_code(*first.files().binary, *found.binary) ? &first : this;
  });
}

bool Object::uses_kernel_list() const {
  if (identity_.kind == Kind::kModule) return !files().symbols || !can_place_addresses();
  return identity_.kind == Kind::kKernel && !uses_vmlinux();
}

bool Object::uses_vmlinux() const {
  return identity_.kind == Kind::kKernel && search_.kallsyms.empty() && files().symbols &&
         can_place_addresses();
}

std::optional<u64> Object::find_shift() const {
  const ObjectFiles& found = files();
  if (identity_.kind == Kind::kKernel && found.symbols && identity_.mapped_offset != 0) {
    for (const ElfSymbol& symbol : found.symbols->symbols(*found.symbols->section(".symtab")))
      if (symbol.name == identity_.anchor) return symbol.value - identity_.mapped_offset;
  }
  if (identity_.kind == Kind::kModule && found.any()) return -identity_.mapped_offset;
  if (identity_.in_kernel() || !found.any()) return 0;
  return found.binary ? std::nullopt : shift_from_mapping(*found.any(), identity_);
}

u64 Object::address_of(u64 offset) const {
  if (const auto& shift = shift_.get([this] { return find_shift(); })) return offset + *shift;
  return files().binary ? address_of_offset(*files().binary, offset) : offset;
}

const SymbolTable& Object::symbols() const {
  const Object& twin = reader();
  return twin.symbols_.get([&] { return twin.read_symbols(); });
}

bool Object::can_place_addresses() const {
  // The user who names a vmlinux may know that this kernel does not move.
  if (identity_.is_at_unknown_address()) return !search_.vmlinux.empty();
  if (const ElfFile* file = identity_.kind == Kind::kModule ? files().any() : nullptr)
    return file->is_kernel_module() && !file->segments().empty();
  return files().binary || shift_.get([this] { return find_shift(); });
}

SymbolTable Object::read_symbols() const {
  SymbolTable table;
  if (identity_.kind == Kind::kGenerated)
    return read_perf_map(generated().map ? as_text(generated().map->bytes()) : "");
  if (const JitDump* dump = jit_dump()) {
    for (const Symbol& function : dump->functions()) table.add(function);
  } else if (identity_.kind == Kind::kKernelGenerated) {
    table.add({identity_.path, 0, identity_.mapped_length});
  } else if (uses_kernel_list()) {
    const KernelSymbols& kernel = kernel_symbols();
    if (kernel.list && identity_.kind == Kind::kKernel)
      kernel.list->add_symbols("", address_of(kernel.slide), table);
    if (kernel.list && identity_.kind == Kind::kModule && kernel.slide == 0)
      kernel.list->add_symbols(
          short_name(), address_of(identity_.mapped_offset) - identity_.mapped_address, table);
  } else if (can_place_addresses()) {
    const ObjectFiles& found = files();
    if (found.symbols) add_elf_symbols(*found.symbols, table);
    if (found.binary && found.binary != found.symbols) add_elf_symbols(*found.binary, table);
    if (found.binary && !found.symbols) add_go_symbols(*found.binary, table);
    if (found.binary) add_plt_symbols(*found.binary, table);
  }
  table.finish();
  return table;
}

const dwarf::DebugInfo* Object::debug_info() const {
  const Object& twin = reader();
  return twin.debug_.get([&] { return twin.read_debug_info(); }).info.get();
}

Object::Debug Object::read_debug_info() const {
  Debug debug;
  const ElfFile* file = files().debug;
  if (!file) debug.problem = files().false_twin;
  if (!file || !can_place_addresses()) return debug;
  dwarf::SplitSearch split{.root = search_.symfs};
  split.open_packed = [this](const std::string& role) {
    return open_packed(identity_.packed_name(role), search_);
  };
  for (const std::string& path : {search_.symfs + identity_.path, file->path()}) {
    split.packages.push_back(path + ".dwp");
    split.directories.emplace_back(directory_name(path));
  }
  try {
    debug.supplement = find_supplement(*file, identity_, search_);
    if (!debug.supplement && (file->has(".gnu_debugaltlink") || file->has(".debug_sup")))
      debug.problem = fmt::format("the dwz file that {} needs was not found", file->path());
    debug.info =
        std::make_unique<dwarf::DebugInfo>(*file, debug.supplement.get(), std::move(split));
  } catch (const Error& error) {
    debug.problem = fmt::format("the DWARF of {} is unusable: {}", file->path(), error.what());
  }
  return debug;
}

// A failure here comes again, and is reported, where the result is needed.
void Object::prepare_symbols() const noexcept try { symbols(); } catch (const std::exception&) {
  return;
}

void Object::prepare_debug_info() const noexcept try {
  debug_info();
} catch (const std::exception&) {
  return;
}

void Object::frames_at(u64 address, std::vector<dwarf::SourceFrame>& frames) const {
  frames.clear();
  if (const dwarf::DebugInfo* info = debug_info()) return info->frames_at(address, frames);
  if (const auto line = jit_dump() ? jit_dump()->line_at(address) : std::nullopt)
    frames.push_back({.file = line->file, .line = line->number});
}

Bytes Object::code_at(u64 address) const {
  if (jit_dump()) return jit_dump()->code_at(address);
  return files().binary ? files().binary->loaded_at(address) : Bytes();
}

std::string Object::why_unnamed() const {
  const ObjectFiles& found = files();
  if (identity_.kind == Kind::kMemory) return "it holds no code";
  if (identity_.kind == Kind::kGenerated)
    return generated().map ? "" : "the program wrote no " + identity_.path;
  if (identity_.kind == Kind::kJitDump) return jit_dump() ? "" : "the jitdump was not found";
  if (identity_.in_kernel()) {
    if (!symbols().all().empty()) return "";
    if (!found.refusal.empty()) return found.refusal;
    return kernel_symbols().list ? "the kernel's symbol list does not cover it"
                                 : kernel_symbols().absence;
  }
  if (!found.any()) return found.refusal.empty() ? "the file was not found" : found.refusal;
  if (!can_place_addresses()) return "only its debug file was found, not the binary";
  if (found.symbols) return "";
  return "it is stripped, and " +
         (found.false_twin.empty() ? "no debug file was found" : found.false_twin);
}

std::string Object::debug_info_problem() const {
  const Debug* debug = reader().debug_.if_made();
  if (!debug) return "";
  if (!debug->info || !debug->problem.empty()) return debug->problem;
  if (const std::string damage = debug->info->damage(); !damage.empty())
    return fmt::format("the DWARF of {} is damaged: {}", files().debug->path(), damage);
  return debug->info->missed_split_units() ? "its .dwo or .dwp files were not found" : "";
}

std::vector<std::string> Object::searched() const {
  return identity_.is_generated() ? generated().tried : files().tried;
}

bool Object::is_reused(u64 address) const {
  if (const JitDump* dump = jit_dump())
    return !(search_.has_monotonic_times && dump->has_monotonic_times()) &&
           dump->is_reused(address);
  const Symbol* last = identity_.kind == Kind::kGenerated ? symbol_at(address) : nullptr;
  if (!last) return false;
  const u32 from_end =
      first_symbols_.get([this] { return symbols().index_by_first(); }).find(address);
  return symbols().all().rbegin()[from_end].name != last->name;
}

std::vector<Object::UsedFile> Object::used_files() const {
  std::vector<UsedFile> used;
  const auto add = [&](const std::string& role, const ElfFile* file) {
    if (file) used.push_back({identity_.packed_name(role), file->path(), file->bytes()});
  };
  if (identity_.is_generated() && (generated().map || jit_dump()))
    used.push_back({identity_.packed_name("generated"), identity_.path,
                    jit_dump() ? jit_dump()->bytes() : generated().map->bytes()});
  if (uses_kernel_list() && kernel_symbols().list)
    used.push_back({kernel_->identity_.packed_name("kallsyms"), kernel_symbols().path,
                    as_bytes(kernel_symbols().list->text())});
  const ObjectFiles& found = files();
  add("binary", found.binary);
  if (found.debug != found.binary) add("debug", found.debug);
  if (found.symbols != found.binary && found.symbols != found.debug) add("symbols", found.symbols);
  if (const dwarf::DebugInfo* info = debug_info()) {
    add("supplement", reader().debug_.if_made()->supplement.get());
    for (const auto& [role, file] : info->split_files()) add(role, file);
  }
  return used;
}

}  // namespace bt::symbols
