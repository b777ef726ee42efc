#include "analysis/doctor/diagnose.h"
#include "base/parallel.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/input_options.h"
#include "views/text/findings_text.h"

namespace bt::cli {
namespace {

class DoctorCommand final : public Command {
 public:
  void declare(OptionTable& options) override {
    input_.declare_files(options);
    input_.declare_reading(options);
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
    profile::Request request = input_.chosen();
    request.naming.demangle = false;
    const profile::Profile profile =
        load_for_diagnosis(request, profile::need::kChains | profile::need::kSource, progress);
    text::Diagnosis diagnosis{request.paths.size() == 1
                                  ? profile.recording().reader().name()
                                  : counted(request.paths.size(), "recording"),
                              0, doctor::diagnose(profile)};
    progress.finish();
    for (const profile::Weight& total : profile.totals) diagnosis.samples += total.samples;
    TextBuffer out;
    json_ ? text::print_json(diagnosis, out) : text::print_text(diagnosis, all_, out);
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
