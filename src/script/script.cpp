#include "script/script.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/error.h"
#include "base/per_thread.h"
#include "script/sample_printer.h"
#include "script/side_band.h"

namespace bt::script {

void print_script(profile::Recording& recording, const ScriptOptions& options,
                  profile::Survey* survey, Progress& progress) {
  // With the default of 64 KiB, a pipe's two ends mostly wait for each other. It may be no pipe.
  fcntl(STDOUT_FILENO, F_SETPIPE_SZ, 1 << 20);

  SharedByPrinters shared(recording, options);
  PerThread<SamplePrinter> printers;
  std::vector<Page> pages(pipeline_slots());
  const auto render = [&](const profile::Batch& batch, size_t slot) {
    SamplePrinter& printer = printers.local(shared);
    printer.begin_page();
    perfdata::Sample sample;
    for (size_t i = 0; i < batch.items.size(); ++i) {
      printer.expect(batch.look_ahead(i));
      const profile::Item& item = batch.items[i];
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
  profile::StreamOptions stream = options.stream;
  stream.side_band =
      options.mmap_events || options.task_events || options.lost_events || options.switch_events;
  PageWriter writer(options);
  recording.stream(stream, progress, render, [&](size_t slot) { writer.write(pages[slot]); });
}

}  // namespace bt::script
