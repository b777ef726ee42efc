#include "binary/symbols/symbol_lists.h"

#include <algorithm>
#include <array>
#include <ctime>

#include "base/error.h"
#include "base/text.h"
#include "binary/symbols/object_files.h"

namespace bt::symbols {
namespace {

constexpr const char* kUnknownAddress =
    "its address was hidden from the recorder (see kernel.kptr_restrict), and changes at each boot";

KernelSymbols parse_list(std::string text, const std::string& path, const ObjectIdentity& kernel) {
  auto list = std::make_unique<Kallsyms>(std::move(text));
  if (list->is_zeroed() && list->text().find("00000000 ") == std::string_view::npos)
    return {nullptr, path + " lists no symbols"};
  if (list->is_zeroed())
    return {nullptr, path + " hides its addresses (see kernel.kptr_restrict, or run as root)"};
  const u64 anchor = kernel.mapped_offset ? list->address_of(kernel.anchor) : 0;
  return {std::move(list), "", anchor ? kernel.mapped_offset - anchor : 0, path};
}

KernelSymbols read_list(const std::string& path, const ObjectIdentity& kernel) {
  std::optional<std::string> text = read_regular_file(path);
  if (!text) return {nullptr, path + " cannot be read"};
  return parse_list(std::move(*text), path, kernel);
}

bool was_recorded_since_boot(const Search& search) {
  timespec running{};
  clock_gettime(CLOCK_BOOTTIME, &running);
  return search.recorded_here() && search.recording_time >= std::time(nullptr) - running.tv_sec;
}

// Recorders end the kernel's mapping at one of these, which differ from build to build.
bool ends_like(const Kallsyms& list, const ObjectIdentity& kernel) {
  const u64 end = kernel.mapped_address + kernel.mapped_length;
  return end == list.address_of("_etext") || end == list.address_of("_edata");
}

KernelSymbols read_running_kernel(const ObjectIdentity& kernel, const BuildId& id,
                                  const Search& search) {
  const char* other = "it is not the running kernel, and no vmlinux or kallsyms of it was found";
  if (!search.symfs.empty()) return {nullptr, "no vmlinux or kallsyms of it is under --symfs"};
  if (id.empty() ? !search.may_be_here() : !id.matches(running_kernel_build_id()))
    return {nullptr, other};
  if (kernel.is_at_unknown_address() && !was_recorded_since_boot(search))
    return {nullptr, kUnknownAddress};
  KernelSymbols symbols = read_list("/proc/kallsyms", kernel);
  // Without a build id, only the same load address shows that this is still the same boot.
  if (symbols.list && id.empty() &&
      (symbols.slide != 0 || (!search.recorded_here() && !ends_like(*symbols.list, kernel))))
    return {nullptr, other};
  return symbols;
}

bool is_code_or_data(std::string_view type) {
  const int letter = type.size() == 1 ? type[0] | 0x20 : 0;
  return letter == 't' || letter == 'w' || letter == 'd' || letter == 'b';
}

struct ListedSymbol {
  u64 address = 0;
  std::string_view type;
  std::string_view name;
  std::string_view module;
};

// The kernel proper has over 100,000 lines of one layout, on which a short report spends half of
// its time.
std::optional<ListedSymbol> parse_usual_line(std::string_view line) {
  static constexpr auto kDigits = [] {
    std::array<i8, 256> digits{};
    digits.fill(-1);
    for (i8 value = 0; value < 16; ++value) digits["0123456789abcdef"[value]] = value;
    return digits;
  }();
  if (line.size() < 20 || line[16] != ' ' || line[18] != ' ') return std::nullopt;
  ListedSymbol symbol{0, line.substr(17, 1), line.substr(19)};
  i8 all = 0;
#pragma GCC unroll 16
  for (size_t i = 0; i < 16; ++i) {
    const i8 digit = kDigits[static_cast<u8>(line[i])];
    all = static_cast<i8>(all | digit);
    symbol.address = symbol.address << 4 | static_cast<u8>(digit);
  }
  if (all < 0 || symbol.name.find('\t') != line.npos || symbol.name.find(' ') != line.npos)
    return std::nullopt;
  return symbol;
}

ListedSymbol parse_listed_symbol(std::string_view line) {
  if (const auto usual = parse_usual_line(line)) return *usual;
  return {parse_unsigned(take_word(line), 16).value_or(0), take_word(line), take_word(line),
          take_word(line)};
}

}  // namespace

BuildId running_kernel_build_id() {
  const std::string notes = read_regular_file("/sys/kernel/notes").value_or("");
  return find_build_id(ByteReader(as_bytes(notes)));
}

KernelSymbols find_kernel_symbols(const ObjectIdentity& kernel, const BuildId& id,
                                  const Search& search) {
  if (!search.kallsyms.empty()) return read_list(search.kallsyms, kernel);
  if (const auto packed = search.read_packed(kernel.packed_name("kallsyms")))
    return parse_list(std::string(as_text(packed->bytes())), "the archive's kallsyms", kernel);
  KernelSymbols cached;
  for (const std::string& folder : cache_folders(id, search))
    if (!cached.list && !kernel.is_at_unknown_address())
      cached = read_list(folder + "/kallsyms", kernel);
  if (cached.list && cached.slide == 0) return cached;
  // The cache keeps one boot's list, whose modules may have been elsewhere in this one.
  KernelSymbols running = read_running_kernel(kernel, id, search);
  return running.list || !cached.list ? std::move(running) : std::move(cached);
}

Kallsyms::Kallsyms(std::string text) : text_(std::move(text)) {
  std::string_view current_module;
  std::deque<Line>* symbols = nullptr;
  for (std::string_view rest = text_; !rest.empty();) {
    const auto [address, type, name, module] = parse_listed_symbol(take_saved_line(rest));
    if (address == 0 || !is_code_or_data(type) || name.empty() || name[0] == '$') continue;
    if (!symbols || module != current_module) symbols = &modules_[current_module = module];
    symbols->push_back({name, address});
  }
  for (auto& [module, lines] : modules_)
    if (!std::ranges::is_sorted(lines, {}, &Line::address))
      std::ranges::stable_sort(lines, {}, &Line::address);
}

u64 Kallsyms::address_of(std::string_view name) const {
  const auto kernel = modules_.find("");
  if (kernel == modules_.end()) return 0;
  const auto found = std::ranges::find(kernel->second, name, &Line::name);
  return found == kernel->second.end() ? 0 : found->address;
}

void Kallsyms::add_symbols(std::string_view module, u64 shift, SymbolTable& table) const {
  const auto found = modules_.find(module);
  if (found == modules_.end()) return;
  const std::deque<Line>& lines = found->second;
  table.reserve(lines.size());
  // The list has no sizes: each symbol runs to the next, so the last name of an address wins.
  for (auto line = lines.begin(); line != lines.end(); ++line) {
    const u64 end = line + 1 == lines.end() ? (line->address + 2 * kPageSize - 1) & ~(kPageSize - 1)
                                            : line[1].address;
    if (line->address < end) table.add({line->name, line->address + shift, end + shift});
  }
}

SymbolTable read_perf_map(std::string_view text) {
  SymbolTable table;
  for (std::string_view rest = text; !rest.empty();) {
    std::string_view line = take_saved_line(rest);
    const std::optional<u64> start = parse_unsigned(take_word(line), 16);
    const std::optional<u64> size = parse_unsigned(take_word(line), 16);
    if (start && size && !trim(line).empty()) table.add({trim(line), *start, *start + *size});
  }
  table.finish_latest_wins();
  return table;
}

}  // namespace bt::symbols
