#pragma once

#include <absl/container/flat_hash_map.h>

#include <map>

#include "base/file.h"
#include "binary/symbols/jit_records.h"
#include "replay/unwind/site.h"

namespace bt::record {

// How to unwind through the code that a running process has in no binary: by the unwind records in
// its jitdump, as far as that is written, and by the code in its memory.
class LiveGeneratedCode {
 public:
  LiveGeneratedCode(i32 pid, u16 machine) : pid_(pid), machine_(machine) {}

  // Generated code gets replaced, so what is known of it does not last. This ends all sites.
  void advance_to(u64 time);
  unwind::Site site_at(u64 address, bool is_return_address, const std::string& jit_dump);

 private:
  struct Function {
    u64 size;
    std::shared_ptr<const std::string> eh_frame;
  };

  void read_new_records(const std::string& path);
  void apply(const symbols::jit::Record& record);
  std::optional<unwind::FrameRule> recorded_rule(u64 address);
  Bytes code_at(u64 address);

  i32 pid_;
  u16 machine_;
  u64 known_since_ = 0;
  absl::flat_hash_map<std::pair<u64, bool>, unwind::Site> sites_;
  unwind::RulePool rules_;
  std::vector<std::shared_ptr<const std::string>> tables_in_use_;

  FileDescriptor dump_;
  u64 dump_read_ = 0;
  std::string next_eh_frame_;
  std::map<u64, Function> functions_;  // those with an unwind record, by address

  std::array<u8, 256> window_{};
  u64 window_start_ = 0;
  size_t window_size_ = 0;
};

}  // namespace bt::record
