/** @import { AnnotatedLine, Annotation, Branch, Report } from "./report.js" */
/** @import { View } from "./state.js" */
import { emptyState, fill, make, matcherOf } from "./dom.js";
import { Listing, LISTING_KEYS } from "./listing.js";
import { lineLabel, lineText, runAround, toCallers, toSource } from "./places.js";
import { isTelling, ratesElement } from "./rates.js";
import { button, optionalIndex, setting } from "./state.js";
import { SortedTable } from "./table.js";
import {
  costCell,
  figureElement,
  grouped,
  nameElement,
  nameHeading,
  percent,
  tag,
  timeText,
} from "./words.js";

const EXCERPT_REACH = 14;

/** @typedef {Pick<AnnotatedLine, "self" | "total" | "executions" | "cycles" | "ipc">} LineFigures */

/** @implements {View} */
export class SourceView {
  keys = LISTING_KEYS;

  /** @param {Report} report */
  constructor(report) {
    this.report = report;
    const { annotations, texts, event, places } = report;
    /** @param {number} place */
    const keyOf = (place) => `${places[place].fn} ${places[place].file} ${places[place].line}`;
    /** @type {Map<string, Branch[]>} */
    this.branches = new Map();
    for (const branch of report.branches?.rows.filter(isTelling) ?? [])
      this.branches.set(keyOf(branch.place), [
        ...(this.branches.get(keyOf(branch.place)) ?? []),
        branch,
      ]);
    this.waits = new Map(report.waits?.lines.map(({ place, period }) => [keyOf(place), period]));
    this.listed = new Set(report.entries.map(({ fn }) => fn));
    /** @type {SortedTable<Annotation>} */
    this.table = new SortedTable(
      [
        {
          title: "Here",
          help: "In it, and in what is inlined into it",
          kind: "figure",
          cell: ({ self }) => costCell(self, event.period),
          order: ({ self }) => self,
        },
        {
          title: "Function",
          help: "",
          kind: "wide",
          cell: ({ name }) => nameElement(texts[name]),
          order: ({ name }) => texts[name].toLowerCase(),
        },
      ],
      {
        name: "sourceSort",
        first: "Here",
        select: (row) => ({ src: row && row.fn, file: null, line: null }),
        open: () => null,
      },
    );
    this.listing = new Listing(this.table);
    this.element = this.listing.element;
    this.shown = "";
    this.hottest = 0;
    this.searched = annotations.map(({ name }) => texts[name].toLowerCase());
  }

  update() {
    const { annotations, functions, files } = this.report;
    const wanted = this.listing.search.update();
    const matches = matcherOf(wanted);
    this.table.show(
      wanted,
      () => annotations.filter((_, i) => matches(this.searched[i])),
      wanted ? `No function matches “${wanted}”.` : "",
    );
    const linked = { file: optionalIndex("file", files.length), line: Number(setting("line")) };
    const marked = runAround(this.report, linked) ? linked : null;
    let fn = optionalIndex("src", functions.length);
    if (fn < 0 && !marked) fn = this.table.rows[0]?.fn ?? -1;
    this.table.select(this.table.rows.findIndex((row) => row.fn === fn));
    const shown = JSON.stringify([fn, marked]);
    if (shown === this.shown) return;
    this.shown = shown;

    const annotation = annotations.find((each) => each.fn === fn);
    const line = annotation?.lines.find(
      (each) => each.file === marked?.file && each.line === marked.line,
    );
    const place = marked ?? functions[fn];
    if (annotation && (line || !marked)) this.showFunction(annotation, line);
    else if (place && place.file >= 0) this.showExcerpt(fn, place);
    else fill(this.listing.pane, annotations.length ? [] : [this.whyEmpty()]);
  }

  whyEmpty() {
    const { entries, filters } = this.report;
    return entries.length
      ? emptyState(
          "No source lines",
          "No sampled function has debug information. Build with `-g`, or install debug symbols.",
        )
      : emptyState("No source lines", `No sample passes the filters: ${filters}.`);
  }

  /** @param {number} fn @param {string} figures @param {number} file */
  top(fn, figures, file) {
    const { functions, texts, files } = this.report;
    const name = fn < 0 ? "Code without a name" : texts[functions[fn].name];
    const callers = this.listed.has(fn) && button("toggle", "Callers", toCallers(fn));
    return [
      make("div", "tools titled", nameHeading(name), make("span", "hint", figures), callers),
      files[file]?.problem && make("p", "warning", files[file].problem),
    ];
  }

  /** @param {number} fn @param {number} file */
  heading(fn, file) {
    const { event, waits, cyclesNote, files, functions, texts } = this.report;
    /** @param {string} className @param {string} text @param {string} title */
    const column = (className, text, title) => make("span", { className, title }, text);
    const object = fn < 0 ? "" : ` in ${texts[functions[fn].object]}`;
    return [
      column("cost", "Here", "This line, and what is inlined into it"),
      event.hasChains && column("cost", "Total", "With what it calls"),
      waits &&
        column("waiting", "Waiting", "Blocked here or in what it calls, added up over threads"),
      cyclesNote && column("executions", "Executions", "In the second run"),
      cyclesNote && column("effort", "Cycles", cyclesNote),
      cyclesNote && column("effort", "IPC", "Instructions for each cycle"),
      make("span", "number"),
      make("span", {}, `${files[file]?.path ?? ""}${object}`),
    ];
  }

