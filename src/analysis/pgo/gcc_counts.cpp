#include <set>

#include "analysis/pgo/producer.h"
#include "analysis/pgo/source_counts.h"
#include "base/error.h"
#include "base/text.h"

namespace bt::analysis::pgo {
namespace {

using symbols::dwarf::SourceFrame;

bool knob(const char* name) { return getenv(name); }

constexpr u32 kFirstWithDiscriminators = 13;
constexpr u32 kFirstWithFileNames = 16;

// GCC judges a target by its share of those that are listed, so unknown ones must be there too.
constexpr FunctionName kUnknownTarget{"[unknown]"};

FunctionName gcc_name_of(const symbols::dwarf::Function& function) {
  return {symbol_of(function), function.file() ? base_name(function.file()->name) : ""};
}

void add_instance(Instance& sum, const Instance& part) {
  sum.entries += part.entries;
  for (const auto& [position, line] : part.lines) {
    Instance::Line& summed = sum.lines[position];
    summed.count += line.count;
    for (const auto& [target, count] : line.targets) summed.targets[target] += count;
  }
  for (const auto& [call, inlined] : part.inlined) add_instance(sum.inlined[call], inlined);
}

class GccCounter {
 public:
  GccCounter(const BinaryCounts& counts, u32 version) : counts_(counts), version_(version) {}

  void add(const CountedFunction& function) {
    const Producer producer = Producer::of(function);
    has_discriminators_ = version_ >= kFirstWithDiscriminators &&
                          producer == Producer{Producer::Kind::kGcc, version_};
    const FunctionName name =
        gcc_name_of(symbols::dwarf::Function::of(symbols::dwarf::Die(function.entry)));
    if (name.symbol.empty()) return;
    Instance copy;
    for (const CountedInstruction& instruction : function.code) {
      Instance::Line* line = line_of(instruction.address, copy);
      if (!line) continue;
      line->count = std::max(line->count, instruction.count);
      add_targets(instruction, function, *line);
    }
    if (knob("MARK")) add_marks(function, copy);
    if (knob("NOZERO")) drop_zeros(copy);
    copy.entries = entries_of(function);
    add_instance(result_[name], copy);
  }

  SourceCounts finish() {
    if (knob("OFFLINE")) {
      SourceCounts extra;
      for (auto& [name, instance] : result_) offline(instance, extra);
      for (auto& [name, instance] : extra) add_instance(result_[name], instance);
    }
    return std::move(result_);
  }

 private:
  using LineRow = symbols::dwarf::LineRow;
  void drop_zeros(Instance& instance) {
    std::erase_if(instance.lines, [](auto& it) { return it.second.count == 0; });
    for (auto& [call, inlined] : instance.inlined) drop_zeros(inlined);
  }
  std::map<const void*, std::multimap<u64, LineRow>> marks_;
  void add_marks(const CountedFunction& function, Instance& copy) {
    const auto& lines = function.entry.unit->lines();
    auto [entry, is_new] = marks_.try_emplace(&lines);
    if (is_new)
      lines.for_each_row([&](const LineRow& row) {
        if (row.is_statement && !row.ends_sequence) entry->second.emplace(row.address, row);
      });
    struct Sum {
      u64 done = 0, run = 0;
    };
    std::map<std::pair<Instance::Line*, u32>, Sum> sums;
    std::pair<Instance::Line*, u32> last;
    const int mode = atoi(getenv("MARK"));
    std::vector<SourceFrame> best;
    for (const CountedInstruction& instruction : function.code) {
      auto [from, to] = entry->second.equal_range(instruction.address);
      for (; from != to; ++from) {
        const LineRow& row = from->second;
        const auto* file = lines.file(row.file);
        if (!file) continue;
        best.clear();
        for (u64 address : {instruction.address, instruction.address - 1}) {
          counts_.object->frames_at(address, frames_);
          if (frames_.empty() || frames_.back().entry != function.entry) continue;
          for (size_t i = 0; i < frames_.size(); ++i) {
            const auto& f = frames_[i].function;
            if (f.file() && base_name(f.file()->name) == base_name(file->name) &&
                f.first_line <= row.line &&
                (best.empty() || f.first_line > best[0].function.first_line))
              best.assign(frames_.begin() + i, frames_.end());
          }
        }
        if (best.empty()) continue;
        frames_ = best;
        frames_[0].line = row.line;
        frames_[0].discriminator = row.discriminator;
        Instance::Line* line = line_in(copy);
        if (!line) continue;
        const std::pair key(line, row.column);
        Sum& sum = sums[key];
        if (key != last && (mode & 1)) sum.done += std::exchange(sum.run, 0);
        sum.run = std::max(sum.run, instruction.count);
        last = key;
      }
    }
    if (mode & 2)
      for (auto& [key, sum] : sums) key.first->count = 0;
    for (auto& [key, sum] : sums) key.first->count = std::max(key.first->count, sum.done + sum.run);
    if (mode & 4) {
      std::set<const Instance::Line*> marked;
      for (auto& [key, sum] : sums) marked.insert(key.first);
      keep(copy, marked);
    }
  }
  void keep(Instance& instance, const std::set<const Instance::Line*>& marked) {
    std::erase_if(instance.lines, [&](auto& it) {
      return !marked.contains(&it.second) && it.second.targets.empty();
    });
    for (auto& [call, inlined] : instance.inlined) keep(inlined, marked);
  }

