#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <new>

#include "base/error.h"
#include "base/text.h"
#include "base/text_buffer.h"
#include "cli/command.h"
#include "cli/help.h"

namespace bt::cli {
namespace {

constexpr int kFailure = 1;

void print_error(std::string text) { Diagnostic{Diagnostic::Kind::kNote, std::move(text)}.print(); }

int run_command(std::string_view name, Arguments arguments) {
  const CommandInfo& info = command_named(name);
  const auto [command, options] = DeclaredCommand(info);
  std::vector<std::string> operands;
  try {
    operands = options.parse(arguments);
  } catch (const HelpWanted&) {
    print_help(info, options);
    return 0;
  }
  if (info.operands.empty() && !operands.empty())
    throw Unsupported(fmt::format("{} takes no operand, but got '{}'", name, operands[0]));
  const auto print_diagnostics = [&ended = *command] {
    std::fputs(ended.diagnostics.lines().c_str(), stderr);
  };
  try {
    const int status = command->run(operands);
    print_diagnostics();
    return status;
  } catch (const std::exception&) {
    print_diagnostics();
    throw;
  }
}

int dispatch(Arguments arguments, bool named_perf) {
  if (!arguments.empty() && arguments[0] == "--no-pager") {
    setenv("PERF_PAGER", "", 1);
    arguments = arguments.subspan(1);
  }
  const std::string first = arguments.empty() ? "help" : arguments[0];
  const bool wants_features =
      first == "version" && arguments.size() == 2 && arguments[1] == "--build-options";
  if (first == "--version" || first == "-v" || (first == "version" && arguments.size() == 1) ||
      wants_features) {
    // Tools parse perf's version to learn which output to expect.
    TextBuffer out;
    out << (named_perf ? "perf version 7.3.backtrail-" : "backtrail ") << BACKTRAIL_VERSION "\n";
    // And these lines, to learn which options of `record` they may give.
    if (wants_features)
      for (const char* feature : {"dwarf", "libtraceevent", "aio", "zstd"})
        out << fmt::format("{:>22}: [ on  ]\n", feature);
    out.flush();
    return 0;
  }
  if (first == "help" || first == "--help" || first == "-h") {
    if (arguments.size() > 1) return run_command(arguments[1], std::vector<std::string>{"--help"});
    print_overview();
    return 0;
  }
  const auto has_another_meaning = [](std::string_view word) {
    return word.size() > 1 && word[0] == '-' && std::string_view("cCpt").find(word[1]) != word.npos;
  };
  if (named_perf && first == "diff" && std::ranges::any_of(arguments, has_another_meaning))
    throw Unsupported("perf's -c, -C, -p and -t of `diff` are not supported");
  if (named_perf && first == "list")
    throw Unsupported("perf's `list` lists events; `probe -L` lists source");
  return run_command(first, arguments.subspan(1));
}

}  // namespace
}  // namespace bt::cli

int main(int argc, char** argv) {
  using namespace bt;
  const bool named_perf = argc > 0 && base_name(argv[0]) == "perf";
  try {
    return cli::dispatch(std::vector<std::string>(argv + (argc > 0), argv + argc), named_perf);
  } catch (const OutputClosed&) {
    return 0;
  } catch (const Unsupported& error) {
    if (named_perf) cli::hand_over_to_real_perf(argv);
    cli::print_error(error.what());
  } catch (const std::bad_alloc&) {
    cli::print_error("out of memory");
  } catch (const std::exception& error) {
    cli::print_error(error.what());
  }
  return cli::kFailure;
}
