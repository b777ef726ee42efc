#include "analysis/pgo/producer.h"
#include "analysis/pgo/source_counts.h"
#include "analysis/pgo/statement_marks.h"
#include "base/error.h"
#include "base/text.h"

namespace bt::analysis::pgo {
namespace {

using symbols::dwarf::SourceFrame;

constexpr u32 kFirstWithDiscriminators = 13;

// GCC judges a target by its share of those that are listed, so unknown ones must be there too.
constexpr FunctionName kUnknownTarget{"[unknown]"};

FunctionName gcc_name_of(const symbols::dwarf::Function& function) {
  return {function.symbol(), function.file() ? base_name(function.file()->name) : ""};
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

u64 executions_in(const Instance& instance) {
  u64 sum = 0;
  for (const auto& [position, line] : instance.lines) sum += line.count;
  for (const auto& [call, inlined] : instance.inlined) sum += executions_in(inlined);
  return sum;
}

// An inlined function is told from its namesakes by its caller, so only the outermost can clash.
Instance without_files(const Instance& instance) {
  Instance result{.entries = instance.entries};
  for (const auto& [position, line] : instance.lines) {
    Instance::Line& kept = result.lines[position];
    kept.count = line.count;
    for (const auto& [target, count] : line.targets) kept.targets[{target.symbol}] += count;
  }
  for (const auto& [call, inlined] : instance.inlined)
    add_instance(result.inlined[{call.first, {call.second.symbol}}], without_files(inlined));
  return result;
}

// The sum of two functions' lines would fit neither.
SourceCounts keep_busiest_namesakes(const SourceCounts& functions, u32 version,
                                    Diagnostics& diagnostics) {
  SourceCounts kept;
  std::pair<u64, std::string_view> busiest_lost;
  for (const auto& [name, instance] : functions) {
    const auto [entry, is_new] = kept.try_emplace({name.symbol});
    const u64 own = executions_in(instance);
    const u64 other = executions_in(entry->second);
    if (!is_new) busiest_lost = std::max(busiest_lost, {std::min(own, other), name.symbol});
    if (is_new || own > other) entry->second = without_files(instance);
  }
  if (!busiest_lost.second.empty())
    diagnostics.warn(
        "GCC {} cannot tell apart functions of one name, such as `{}`; all get the profile of the "
        "busiest",
        version, busiest_lost.second);
  return kept;
}

class GccCounter {
 public:
  GccCounter(const BinaryCounts& counts, u32 version)
      : counts_(counts), version_(version), marks_(*counts.object) {}

  void add(const CountedFunction& function) {
    const Producer producer = Producer::of(function);
    has_discriminators_ = version_ >= kFirstWithDiscriminators &&
                          producer == Producer{Producer::Kind::kGcc, version_};
    const FunctionName name =
        gcc_name_of(symbols::dwarf::Function::of(symbols::dwarf::Die(function.entry)));
    if (name.symbol.empty()) return;

    Instance copy{.entries = entries_of(function)};
    // Without discriminators one moved instruction spoils the count of its whole line, and GCC 12's
    // vectorizer can divide by zero on such a profile. With them, instructions serve better.
    const bool goes_by_marks =
        version_ < kFirstWithDiscriminators && producer.kind == Producer::Kind::kGcc;
    const Statements statements = goes_by_marks ? count_statements(function, copy) : Statements();
    for (const CountedInstruction& instruction : function.code) {
      if (!statements.empty() && !instruction.is_indirect()) continue;
      counts_.object->frames_at(instruction.address, frames_);
      if (frames_.empty() || frames_[0].line == 0) continue;
      Instance::Line& line = line_of(frames_, copy);
      line.count = std::max(line.count, instruction.count);
      if (instruction.is_indirect()) add_targets(instruction, function, line);
    }
    for (const auto& [statement, count] : statements)
      statement.first->count = std::max(statement.first->count, count);
    add_instance(result_[name], copy);
  }

  SourceCounts finish() { return std::move(result_); }

 private:
  using Statement = std::pair<Instance::Line*, u32>;  // with its column
  using Statements = std::map<Statement, u64>;

  // The copies of a statement add up, as in an unrolled loop. Marks in a row are one copy: the
  // statements of a macro all have its place.
  Statements count_statements(const CountedFunction& function, Instance& copy) {
    Statements statements;
    Statement last;
    u64 in_row = 0;
    marks_.for_each(function, [&](StatementMarks::Frames frames, u64 count) {
      const Statement statement(&line_of(frames, copy), frames[0].column);
      if (std::exchange(last, statement) != statement) in_row = 0;
      const u64 beyond = count - std::min(count, in_row);
      statements[statement] += beyond;
      in_row += beyond;
    });
    return statements;
  }

  Instance::Line& line_of(StatementMarks::Frames frames, Instance& copy) const {
    Instance* instance = &copy;
    for (size_t i = frames.size() - 1; i > 0; --i) {
      const SourceFrame& caller = frames[i];
      const SourceFrame& callee = frames[i - 1];
      // A part that GCC split off and inlined again is no call.
      if (callee.function.declaration == caller.function.declaration &&
          caller.line <= caller.function.first_line)
        continue;
      instance = &instance->inlined[{position_of(caller), gcc_name_of(callee.function)}];
    }
    return instance->lines[position_of(frames[0])];
  }

  Position position_of(const SourceFrame& frame) const {
    return Position::of(frame, has_discriminators_ ? frame.discriminator & 0xff : 0);
  }

  void add_targets(const CountedInstruction& instruction, const CountedFunction& function,
                   Instance::Line& line) {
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
  StatementMarks marks_;
  bool has_discriminators_ = false;
  std::vector<SourceFrame> frames_;
  SourceCounts result_;
};

}  // namespace

GccCounts count_for_gcc(const BinaryCounts& counts, std::optional<u32> version,
                        Diagnostics& diagnostics) {
  const std::vector<CountedFunction> functions = ExecutedCode(counts).functions();
  const Producer producer = Producer::of_most(functions);
  if (!version && (producer.kind != Producer::Kind::kGcc || producer.version < GccCounts::kOldest ||
                   producer.version > GccCounts::kNewest))
    fail("{} was not built by GCC {} to {}; name the one that will read the profile with --gcc",
         counts.name, GccCounts::kOldest, GccCounts::kNewest);
  GccCounts result{version.value_or(producer.version)};
  GccCounter counter(counts, result.version);
  for (const CountedFunction& function : functions) counter.add(function);
  result.functions = counter.finish();
  if (!result.has_file_names())
    result.functions = keep_busiest_namesakes(result.functions, result.version, diagnostics);
  return result;
}

}  // namespace bt::analysis::pgo
