#pragma once

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <unordered_map>

#include "replay/process/address_space.h"
#include "replay/process/object_table.h"

namespace bt::process {

// A thread's name. Equal names are one object, which lives as long as the Machine.
struct ThreadName {
  u32 id;
  std::string text;
};

// A thread at one moment. It stays valid, and the same, while the Machine moves on.
struct ThreadView {
  const ThreadName* name = nullptr;
  AddressSpace user;
  AddressSpace kernel;
  u32 exits = 0;  // the kernel runs on for a moment after a thread's exit record

  // Guests and hypervisors have no mappings here.
  const Mapping* find(u64 address, perfdata::CpuMode mode) const {
    if (mode == perfdata::CpuMode::kUser) return user.find(address);
    return mode == perfdata::CpuMode::kKernel ? kernel.find(address) : nullptr;
  }
  // For the ends of a branch, which have no privilege level of their own on record.
  const Mapping* find_anywhere(u64 address) const {
    const Mapping* mapping = user.find(address);
    return mapping ? mapping : kernel.find(address);
  }
  perfdata::CpuMode mode_of(u64 branch_end) const;
};

// The recorded machine's threads and mappings, following the records in time order.
// One thread drives it.
class Machine {
 public:
  Machine(const perfdata::Header& header, symbols::Search search);

  // Takes in records that change state, and ignores others. Throws Error if one is damaged.
  void apply(const perfdata::Record& record);
  // Maps the functions that JIT compilers had made by this time.
  void advance_to(u64 time) {
    if (!jit_feeds_.empty() && jit_feeds_.begin()->first <= time) [[unlikely]]
      load_generated_code(time);
  }
  // Is told of each such function once it is mapped, with its time or 0.
  void watch_generated_code(std::function<void(i32 pid, u64 time)> watcher) {
    generated_code_watcher_ = std::move(watcher);
  }
  ThreadView view(i32 pid, i32 tid);
  // Whether a record has shown that number to be a process's.
  bool is_process(i32 pid) const;

  const ObjectTable& objects() const { return objects_; }
  // Not while records are still being applied.
  const std::deque<ThreadName>& names() const { return names_; }

 private:
  struct Thread {
    i32 pid = 0;
    const ThreadName* name = nullptr;
    bool named = false;  // by a record, and not after its number
    u32 exits = 0;
    std::shared_ptr<AddressSpace> space;
  };

  // A jitdump, and how much of it has been mapped.
  struct JitFeed {
    const symbols::Object* object;
    std::shared_ptr<AddressSpace> space;
    size_t next = 0;
  };

  void follow_jit_dump(const symbols::Object& object, const std::shared_ptr<AddressSpace>& space);
  void load_generated_code(u64 time);
  Thread& thread(i32 pid, i32 tid);
  const ThreadName* intern(std::string_view name);
  void apply_mmap(const perfdata::Record& record);
  void apply_kernel_mmap(const perfdata::MmapRecord& mmap);
  void apply_fork(const perfdata::Record& record);
  void apply_kernel_symbol(const perfdata::KsymbolRecord& symbol);

  ObjectTable objects_;
  AddressSpace::Arena arena_;
  AddressSpace kernel_;
  std::unordered_map<i32, Thread> threads_;  // never erased
  std::array<std::pair<i32, Thread*>, 64> recent_threads_{};
  std::multimap<u64, JitFeed> jit_feeds_;  // by the time of their next function
  std::set<const symbols::Object*> followed_;
  std::function<void(i32, u64)> generated_code_watcher_;
  std::unordered_map<i32, u32> serial_at_exec_;  // by process: no later mapping has one as low
  std::deque<ThreadName> names_;
  std::unordered_map<std::string_view, const ThreadName*> names_by_text_;
};

}  // namespace bt::process
