// The text format of https://clang.llvm.org/docs/UsersManual.html#sample-profile-text-format
#include "base/text.h"
#include "views/pgo/formats.h"

namespace bt::pgo {
namespace {

using analysis::pgo::FunctionName;
using analysis::pgo::Instance;
using analysis::pgo::Position;

void write_position(const Position& position, size_t depth, TextBuffer& out) {
  out.repeat(' ', depth).decimal(position.line);
  if (position.discriminator) (out << '.').decimal(position.discriminator);
  out << ": ";
}

void write_body(const Instance& instance, size_t depth, TextBuffer& out) {
  for (const auto& [position, line] : instance.lines) {
    write_position(position, depth, out);
    out.decimal(line.count);
    std::vector<std::pair<FunctionName, u64>> targets(line.targets.begin(), line.targets.end());
    std::ranges::stable_sort(targets, std::greater(), [](const auto& it) { return it.second; });
    for (const auto& [name, count] : targets) out.print(" {}:{}", printable(name.symbol), count);
    out << '\n';
  }
  for (const auto& [call, inlined] : instance.inlined) {
    write_position(call.first, depth, out);
    out.print("{}:{}\n", printable(call.second.symbol), inlined.weight);
    write_body(inlined, depth + 1, out);
  }
  if (instance.checksum) out.repeat(' ', depth).print("!CFGChecksum: {}\n", *instance.checksum);
}

}  // namespace

void write_llvm(const analysis::pgo::SourceCounts& counts, TextBuffer& out) {
  std::vector<const analysis::pgo::SourceCounts::value_type*> functions;
  for (const auto& function : counts) functions.push_back(&function);
  std::ranges::stable_sort(functions, std::greater(), [](auto* it) { return it->second.weight; });
  for (const auto* function : functions) {
    const auto& [name, instance] = *function;
    out.print("{}:{}:{}\n", printable(name.symbol), instance.weight, instance.entries);
    write_body(instance, 1, out);
  }
}

}  // namespace bt::pgo
