#include "cli/compiler_profiles.h"

#include <filesystem>

#include "base/path.h"
#include "base/text.h"
#include "base/whole_file.h"
#include "cli/input_options.h"
#include "views/pgo/formats.h"

namespace bt::cli {
namespace {

using analysis::pgo::GccCounts;

std::string_view ending_of(CompilerProfiles::Format format) {
  constexpr std::string_view kEndings[] = {".afdo",  ".prof",   ".pgo",
                                           ".fdata", ".counts", ".ranges"};
  return kEndings[static_cast<size_t>(format)];
}

void write_whole(const std::string& path, TextBuffer& text) {
  WholeFile file(path);
  file.drain(text);
  file.commit();
}

}  // namespace

void CompilerProfiles::declare(OptionTable& options) {
  options.value('x', "binary", "FILE",
                "For optimizers: a binary to write the profile of (default: each one that ran)",
                [this](std::string_view path) { paths_.emplace_back(path); });
  options.value(0, "gcc", "VERSION", "gcov: the GCC to write for (default: the binary's)",
                [this](std::string_view text) {
                  gcc_ = to_count(text, GccCounts::kOldest, GccCounts::kNewest);
                });
}

void CompilerProfiles::open(const std::string& output, profile::Request& request) {
  output_ = output;
  inputs_ = request.paths;
  inputs_.insert(inputs_.end(), paths_.begin(), paths_.end());
  std::error_code ignored;
  fills_folder_ = output.ends_with('/') || std::filesystem::is_directory(output, ignored);
  if (!fills_folder_ && paths_.size() != 1)
    fail("this format needs -x BINARY, the binary to optimize, or -o FOLDER/ for several");
  refuse_to_overwrite(output, inputs_);
  for (const std::string& path : paths_)
    if (binaries_.emplace_back(path).is_kernel() && request.search.vmlinux.empty())
      request.search.vmlinux = path;
}

void CompilerProfiles::write(Format format, const profile::Profile& profile,
                             Diagnostics& diagnostics, Progress& progress) const {
  progress.begin("Counting");
  std::vector<Counts> all;
  all.reserve(binaries_.size());
  for (const analysis::pgo::NamedBinary& binary : binaries_)
    all.push_back(count_in(binary, profile));
  if (binaries_.empty()) all = analysis::pgo::count_in_all(profile, diagnostics);
  if (fills_folder_) {
    write_folder(format, all, diagnostics);
  } else {
    TextBuffer text = spell(format, all[0], diagnostics);
    progress.finish();
    write_whole(output_, text);
  }
  progress.finish();
  const auto traces = std::ranges::count(profile.inputs, true, &profile::Input::is_trace);
  if (traces != 0 && std::cmp_less(traces, profile.inputs.size()))
    diagnostics.warn("a trace counts every branch, so it outweighs the recordings of samples");
  if ((format == Format::kBolt || format == Format::kFdata) && profile.is_modelled())
    diagnostics.note("the counts are exact, and the mispredictions modelled");
}

TextBuffer CompilerProfiles::spell(Format format, const Counts& counts,
                                   Diagnostics& diagnostics) const {
  TextBuffer text;
  if (counts.ranges.empty() && format != Format::kBolt && format != Format::kProfgen)
    fail("the recording shows no straight code of {}; record all branches, with -b", counts.name);
  switch (format) {
    case Format::kGcov:
      pgo::write_gcov(count_for_gcc(counts, gcc_, diagnostics), text);
      break;
    case Format::kLlvm:
      pgo::write_llvm(count_for_llvm(counts, diagnostics), text);
      break;
    case Format::kGo:
      pgo::write_go(count_for_go(counts, diagnostics), text);
      break;
    case Format::kFdata:
      pgo::write_fdata(counts, text);
      break;
    case Format::kBolt:
      pgo::write_bolt(counts, text);
      break;
    case Format::kProfgen:
      pgo::write_llvm_profgen(counts, text);
      break;
  }
  return text;
}

// Nothing is written unless each binary that the user named has its profile.
void CompilerProfiles::write_folder(Format format, std::span<const Counts> all,
                                    Diagnostics& diagnostics) const {
  std::map<std::string_view, size_t> namesakes;
  for (const Counts& counts : all) ++namesakes[base_name(counts.name)];
  std::vector<std::tuple<const Counts*, std::string, TextBuffer>> files;
  for (const Counts& counts : all) {
    std::string name(base_name(counts.name));
    if (const BuildId& id = counts.file().build_id(); namesakes[name] > 1)
      name += '.' + (id.empty() ? std::to_string(&counts - all.data()) : id.hex());
    const std::string path = joined_path(output_, name += ending_of(format));
    refuse_to_overwrite(path, inputs_);
    try {
      files.emplace_back(&counts, path, spell(format, counts, diagnostics));
    } catch (const Error& error) {
      if (names_binaries()) throw;
      diagnostics.note("left out: {}", error.what());
    }
  }
  if (files.empty()) fail("no binary that ran has what this format needs");
  std::error_code error;
  std::filesystem::create_directories(output_, error);
  if (error) fail("{}: {}", output_, error.message());
  for (auto& [counts, path, text] : files) {
    write_whole(path, text);
    diagnostics.note("wrote {}, from {} branches of {}", path, counts->taken_branches(),
                     counts->name);
  }
}

}  // namespace bt::cli
