#pragma once

#include <absl/container/flat_hash_map.h>

#include <memory_resource>
#include <mutex>

#include "base/fast_memory.h"
#include "base/parallel.h"
#include "base/text_buffer.h"
#include "binary/names/namer.h"
#include "binary/names/pattern.h"
#include "views/script/script.h"

namespace bt::script {

// What is printed after an address. It lasts as long as the Speller.
struct Spelling {
  std::string_view text;  // such as " main+0x25 (/bin/ls)"
  std::string_view line;  // such as "ls.c:12"; empty if not asked for, or outside any file
  // In a call chain: the text and line of each inlined function and then of the outer one.
  std::span<const std::string_view> frames;
};

// Spells addresses as perf does, each only once. Serves all threads.
class Speller {
 public:
  enum class Role : u8 { kPlain, kFrame, kReturnAddress };

  Speller(const perfdata::Header& header, const ScriptOptions& options);

  // One number for all that a spelling depends on beside its address and mappings.
  static u32 variant_of(Fields fields, std::optional<perfdata::CpuMode> mode, Role role) {
    static_assert((field::kSpelling & 0x3f) == 0);
    return (fields & field::kSpelling) | (mode ? static_cast<u32>(*mode) + 1 : 0) << 2 |
           static_cast<u32>(role);
  }

  // `mapping` may be null. Only the fields of field::kSpelling count.
  const Spelling& spell(const process::Mapping* mapping, u64 address, Fields fields, Role role);
  // What --mine and the filter on code make of an address.
  struct Verdict {
    bool is_covered = true;
    bool is_mine = false;
    u16 hidden_frames = 0;  // inside the user's own
  };
  Verdict judge(const process::Mapping* mapping, u64 address);
  void warn_of_unmatched(Diagnostics& diagnostics) const;

 private:
  using Key = std::tuple<const symbols::Object*, u64, Fields, Role>;
  struct alignas(64) Shard {
    std::mutex mutex;
    absl::flat_hash_map<Key, const Spelling*> spellings;
  };
  static constexpr size_t kShards = 64;

  // One thread's texts that many addresses share.
  struct Parts {
    explicit Parts(bool demangles) : namer(demangles) {}

    names::Namer namer;
    names::Code code;
    absl::flat_hash_map<const void*, bool> own_files;
    absl::flat_hash_map<std::pair<const symbols::Object*, Fields>, std::string> paths;
    TextBuffer text;
    LargePages pages;
    std::pmr::monotonic_buffer_resource memory{size_t{4} << 20, &pages};  // of its spellings

    std::string_view keep(std::string_view made);
  };

  const Spelling& make(const symbols::Object* object, u64 offset, Fields fields, Role role);
  std::string styled(std::string_view name) const;
  std::string line_text(const names::Code& code, size_t frame, Parts& parts) const;
  std::optional<size_t> own_frame(const names::Code& code, Parts& parts);
  std::string path_of(const symbols::Object& object, Fields fields) const;
  void add_object(const symbols::Object* object, u64 offset, Fields fields, Parts& parts) const;

  const ScriptOptions& options_;
  std::string recorded_kernel_path_;                   // if the recorder had a vmlinux at hand
  std::set<std::string, std::less<>> listed_modules_;  // perf knows only these by their paths
  names::CodeMatcher matcher_;
  std::atomic<bool> has_met_own_code_ = false;
  std::vector<Shard> shards_{kShards};
  PerThread<Parts> parts_;
};

}  // namespace bt::script
