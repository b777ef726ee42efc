#pragma once

#include <array>
#include <bitset>
#include <functional>
#include <map>
#include <set>
#include <vector>

#include "formats/perfdata/writer_records.h"
#include "record/x86/exact_trace/layout.h"
#include "record/x86/exact_trace/source_block.h"
#include "record/x86/exact_trace/trace_file.h"

namespace bt::record::exact_trace {

// The addresses inside a mapping at which the function given to --from or --trigger starts.
using FunctionFinder = std::function<std::vector<u64>(const perfdata::MappingToWrite&)>;

struct TraceOptions {
  Product product = Product::kTrace;
  perfdata::Reader* first_run = nullptr;  // whose recording the trace is added to
  u64 last = 0;                           // branches to keep for each thread; 0 for all
  FunctionFinder finder;
  // Without a trigger, only the calls of the finder's function are recorded.
  bool has_trigger = false;
  u64 slower_than = 0;  // nanoseconds that a call must take to fire it; 0 if entering does
  bool follow_children = true;

  bool has_window() const { return finder && !has_trigger; }
  bool needs_stack_pointer() const { return has_window() || product == Product::kCounts; }
};

// The executable memory of one address space. It sees to it that a reader of the recording finds
// the same code as the translator did: in a mapped file, or else in the recording itself.
class GuestCode {
 public:
  struct View {
    Bytes bytes;              // valid until the next read
    bool changeable = false;  // without a system call
  };
  enum class Change { kNone, kAdded, kReplaced };

  GuestCode(u32 pid, int memory, u64 own_region, TraceFile& file, const FunctionFinder& finder);

  // Processes made by vfork share the address space for a while.
  void add_process(u32 pid);
  void remove_process(u32 pid) { std::erase(pids_, pid); }

  // Learns of new executable mappings, through any live thread.
  void refresh(u32 tid);
  // Returns whether anything was known there.
  bool forget(u64 start, u64 end);

  // Reads are cached until this is called.
  void expect_changes() { pages_read_.clear(); }
  // The executable bytes from `address` on, up to a block's worth or the next function entry.
  View read(u64 address);
  Change publish(u64 address, Bytes code);
  // Of the last record about code.
  u64 time() const { return time_; }

  bool is_function_entry(u64 address) const { return function_entries_.contains(address); }

 private:
  using Page = std::array<u8, kPageSize>;
  // What a reader of the recording takes a page to hold.
  struct PublishedPage {
    Page bytes{};
    std::bitset<kPageSize> known;
    bool stored = false;  // some of it is in the recording
  };

  const perfdata::MappingToWrite* find(u64 address) const;
  void add_unknown_parts(const perfdata::MappingToWrite& mapping);
  const Page* read_page(u64 address);
  PublishedPage& published_page(u64 address);

  std::vector<u32> pids_;
  int memory_;
  u64 own_region_;
  TraceFile& file_;
  const FunctionFinder& finder_;
  u64 time_ = 0;
  std::map<u64, perfdata::MappingToWrite> mappings_;  // by end address
  std::map<u64, PublishedPage> published_;
  std::set<u64> function_entries_;
  std::map<u64, Page> pages_read_;
  std::array<u8, kLongestBlock> view_{};
};

}  // namespace bt::record::exact_trace
