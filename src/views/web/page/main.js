/** @import { Comparison, Report } from "./report.js" */
import { branchesView } from "./branches_view.js";
import {
  changeText,
  comparedFlame,
  ComparedFunctions,
  ComparedSource,
} from "./comparison_views.js";
import { emptyState, fill, make, withCode } from "./dom.js";
import { flameView } from "./flame_view.js";
import { Frame } from "./frame.js";
import { FunctionsView } from "./functions_view.js";
import { RecordingView } from "./recording_view.js";
import { SourceView } from "./source_view.js";
import { SummaryView } from "./summary_view.js";
import { TimelineStrip } from "./timeline.js";
import { walkView } from "./walk_view.js";
import { counted, periodText } from "./words.js";

/** The data is gzipped JSON in base 64. @returns {Promise<Report | Comparison>} */
function unpack() {
  const text = atob(document.querySelector("#data")?.textContent ?? "");
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; ++i) bytes[i] = text.charCodeAt(i);
  return new Response(
    new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")),
  ).json();
}

/** @param {string[]} paths */
function subjectOf(paths) {
  return paths.length === 1 ? paths[0].replace(/.*\//, "") : counted(paths.length, "recording");
}

/** @param {string} className @param {string} sentences */
function noteStrip(className, sentences) {
  return { element: make("p", { className, hidden: !sentences }, ...withCode(sentences)) };
}

/** @param {Report} report */
function frameOfReport(report) {
  const { inputs, event, filters, timeline, entries, findings } = report;
  /** @type {{element: HTMLElement, update?: () => void} | undefined} */
  let made;
  const strip = () =>
    (made ??= timeline
      ? new TimelineStrip(report, timeline)
      : entries.length
        ? noteStrip("notes", report.whyNoTimeline)
        : noteStrip("warning", `No sample passes the filters: ${filters}.`));
  const problems = findings.filter(({ isSerious }) => isSerious).length;
  return new Frame(
    subjectOf(inputs.filter(({ isLeftOut }) => !isLeftOut).map(({ name }) => name)),
    [
      event.name,
      !event.isExact && counted(event.samples, "sample"),
      periodText(event, event.period),
      filters,
    ],
    [
      { id: "summary", key: "0", title: "Summary", open: () => new SummaryView(report) },
      { id: "flame", key: "1", title: "Flame graph", open: () => flameView(report), strip },
      {
        id: "functions",
        key: "2",
        title: "Functions",
        open: () => new FunctionsView(report),
        strip,
      },
      { id: "source", key: "3", title: "Source", open: () => new SourceView(report) },
      { id: "branches", key: "4", title: "Branches", open: () => branchesView(report) },
      { id: "walk", key: "5", title: "Walk", open: () => walkView(report) },
      {
        id: "doctor",
        key: "6",
        title: "Doctor",
        open: () => new RecordingView(report),
        badge: problems,
      },
    ],
  );
}

/** @param {Comparison} comparison */
function frameOfComparison(comparison) {
  const { sides, whole, filters, comparesShares, warnings } = comparison;
  const made = noteStrip("warning", warnings.join(" · "));
  const strip = () => made;
  return new Frame(
    sides.map(({ inputs }) => subjectOf(inputs)).join(" → "),
    [
      !comparesShares && changeText(whole),
      sides.map((side) => periodText(side, side.period)).join(" → "),
      [...new Set(sides.map(({ event }) => event))].join(" → "),
      filters,
    ],
    [
      { id: "flame", key: "1", title: "Flame graph", open: () => comparedFlame(comparison), strip },
      {
        id: "functions",
        key: "2",
        title: "Functions",
        open: () => new ComparedFunctions(comparison),
        strip,
      },
      { id: "source", key: "3", title: "Source", open: () => new ComparedSource(comparison) },
    ],
  );
}

try {
  const data = await unpack();
  ("sides" in data ? frameOfComparison(data) : frameOfReport(data)).start();
  performance.mark("shown");
} catch (error) {
  const why = `The file is damaged, or the browser is too old. ${error}`;
  fill(document.body, [emptyState("This report cannot be shown", why)]);
  throw error;
}
