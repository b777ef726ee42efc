#pragma once

#include <functional>

#include "record/lookahead/block_cache.h"

namespace bt::record {

// Why a look-ahead ended.
enum class Ending : u8 {
  kFull,
  kSystemCall,
  kUnknowableInstruction,
  kInaccessibleMemory,
  kFault,
  kSpinWait,
  kWorkLimit,
  kUnsupportedState,  // the look-ahead could not start
};

struct TakenBranch {
  u64 from = 0;
  u64 to = 0;
  machine::Transfer transfer = machine::Transfer::kNone;

  bool operator==(const TakenBranch&) const = default;
};

// A call made during the look-ahead that has not returned.
struct OpenCall {
  u64 return_address = 0;
  u64 slot = 0;           // where on the stack that address lies
  u64 frame_pointer = 0;  // the caller's
};

// What a thread is about to do.
struct Path {
  std::vector<TakenBranch> branches;  // oldest first
  std::vector<OpenCall> open_calls;   // outermost first
  CpuRegisters registers;             // at its end
  size_t instructions = 0;
  Ending ending = Ending::kFull;
};

struct BranchSelection {
  size_t depth = 0;
  u32 transfers = 0;  // a bit for each machine::Transfer

  bool includes(machine::Transfer transfer) const {
    return transfers >> static_cast<int>(transfer) & 1;
  }
};

// Runs a stopped thread's next instructions on a copy of its registers and memory, until it has
// taken enough branches or meets something whose outcome cannot be known. It never guesses.
class LookAhead {
 public:
  // Fills the area from the thread. It is called only if a vector instruction turns up.
  using FetchVectors = std::function<bool(VectorState&)>;

  explicit LookAhead(BranchSelection selection);

  // Leaves `memory` as it will be at the path's end. The path is valid until the next call.
  const Path& run(const CpuRegisters& start, MemoryCopy& memory, const FetchVectors& fetch_vectors);

 private:
  std::optional<Ending> run_block(const Block& block);
  // Each of these has no effect if it returns an ending.
  std::optional<Ending> execute(const Operation& op);
  std::optional<Ending> run_native(const Operation& op);
  std::optional<Ending> run_string(const Operation& op);
  std::optional<Ending> gather(const Operation& op);
  std::optional<Ending> scatter(const Operation& op);
  std::optional<Ending> pop(const Operation& op);
  std::optional<Ending> jump_or_call(const Operation& op);

  bool run_integer(const Operation& op);
  bool have_vectors();
  // Calls `visit(address, offset in the vector)` for each element under the mask, while it is true.
  bool for_each_element(const Operation& op, const std::function<bool(u64, size_t)>& visit) const;
  u64 address_of(const Operation& op, i64 vector_index = 0) const;
  std::optional<u64> value_of(const Operation& op);
  bool push(u64 value);
  void branch_to(u64 target, const Operation& op);
  u64& reg(size_t number) { return path_.registers.general[number]; }

  VectorState vectors_;
  BranchSelection selection_;
  NativeRunner runner_;
  BlockCache blocks_{runner_};
  Path path_;
  MemoryCopy* memory_ = nullptr;
  const FetchVectors* fetch_vectors_ = nullptr;  // null once they are here
  u64 next_ip_ = 0;
  bool has_branched_ = false;
  u64 work_left_ = 0;
  std::vector<u8> string_;
};

}  // namespace bt::record
