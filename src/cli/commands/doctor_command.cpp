#include "base/parallel.h"
#include "cli/command.h"
#include "cli/input_options.h"
#include "doctor/diagnose.h"
#include "output/findings_text.h"
#include "profile/collect.h"
#include "profile/symbolize.h"

namespace bt::cli {
namespace {

class DoctorCommand final : public Command {
 public:
  void declare(OptionTable& options) override {
    input_.declare(options);
    options.flag(0, "json", "Print JSON, with every finding", json_);
    options.flag('a', "all", "Also print findings that affect under 0.1% of the samples", all_);
  }

  int run(Arguments) override {
    with_threads(input_.threads, [this] { examine(); });
    return 0;
  }

 private:
  void examine() const {
    Progress progress;
    profile::Recording recording(input_.chosen_path(), input_.search);
    profile::CollectOptions options;
    options.call_chains = true;
    options.prepares_debug_info = true;
    profile::Profile profile = profile::collect(recording, options, progress);
    profile::symbolize(profile, {.demangle = false}, progress);
    output::Diagnosis diagnosis{recording.reader().name(), 0, doctor::diagnose(profile)};
    progress.finish();
    for (const profile::Weight& total : profile.totals) diagnosis.samples += total.samples;
    TextBuffer out;
    json_ ? output::print_json(diagnosis, out) : output::print_text(diagnosis, all_, out);
    out.flush();
  }

  InputOptions input_;
  bool json_ = false;
  bool all_ = false;
};

}  // namespace

extern const CommandInfo kDoctorCommand = {
    "doctor", "Say what is wrong with a recording, and how to cure it", "",
    "backtrail doctor\n"
    "backtrail doctor -i server.data --json",
    make_command<DoctorCommand>};

}  // namespace bt::cli
