#include "views/script/script.h"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>

#include "base/error.h"
#include "base/parallel.h"
#include "views/script/sample_printer.h"
#include "views/script/side_band.h"

namespace bt::script {
namespace {

constexpr size_t kFirstBatches = 24;

// The first batches need the same few symbol tables. Each thread reads those that no other has
// begun, where it would otherwise wait for the same one as the rest.
void share_out_symbol_tables(const stream::Batch& batch, const ScriptOptions& options) try {
  for (const stream::Item& item : batch.items) {
    if (!item.is_sample() || !(options.fields[item.event->index] & field::kSymbol)) continue;
    const auto sample = perfdata::Sample::parse(item.record);
    const process::Mapping* mapping = item.thread.find(sample.ip, sample.cpu_mode());
    if (mapping && options.samples.covers_moment(sample) &&
        options.samples.covers_thread(sample, item.thread.name->text) &&
        mapping->object->claim_preparation())
      mapping->object->prepare_symbols();
  }
} catch (const Error&) {
  return;  // the damaged sample is counted when its turn comes
}

}  // namespace

void print_script(stream::Recording& recording, const ScriptOptions& options,
                  profile::Survey* survey, Diagnostics& diagnostics, Progress& progress) {
  // With the default of 64 KiB, a pipe's two ends mostly wait for each other. It may be no pipe.
  fcntl(STDOUT_FILENO, F_SETPIPE_SZ, 1 << 20);

  SharedByPrinters shared(recording, options);
  PerThread<SamplePrinter> printers;
  std::vector<Page> pages(pipeline_slots());
  std::atomic<size_t> batches = 0;
  const auto render = [&](const stream::Batch& batch, size_t slot) {
    if (batches++ < kFirstBatches) share_out_symbol_tables(batch, options);
    SamplePrinter& printer = printers.local(shared);
    printer.begin_page();
    perfdata::Sample sample;
    for (size_t i = 0; i < batch.items.size(); ++i) {
      printer.expect(batch.look_ahead(i));
      const stream::Item& item = batch.items[i];
      if (item.is_sample()) {
        if (!recording.parse(item, sample)) continue;
        printer.print(item, sample, pages[slot]);
        if (survey) survey->add(item, sample);
        continue;
      }
      try {
        print_side_band(item, options, pages[slot]);
      } catch (const Error&) {
        recording.count_damaged_record();
      }
    }
  };
  stream::StreamOptions stream = options.stream;
  stream.side_band =
      options.mmap_events || options.task_events || options.lost_events || options.switch_events;
  PageWriter writer(options);
  recording.stream(stream, progress, render, [&](size_t slot) { writer.write(pages[slot]); });
  if (!shared.has_passed_sample)
    options.samples.warn_of_no_match(diagnostics);
  else
    shared.speller.warn_of_unmatched(diagnostics);
}

}  // namespace bt::script
