// The layout is described in LLVM's include/llvm/MC/MCPseudoProbe.h.
#include "analysis/pgo/pseudo_probes.h"

#include <elf.h>

#include "base/error.h"
#include "base/md5.h"

namespace bt::analysis::pgo {
namespace {

constexpr std::string_view kProbes = ".pseudo_probe";
constexpr std::string_view kDescriptions = ".pseudo_probe_desc";

// LLVM knows a name by the first eight bytes of its MD5 sum.
u64 guid_of(std::string_view name) {
  return load<u64>(md5_of(name).data(), std::endian::native == std::endian::big);
}

const symbols::ElfFile* file_with_probes(const BinaryCounts& counts) {
  const symbols::ObjectFiles& files = counts.object->files();
  for (const symbols::ElfFile* file : {files.binary, files.debug})
    if (file && file->has(kProbes)) return file;
  return nullptr;
}

class ProbeReader {
 public:
  ProbeReader(const symbols::ElfFile& file, const symbols::ElfFile& named)
      : in_(file.contents(kProbes), file.swapped()) {
    for (ByteReader in(file.contents(kDescriptions), file.swapped()); !in.done();) {
      Description& description = descriptions_[in.read<u64>()];
      description.checksum = in.read<u64>();
      description.name = as_text(in.bytes(in.uleb()));
    }
    for (const symbols::ElfSymbol& symbol : named.symbols(*named.section(".symtab"))) {
      if (symbol.section == SHN_UNDEF || symbol.type == STT_OBJECT) continue;
      Start& start =
          starts_.try_emplace(guid_of(symbol.name), Start{symbol.name, symbol.value}).first->second;
      if (start.address != symbol.value) start.address = kOutside;
    }
  }

  // Leaves out those whose symbol is missing, or has a namesake.
  std::vector<ProbedSymbol> read_all(std::string_view& left_out) {
    std::vector<ProbedSymbol> all;
    while (!in_.done()) {
      ProbedBody body = read_body(0);
      if (start_.address == kOutside)
        left_out = body.name;
      else
        all.push_back({start_.symbol, start_.address, std::move(body)});
    }
    return all;
  }

 private:
  struct Description {
    std::string_view name;
    u64 checksum = 0;
  };

  struct Start {
    std::string_view symbol;
    u64 address = kOutside;
  };

  void go_to_symbol(u64 guid) {
    const auto found = starts_.find(guid);
    start_ = found == starts_.end() ? Start() : found->second;
    address_ = start_.address;
  }

  ProbedBody read_body(u32 depth) {
    constexpr u32 kDeepest = 256;
    if (depth > kDeepest) fail("calls are inlined more than {} deep", kDeepest);
    const u32 call = depth == 0 ? 0 : static_cast<u32>(in_.uleb());
    const u64 guid = in_.read<u64>();
    const auto described = descriptions_.find(guid);
    if (described == descriptions_.end()) fail("a function has no description");
    if (depth == 0) go_to_symbol(guid);
    ProbedBody body{described->second.name, described->second.checksum, call};
    const u64 probes = in_.uleb();
    const u64 inlined = in_.uleb();
    for (u64 i = 0; i < probes; ++i) read_probe(body.probes);
    for (u64 i = 0; i < inlined; ++i) body.inlined.push_back(read_body(depth + 1));
    return body;
  }

  void read_probe(std::vector<Probe>& probes) {
    constexpr u8 kKind = 0x0f;  // 0 for a block
    constexpr u8 kNamesSymbol = 0x20;
    constexpr u8 kHasDiscriminator = 0x40;
    constexpr u8 kIsRelative = 0x80;
    const auto number = static_cast<u32>(in_.uleb());
    const u8 flags = in_.read<u8>();
    if (flags & kIsRelative)
      address_ += static_cast<u64>(in_.sleb());
    else if (flags & kNamesSymbol)
      go_to_symbol(in_.read<u64>());
    else
      fail("they were written by a clang before 16; use --format llvm-profgen");
    const u32 discriminator = flags & kHasDiscriminator ? static_cast<u32>(in_.uleb()) : 0;
    if (!(flags & kNamesSymbol))
      probes.push_back({address_, number, discriminator, (flags & kKind) != 0});
  }

  ByteReader in_;
  absl::flat_hash_map<u64, Description> descriptions_;  // by GUID
  absl::flat_hash_map<u64, Start> starts_;
  Start start_;
  u64 address_ = 0;
};

}  // namespace

bool has_probes(const BinaryCounts& counts) { return file_with_probes(counts); }

std::vector<ProbedSymbol> read_probes(const BinaryCounts& counts, Diagnostics& diagnostics) {
  const symbols::ElfFile* named = counts.object->files().symbols;
  if (!named || !named->has(".symtab"))
    fail("{} is stripped, and its pseudo probes need its symbols", counts.name);
  std::string_view left_out;
  std::vector<ProbedSymbol> all;
  try {
    all = ProbeReader(*file_with_probes(counts), *named).read_all(left_out);
  } catch (const Error& error) {
    fail("cannot read the pseudo probes of {}: {}", counts.name, error.what());
  }
  if (!left_out.empty())
    diagnostics.warn(
        "in {}, functions without a symbol of their own, such as `{}`, are left out; build with "
        "-funique-internal-linkage-names, and keep local symbols",
        counts.name, left_out);
  return all;
}

}  // namespace bt::analysis::pgo
