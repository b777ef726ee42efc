#pragma once

#include <map>
#include <memory>
#include <vector>

#include "base/lazy.h"
#include "binary/symbols/object_files.h"
#include "binary/symbols/symbol_lists.h"

namespace bt::symbols {

namespace dwarf {
class DebugInfo;
struct SourceFrame;
}  // namespace dwarf
class JitDump;
struct GeneratedCode;

class Object;

// Finds the objects of a recording that have equal files, such as one library in many containers.
class Twins {
 public:
  // The first object that was given with this key.
  const Object& first(const std::string& key, const Object& object) {
    const std::scoped_lock lock(mutex_);
    return *firsts_.try_emplace(key, &object).first->second;
  }

 private:
  std::mutex mutex_;
  std::map<std::string, const Object*> firsts_;
};

// A program, library or kernel of a recording. Its files are opened and read on first need, by
// whichever thread comes first.
//
// An *offset* is a position in the mapped file, or for the kernel and generated code the run-time
// address. An *address* is what objdump prints.
class Object {
 public:
  // `kernel` is given for a module, whose names are in the kernel's list.
  Object(u32 id, ObjectIdentity identity, const Search& search, const Object* kernel,
         Twins* twins = nullptr);
  ~Object();

  u32 id() const { return id_; }
  const ObjectIdentity& identity() const { return identity_; }
  const Search& search() const { return search_; }
  // For a column: the file's name, or [module].
  std::string short_name() const;
  // A pipe can tell the build id after the mapping. False if its files were sought without it.
  bool learn_build_id(const BuildId& id);
  BuildId build_id() const;

  const ObjectFiles& files() const;
  bool has_sought_files() const { return files_.if_made(); }
  // Null unless this is a jitdump, and it was found.
  const JitDump* jit_dump() const;
  // False if its files say nothing of the places that the recording gives.
  bool can_place_addresses() const;
  // The offset itself if no file says better.
  u64 address_of(u64 offset) const;
  // For the kernel: whether its names come from its image, and not from a list.
  bool uses_vmlinux() const;
  const SymbolTable& symbols() const;
  const Symbol* symbol_at(u64 address) const { return symbols().find(address); }
  // Null without usable DWARF.
  const dwarf::DebugInfo* debug_info() const;
  bool has_lines() const { return debug_info() || jit_dump(); }
  // Replaces `frames` by the inline chain at an address, from DWARF or from a jitdump.
  void frames_at(u64 address, std::vector<dwarf::SourceFrame>& frames) const;
  // The file's bytes from an address on; empty without the binary.
  Bytes code_at(u64 address) const;

  // For reading ahead in the background. The claim succeeds once; the others do not throw.
  bool claim_preparation() const { return !claimed_.load() && !claimed_.exchange(true); }
  void prepare_symbols() const noexcept;
  void prepare_debug_info() const noexcept;

  // Why it has no names at all, or only the exported ones; empty if its symbols were found.
  std::string why_unnamed() const;
  // What was wrong with the DWARF that was read so far; empty if nothing.
  std::string debug_info_problem() const;
  // The places where its files were looked for.
  std::vector<std::string> searched() const;
  // Whether several generated functions were at this address, and times cannot tell them apart.
  bool is_reused(u64 address) const;

  struct UsedFile {
    std::string packed_name;
    std::string path;
    Bytes bytes;
  };
  // What an archive needs of it. Of split DWARF, that is the units that were read so far.
  std::vector<UsedFile> used_files() const;

 private:
  struct Debug {
    std::unique_ptr<ElfFile> supplement;
    std::unique_ptr<dwarf::DebugInfo> info;
    std::string problem;
  };

  BuildId build_id_to_seek() const;
  const GeneratedCode& generated() const;
  // The object that reads symbols and DWARF for this one: itself, or an earlier twin.
  const Object& reader() const;
  bool uses_kernel_list() const;
  const KernelSymbols& kernel_symbols() const;
  std::optional<u64> find_shift() const;
  SymbolTable read_symbols() const;
  Debug read_debug_info() const;

  const u32 id_;
  const ObjectIdentity identity_;
  const Search& search_;
  const Object* const kernel_;
  Twins* const twins_;
  Lazy<const Object*> reader_;
  mutable std::mutex late_build_id_mutex_;
  BuildId late_build_id_;
  mutable bool was_sought_ = false;  // under that mutex
  mutable std::atomic<bool> claimed_ = false;
  Lazy<ObjectFiles> files_;
  Lazy<std::unique_ptr<GeneratedCode>> generated_;
  Lazy<RangeMap> first_symbols_;
  Lazy<KernelSymbols> kernel_symbols_;
  // Address minus offset, where one number holds for the whole object.
  Lazy<std::optional<u64>> shift_;
  Lazy<SymbolTable> symbols_;
  Lazy<Debug> debug_;
};

// That of the file that gives the object its names, or else the recorded one.
BuildId build_id_of(const Object& object);

}  // namespace bt::symbols