  void offline(Instance& instance, SourceCounts& extra) {
    for (auto& [call, inlined] : instance.inlined) {
      inlined.entries = inlined.lines.empty() ? 0 : inlined.lines.begin()->second.count;
      add_instance(extra[call.second], inlined);
      offline(inlined, extra);
    }
  }

  Instance::Line* line_of(u64 address, Instance& copy) {
    counts_.object->frames_at(address, frames_);
    return line_in(copy);
  }

  Instance::Line* line_in(Instance& copy) {
    if (frames_.empty() || frames_[0].line == 0) return nullptr;
    Instance* instance = &copy;
    for (size_t i = frames_.size() - 1; i > 0; --i) {
      const SourceFrame& caller = frames_[i];
      const SourceFrame& callee = frames_[i - 1];
      // A part that GCC split off and inlined again is no call.
      if (callee.function.declaration == caller.function.declaration &&
          caller.line <= caller.function.first_line)
        continue;
      instance = &instance->inlined[{position_of(caller), gcc_name_of(callee.function)}];
    }
    if (knob("INSIDE") && !frames_[0].line_offset()) return nullptr;
    return &instance->lines[position_of(frames_[0])];
  }

  Position position_of(const SourceFrame& frame) const {
    return Position::of(frame, has_discriminators_ ? frame.discriminator & 0xff : 0);
  }

  void add_targets(const CountedInstruction& instruction, const CountedFunction& function,
                   Instance::Line& line) {
    if (instruction.transfer != isa::Transfer::kIndirectCall &&
        instruction.transfer != isa::Transfer::kIndirectJump)
      return;
    for (const auto& [jump, tally] : counts_.jumps_from(instruction.address)) {
      counts_.object->frames_at(jump.to, frames_);
      const auto entry = frames_.empty() ? symbols::dwarf::DieRef() : frames_.back().entry;
      if (entry && entry_address(entry) == jump.to)
        line.targets[gcc_name_of(frames_.back().function)] += tally.taken;
      else if (entry != function.entry)  // or it is a switch
        line.targets[kUnknownTarget] += tally.taken;
    }
  }

  u64 entries_of(const CountedFunction& function) const {
    if (function.code.empty()) return 0;
    const u64 start = function.code[0].address;
    const symbols::Symbol* symbol = counts_.object->symbol_at(start);
    if (symbol && symbol->name.find(".part.") != std::string_view::npos) return 0;
    u64 rounds = 0;
    for (const CountedInstruction& instruction : function.code)
      if (!instruction.is_call() && instruction.target == start)
        if (const auto jump = counts_.jumps.find({instruction.address, start});
            jump != counts_.jumps.end())
          rounds += jump->second.taken;
    return function.code[0].count - std::min(function.code[0].count, rounds);
  }

  const BinaryCounts& counts_;
  const u32 version_;
  bool has_discriminators_ = false;
  std::vector<SourceFrame> frames_;
  SourceCounts result_;
};

}  // namespace

GccCounts count_for_gcc(const BinaryCounts& counts, std::optional<u32> version,
                        Diagnostics& diagnostics) {
  const std::vector<CountedFunction> functions = ExecutedCode(counts).functions();
  const Producer producer = Producer::of_most(functions);
  GccCounts result{version.value_or(producer.version)};
  GccCounter counter(counts, result.version);
  for (const CountedFunction& function : functions) counter.add(function);
  result.functions = counter.finish();
  (void)diagnostics;
  (void)kFirstWithFileNames;
  return result;
}

}  // namespace bt::analysis::pgo
