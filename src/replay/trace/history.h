#pragma once

#include <array>
#include <map>

#include "replay/process/machine.h"
#include "replay/trace/block_cache.h"

namespace bt::trace {

// Names, mappings and code at every moment of a recording. A trace is decoded only after all its
// records have been read, since its packets may come long after the time that they tell of.
class History : public CodeSource {
 public:
  // In time order, each after the machine has applied it.
  void note(const perfdata::Record& record, process::Machine& machine);
  // For a change to a process's mappings that no record tells of.
  void note_space(i32 pid, u64 time, process::Machine& machine);

  // The name is null for a thread that no record mentions. A time of 0 stands for the end.
  process::ThreadView view(const Context& context) const;
  u32 execs(const Context& context) const;
  size_t read(const Context& context, u64 address, std::span<u8> into) const override;
  bool in_one_mapping(const Context& context, u64 first, u64 second) const override;
  u64 version(const Context& context) const override;

 private:
  static constexpr size_t kCellSize = 64;
  static constexpr i32 kKernel = -1;

  template <class T>
  using Timeline = std::vector<std::pair<u64, T>>;
  // Code that the recording itself holds.
  struct Cell {
    std::array<u8, kCellSize> bytes{};
    u64 known = 0;  // a bit for each byte
  };
  struct Process {
    Timeline<process::AddressSpace> spaces;  // with an entry for each change of code
    Timeline<u32> execs;
    std::map<u64, Timeline<Cell>> cells;
  };

  void store_code(Process& process, u64 time, u64 address, Bytes code);
  void drop_stored_code(Process& process, u64 time, u64 start, u64 size);
  const Process* find(i32 pid) const;

  absl::flat_hash_map<i32, Process> processes_;
  absl::flat_hash_map<i32, Timeline<const process::ThreadName*>> names_;
};

}  // namespace bt::trace
