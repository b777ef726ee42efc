/** @import { Report } from "./report.js" */
/** @import { View } from "./state.js" */
import { BranchesView } from "./branches_view.js";
import { emptyState, fill, make } from "./dom.js";
import { FlameView } from "./flame_view.js";
import { FunctionsView } from "./functions_view.js";
import { isSerious, RecordingView } from "./recording_view.js";
import { SourceView } from "./source_view.js";
import { adjust, go, setting } from "./state.js";
import { WalkView } from "./walk_view.js";
import { counted, periodText } from "./words.js";

/** @type {{id: string, title: string, View: new (report: Report) => View}[]} */
const TABS = [
  { id: "flame", title: "Flame graph", View: FlameView },
  { id: "functions", title: "Functions", View: FunctionsView },
  { id: "source", title: "Source", View: SourceView },
  { id: "branches", title: "Branches", View: BranchesView },
  { id: "walk", title: "Walk", View: WalkView },
  { id: "doctor", title: "Doctor", View: RecordingView },
];

/** The data is gzipped JSON in base 64. @returns {Promise<Report>} */
function unpack() {
  const text = atob(document.querySelector("#data")?.textContent ?? "");
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; ++i) bytes[i] = text.charCodeAt(i);
  return new Response(
    new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")),
  ).json();
}

/** @param {Report} report */
function summaryOf(report) {
  const { inputs, event, filters } = report;
  const subject =
    inputs.length === 1 ? inputs[0].name.replace(/.*\//, "") : counted(inputs.length, "recording");
  document.title = `${subject} – Backtrail`;
  const facts = [
    event.name,
    counted(event.samples, "sample"),
    periodText(report, event.period),
    filters,
  ];
  return make(
    "div",
    "summary",
    make("h1", {}, subject),
    make("span", "hint", facts.filter(Boolean).join(" · ")),
  );
}

/** @param {Report} report */
function start(report) {
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  const isDark = () => (setting("theme") ? setting("theme") === "dark" : prefersDark.matches);
  const theme = make("button", {
    className: "toggle theme",
    onclick: () => adjust({ theme: isDark() ? "light" : "dark" }),
  });
  const problems = report.findings.filter(isSerious).length;
  const buttons = TABS.map(({ id, title }, i) =>
    make(
      "button",
      { id: `tab-${id}`, role: "tab", title: `Key ${i + 1}`, onclick: () => go({ view: id }) },
      title,
      id === "doctor" && problems > 0 && make("span", "badge", String(problems)),
    ),
  );
  const content = make("main");
  fill(document.body, [
    make("header", {}, summaryOf(report), make("nav", { role: "tablist" }, ...buttons), theme),
    content,
  ]);

  /** @type {View[]} */
  const views = [];
  let current = 0;
  const update = () => {
    document.documentElement.dataset.theme = isDark() ? "dark" : "light";
    theme.textContent = isDark() ? "Light" : "Dark";
    current = Math.max(
      0,
      TABS.findIndex(({ id }) => id === setting("view")),
    );
    buttons.forEach((button, i) => (button.ariaSelected = String(i === current)));
    if (!views[current]) {
      views[current] = new TABS[current].View(report);
      content.append(views[current].element);
    }
    views.forEach((view, i) => (view.element.hidden = i !== current));
    views[current].update();
  };
  addEventListener("popstate", update);
  prefersDark.addEventListener("change", update);
  // A button that kept the focus after a click would take Enter from the view.
  addEventListener("click", ({ detail, target }) => {
    if (detail && target instanceof Element) target.closest("button")?.blur();
  });
  addEventListener("keydown", (event) => {
    const { key, target } = event;
    if (event.ctrlKey || event.metaKey || event.altKey || target instanceof HTMLSelectElement)
      return;
    if (target instanceof HTMLInputElement) {
      if (key === "Enter" || key === "Escape") target.blur();
      return;
    }
    if (key === "Enter" && target !== document.body) return;
    if (key === "/") views[current].element.querySelector("input")?.focus();
    else if (TABS[Number(key) - 1]) go({ view: TABS[Number(key) - 1].id });
    else if (!views[current].key?.(event)) return;
    event.preventDefault();
  });
  update();
  performance.mark("shown");
}

try {
  start(await unpack());
} catch (error) {
  fill(document.body, [
    emptyState(
      "This report cannot be shown",
      "The file is damaged, or the browser is too old. ",
      String(error),
    ),
  ]);
  throw error;
}