  /** @param {Annotation} annotation @param {AnnotatedLine | undefined} marked */
  showFunction({ fn, lines, self, total, ipc }, marked) {
    const { event, branches } = this.report;
    const { file } = lines[0];
    const hottest = lines.reduce((a, b) => ((b.self - a.self || b.total - a.total) > 0 ? b : a));
    this.hottest = hottest.self;
    const rows = lines.map((line) => this.lineElement(line, fn, file));
    const figures = [
      `${percent(self, event.period)} here and in what is inlined`,
      event.hasChains && `${percent(total, event.period)} with callees`,
      ipc?.value && `IPC ${ipc.text}`,
      branches?.rows[0]?.mispredicted.text.endsWith("*") && "* modelled",
    ];
    const row = rows[lines.indexOf(marked ?? hottest)];
    row.classList.toggle("marked", Boolean(marked));
    const top = this.top(fn, figures.filter(Boolean).join(" · "), file);
    this.listing.show(top, this.heading(fn, file), rows, row);
  }

  /** A place whose function has no costs by line in the page. @param {number} fn @param {{file: number, line: number}} place */
  showExcerpt(fn, { file, line }) {
    const run = runAround(this.report, { file, line }) ?? { first: line, lines: [""] };
    const first = Math.max(run.first, line - EXCERPT_REACH);
    const end = Math.min(run.first + run.lines.length, line + EXCERPT_REACH + 1);
    const rows = Array.from({ length: end - first }, (_, i) =>
      this.lineElement({ file, line: first + i, self: 0, total: 0, inlined: [] }, fn, file),
    );
    rows[line - first].classList.add("marked");
    const note = "An excerpt: the report has no costs for these lines.";
    this.listing.show(this.top(fn, note, file), this.heading(fn, file), rows, rows[line - first]);
  }

  /** @param {LineFigures} figures @param {number | undefined} waiting */
  figureCells({ self, total, executions, cycles, ipc }, waiting) {
    const { event, waits, cyclesNote } = this.report;
    return [
      costCell(self, event.period, this.hottest),
      event.hasChains && costCell(total, event.period),
      waits && make("span", "waiting", waiting ? timeText(waiting) : ""),
      cyclesNote && make("span", "executions", executions ? grouped(executions) : ""),
      cyclesNote && make("span", "effort", figureElement(cycles)),
      cyclesNote && make("span", "effort", figureElement(ipc)),
    ];
  }

  /** @param {AnnotatedLine} line @param {number} fn @param {number} ownFile @returns {HTMLElement} */
  lineElement(line, fn, ownFile) {
    const { report } = this;
    // A line of an inlined copy brings the branches of that copy. Waits are known only for all copies.
    const key = line.branches ? "" : `${fn} ${line.file} ${line.line}`;
    const inlined = line.inlined.map(({ name }) => report.texts[name]);
    const row = make(
      "div",
      "line",
      ...this.figureCells(line, this.waits.get(key)),
      make("span", "number", line.line > 0 && String(line.line)),
      make("code", {}, lineText(report, line)),
      (line.file !== ownFile || line.file < 0) &&
        make("span", "place", lineLabel(report, line) || "code without a line"),
      inlined.length > 0 &&
        make(
          "span",
          { className: "opener", title: inlined.join("\n") },
          `${inlined.length} inlined`,
        ),
    );
    row.style.setProperty("--heat", String(this.hottest ? line.self / this.hottest : 0));
    const rates = (line.branches?.filter(isTelling) ?? this.branches.get(key) ?? []).map((each) =>
      make(
        "div",
        "remark",
        ...this.figureCells({ self: 0, total: 0 }, 0),
        make("span", "number", "↳"),
        ratesElement(report, each, line.file),
      ),
    );
    if (!inlined.length) return make("div", {}, row, ...rates);
    const details = make("details", {}, make("summary", {}, row, ...rates));
    details.addEventListener("toggle", () => {
      if (details.children.length === 1) details.append(...this.partsOf(line));
    });
    return details;
  }

  /** They add up to the line. @param {AnnotatedLine} line */
  partsOf(line) {
    const { report } = this;
    const own = line.inlined.reduce((left, { self }) => left - self, line.self);
    const parts = line.inlined.map(({ fn, name, lines }) => {
      const source = toSource(report, fn);
      const label = report.files[lines[0].file]?.label ?? "";
      const heading = make(
        "div",
        "row callee",
        tag("inlined"),
        nameElement(report.texts[name]),
        source ? button("place link", label, source) : make("span", "place", label),
      );
      const rows = lines.map((each) => this.lineElement(each, fn, lines[0].file));
      return make("div", "inlined-body", heading, ...rows);
    });
    const cells = [...this.figureCells({ self: own, total: 0 }, 0), make("span", "number")];
    const itself = make(
      "div",
      "line rest",
      ...cells,
      make("span", {}, "the line's own instructions"),
    );
    return own ? [make("div", "inlined-body", itself), ...parts] : parts;
  }

  /** @param {KeyboardEvent} event */
  key(event) {
    return this.listing.key(event);
  }
}
