#include "base/text.h"
#include "base/text_buffer.h"
#include "cli/command.h"
#include "cli/input_options.h"
#include "formats/perfdata/reader.h"
#include "views/text/header_text.h"

namespace bt::cli {
namespace {

class EvlistCommand final : public Command {
 public:
  void declare(OptionTable& options) override {
    input_.declare_files(options);
    options.flag('F', "freq", "Add each event's frequency or period", frequency_);
    options.flag('g', "group", "Show the groups", groups_);
    options.flag('v', "verbose", "Add every attribute that is set", verbose_);
    options.unsupported("trace-fields");
  }

  int run(Arguments) override {
    const perfdata::Reader reader(input_.only_path());
    const auto& events = reader.header().events;
    TextBuffer out;
    bool has_groups = false;
    for (const perfdata::Event& event : events) {
      const bool leads = event.leader == event.index;
      const bool goes_on =
          event.index + 1 < events.size() && events[event.index + 1].leader == event.leader;
      has_groups |= !leads;
      if (groups_ && leads && goes_on) out << printable(event.group_name) << '{';
      out << printable(event.name);
      if (groups_ && (goes_on || !leads)) out << (goes_on ? ',' : '}');
      if (groups_ && goes_on) continue;
      print_details(reader.header(), groups_ ? events[event.leader] : event, out);
      out << '\n';
    }
    if (std::ranges::any_of(events, is_tracepoint))
      out << "# Tip: use 'perf evlist --trace-fields' to show fields for tracepoint events\n";
    if (has_groups && !groups_) out << "# Tip: use 'perf evlist -g' to show group information\n";
    out.flush();
    return 0;
  }

 private:
  static bool is_tracepoint(const perfdata::Event& event) {
    return event.attr.type == perfdata::EventType::kTracepoint;
  }

  void print_details(const perfdata::Header& header, const perfdata::Event& event,
                     TextBuffer& out) const {
    if (verbose_)
      out << ": " << text::describe_attr(header, event, ": ");
    else if (frequency_)
      (out << (event.attr.is(perfdata::AttrFlag::kFrequency) ? ": sample_freq="
                                                             : ": sample_period="))
          .decimal(event.attr.sample_period);
  }

  InputOptions input_;
  bool frequency_ = false;
  bool groups_ = false;
  bool verbose_ = false;
};

}  // namespace

extern const CommandInfo kEvlistCommand = {"evlist", "List the events of a recording", "",
                                           "backtrail evlist\n"
                                           "backtrail evlist -v -i old.data",
                                           make_command<EvlistCommand>};

}  // namespace bt::cli
