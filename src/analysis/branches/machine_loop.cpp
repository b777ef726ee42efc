#include "analysis/branches/machine_loop.h"

#include <algorithm>

#include "binary/isa/operands.h"
#include "binary/symbols/dwarf/debug_info.h"

namespace bt::analysis {
namespace {

using Frames = std::vector<symbols::dwarf::SourceFrame>;

// A larger loop is an interpreter's or a parser's, which no compiler unrolls.
constexpr size_t kMostLoopInstructions = 2000;
constexpr u32 kVectorBits = 128;

// Memory other than the stack's and constants, which is where a loop's data lies.
const ZydisDecodedOperand* data_operand(const isa::DetailedInstruction& in) {
  if (in.zydis.mnemonic == ZYDIS_MNEMONIC_NOP) return nullptr;
  for (const ZydisDecodedOperand& operand : in.operands()) {
    if (operand.type != ZYDIS_OPERAND_TYPE_MEMORY || operand.mem.type != ZYDIS_MEMOP_TYPE_MEM)
      continue;
    const ZydisRegister base = operand.mem.base;
    const bool is_fixed = base == ZYDIS_REGISTER_RSP || base == ZYDIS_REGISTER_RBP ||
                          base == ZYDIS_REGISTER_RIP || base == ZYDIS_REGISTER_NONE;
    if (!is_fixed || operand.mem.index != ZYDIS_REGISTER_NONE) return &operand;
  }
  return nullptr;
}

// Scalar code moves, clears and masks whole registers too.
u32 packed_arithmetic_bits(const isa::DetailedInstruction& in) {
  std::string_view name = ZydisMnemonicGetString(in.zydis.mnemonic);
  if (name.starts_with('v')) name.remove_prefix(1);
  const bool is_packed = name.starts_with('p') || name.ends_with("ps") || name.ends_with("pd");
  const auto has = [&](std::string_view part) { return name.find(part) != name.npos; };
  const bool computes =
      std::ranges::any_of(std::initializer_list<std::string_view>{"add", "sub", "mul", "div", "min",
                                                                  "max", "cmp", "sad", "sqrt"},
                          has);
  return is_packed && computes && in.operands()[0].size >= kVectorBits ? in.operands()[0].size : 0;
}

// What the instructions of a loop show, one by one.
class FormReader {
 public:
  FormReader(const symbols::Object& object, u64 closing_branch) : object_(object) {
    object.frames_at(closing_branch, closing_);
    shared_ = closing_.size();
  }

  void add(const isa::DetailedInstruction& in, u64 address) {
    Frames& frames = all_frames_.emplace_back();
    object_.frames_at(address, frames);
    const bool has_line = !frames.empty() && frames[0].line;
    size_t shared = 0;
    while (shared < std::min(frames.size(), closing_.size()) &&
           frames.rbegin()[shared].entry == closing_.rbegin()[shared].entry)
      ++shared;
    if (has_line && shared) shared_ = std::min(shared_, shared);

    arithmetic_bits_ = std::max(arithmetic_bits_, packed_arithmetic_bits(in));
    const ZydisDecodedOperand* data = data_operand(in);
    if (data) narrowest_data_ = std::min<u32>(narrowest_data_.value_or(data->size), data->size);
    calls_ |= in.is_call();
    if (!has_line || (!data && !in.is_call())) return;
    const bool stores = data && (data->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE);
    ++work_[{frames[0].entry.offset, frames[0].line, frames[0].column, stores, in.target}];
  }

  LoopForm form(bool is_tested_at_bottom) const {
    LoopForm form;
    if (!calls_ && (arithmetic_bits_ || narrowest_data_.value_or(0) >= kVectorBits))
      form.vector_bytes = std::max(arithmetic_bits_, narrowest_data_.value_or(0)) / 8;
    // Unrolling repeats every access and call of the source.
    if (!work_.empty())
      form.copies =
          std::ranges::min_element(work_, {}, [](const auto& it) { return it.second; })->second;
    if (!shared_) return form;
    // The loop is written in the innermost function that holds all of its code.
    const symbols::dwarf::SourceFrame& test = closing_.rbegin()[shared_ - 1];
    if (!test.file || !test.line) return form;
    form.path = test.file->path();
    form.line = test.line;
    form.is_rotated =
        is_tested_at_bottom && std::ranges::any_of(all_frames_, [&](const Frames& frames) {
          return frames.size() >= shared_ && frames.rbegin()[shared_ - 1].file == test.file &&
                 frames.rbegin()[shared_ - 1].line > test.line;
        });
    return form;
  }

 private:
  const symbols::Object& object_;
  Frames closing_;
  size_t shared_;  // of its frames, from the outermost, with all other instructions
  std::vector<Frames> all_frames_;
  std::map<std::tuple<u64, u32, u32, bool, u64>, u32> work_;
  u32 arithmetic_bits_ = 0;
  std::optional<u32> narrowest_data_;
  bool calls_ = false;
};

}  // namespace

bool MachineLoop::contains(u64 address) const {
  const auto after = std::ranges::upper_bound(body, address, {}, &std::pair<u64, u64>::first);
  return after != body.begin() && address < std::prev(after)->second;
}

LoopForm form_of(const MachineLoop& loop) {
  FormReader reader(*loop.object, loop.closing_branch);
  isa::DetailedInstruction in;
  size_t count = 0;
  for (const auto& [start, end] : loop.body) {
    for (u64 address = start;
         address < end && isa::decode_detailed(loop.object->code_at(address), address, in);
         address += in.length) {
      if (++count > kMostLoopInstructions) return {};
      reader.add(in, address);
    }
  }
  return reader.form(loop.is_tested_at_bottom);
}

u64 TripDistribution::entries() const {
  u64 sum = 0;
  for (const auto& [trips, count] : times) sum += count;
  return sum;
}

u64 TripDistribution::percentile(u64 percent) const {
  const u64 rank = (entries() * percent + 99) / 100;
  auto it = times.begin();
  for (u64 passed = it->second; passed < rank; passed += it->second) ++it;
  return it->first;
}

}  // namespace bt::analysis
