/** @import { FunctionCost, Report, Tree } from "./report.js" */
/** @import { Narrowed } from "./narrowing.js" */
/** @import { View } from "./state.js" */
/** @import { Column } from "./table.js" */
import { chainOfTree, forkElements } from "./chains.js";
import { fill, make, matcherOf } from "./dom.js";
import { narrowed } from "./narrowing.js";
import { toSource } from "./places.js";
import { button, optionalIndex, SearchBox, setting } from "./state.js";
import { SortedTable, TABLE_KEYS } from "./table.js";
import {
  costCell,
  figureElement,
  grouped,
  nameElement,
  nameHeading,
  tag,
  timeText,
} from "./words.js";

/** @typedef {FunctionCost & {subject?: number, callers?: Tree, byLine?: Tree}} FunctionRow */

/** @implements {View} */
export class FunctionsView {
  keys = TABLE_KEYS;

  /** @param {Report} report */
  constructor(report) {
    this.report = report;
    this.waits = new Map(
      report.waits?.functions.map(({ place, period }) => [report.places[place].fn, period]),
    );
    /** @type {Narrowed | null | undefined} */
    this.part = undefined;
    /** @type {FunctionRow[]} */
    this.rows = [];
    /** @type {string[] | null} by row, once there is a filter */
    this.searched = null;
    this.whole = 0;
    this.heaviest = 0;
    /** @type {unknown[]} */
    this.described = [];

    this.search = new SearchBox("Filter functions and objects", "filter");
    this.table = new SortedTable(this.columns(), {
      name: "sort",
      first: "Self",
      // Code without a name has no identity but its row.
      select: (row) => ({
        fn: row && row.fn >= 0 ? row.fn : null,
        entry: row && row.fn < 0 ? this.rows.indexOf(row) : null,
      }),
      open: (row) => toSource(report, row.fn),
    });
    this.chains = make("aside", "column");
    const list = make(
      "div",
      "column",
      make("div", "tools", this.search.element),
      this.table.element,
    );
    this.element = make("section", "split functions", list, this.chains);
  }

  /** @returns {Column<FunctionRow>[]} */
  columns() {
    const { texts, event, entries, waits } = this.report;
    const isTimed = entries.some((entry) => entry.ipc);
    /** @param {FunctionRow} row */
    const waiting = (row) => (this.part ? null : (this.waits.get(row.fn) ?? null));
    /** @type {(Column<FunctionRow> | false)[]} */
    const columns = [
      {
        title: "Self",
        help: "In its own instructions",
        kind: "figure",
        cell: (row) => costCell(row.self, this.whole, this.heaviest),
        order: (row) => row.self,
      },
      {
        title: event.hasChains ? "Total" : "+ Inlined",
        help: event.hasChains
          ? "With what it calls, inlined or not"
          : "With what is inlined into it. Without call chains, its other callees are unknown.",
        kind: "figure",
        cell: (row) => costCell(row.total, this.whole),
        order: (row) => row.total,
      },
      {
        title: event.isExact ? "Count" : "Samples",
        help: "In its own instructions",
        kind: event.isExact ? "figure count" : "figure",
        cell: (row) => grouped(row.samples),
        order: (row) => row.samples,
      },
      waits !== null && {
        title: "Waiting",
        help: "Blocked in it or in what it calls, added up over threads. Only for the whole recording.",
        kind: "figure",
        cell: (row) => (this.part ? "-" : this.waits.has(row.fn) && timeText(waiting(row) ?? 0)),
        order: waiting,
      },
      isTimed && {
        title: "IPC",
        help: "Its own instructions for each cycle. Only for the whole recording.",
        kind: "figure small",
        cell: (row) => figureElement(row.ipc),
        order: (row) => row.ipc?.value ?? null,
      },
      {
        title: "Function",
        help: "",
        kind: "wide",
        cell: ({ name, inlined, inKernel }) =>
          make(
            "span",
            "row",
            nameElement(texts[name]),
            inlined && tag("inlined"),
            inKernel && tag("kernel"),
          ),
        order: (row) => texts[row.name].toLowerCase(),
      },
      {
        title: "Object",
        help: "",
        kind: "object",
        cell: (row) => texts[row.object],
        order: (row) => texts[row.object].toLowerCase(),
      },
    ];
    return columns.flatMap((column) => column || []);
  }

  /** A function that only waits has no entry. @returns {FunctionRow[]} */
  wholeRecording() {
    const { entries, functions } = this.report;
    const listed = new Set(entries.map(({ fn }) => fn));
    const idle = { inKernel: false, inlined: false, self: 0, total: 0, samples: 0 };
    const waiting = [...this.waits.keys()].filter((fn) => !listed.has(fn));
    return [...entries, ...waiting.map((fn) => ({ ...functions[fn], ...idle, fn }))];
  }

  /** @param {string} wanted */
  matching(wanted) {
    if (!wanted) return this.rows;
    const { texts } = this.report;
    const searched = (this.searched ??= this.rows.map(({ name, object }) =>
      `${texts[name]} ${texts[object]}`.toLowerCase(),
    ));
    const matches = matcherOf(wanted);
    return this.rows.filter((_, i) => matches(searched[i]));
  }

  update() {
    const { report, table } = this;
    const part = narrowed(report);
    if (part !== this.part) {
      this.part = part;
      this.rows = part ? part.costs() : this.wholeRecording();
      this.searched = null;
      this.whole = (part ?? report.event).period;
      this.heaviest = this.rows.reduce((most, row) => Math.max(most, row.self), 1);
    }
    const wanted = this.search.update();
    table.show(
      `${part?.key} ${wanted}`,
      () => this.matching(wanted),
      wanted ? `No function matches “${wanted}”.` : "No sample passes the filters.",
    );
    this.showRest();
    const fn = optionalIndex("fn", report.functions.length);
    const unnamed = this.rows[optionalIndex("entry", this.rows.length)];
    const position = table.rows.findIndex((row) => (fn < 0 ? row === unnamed : row.fn === fn));
    const row = table.select(Math.max(position, 0));
    if (this.described[0] === row && this.described[1] === setting("byLine")) return;
    this.described = [row, setting("byLine")];
    fill(this.chains, row ? this.describe(row) : []);
  }

  showRest() {
    const { filters, leastEntryPercent } = this.report;
    /** @param {FunctionRow[]} rows */
    const selfOf = (rows) => rows.reduce((sum, row) => sum + row.self, 0);
    const small = `under ${leastEntryPercent}% each`;
    const rests = [
      { period: selfOf(this.rows) - selfOf(this.table.rows), words: "functions that do not match" },
      {
        period: this.whole - selfOf(this.rows),
        words: filters ? `what the export left out, and functions ${small}` : `functions ${small}`,
      },
    ];
    this.table.showRest(
      rests.flatMap(({ period, words }) =>
        period ? { Self: costCell(period, this.whole, 0), Function: words } : [],
      ),
    );
  }

  /** @param {FunctionRow} row */
  chainsOf(row) {
    const { report, part } = this;
    const tree = setting("byLine") ? row.byLine : row.callers;
    const chain = part ? part.callersOf(row.subject ?? 0) : tree && chainOfTree(report, tree);
    if (!report.event.hasChains)
      return [make("p", "hint", "The recording has no call chains. Record with -g.")];
    if (!chain)
      return [
        make("p", "hint", "It hardly ran. Export with --off-cpu for the callers of its waits."),
      ];
    const note = part
      ? "Its callers in the chosen part of the recording."
      : setting("byLine")
        ? "Its lines, each followed by its callers."
        : "Its callers.";
    return [make("p", "hint", note), ...forkElements(report, chain, this.whole)];
  }

  /** @param {FunctionRow} row */
  describe(row) {
    const name = this.report.texts[row.name];
    const source = toSource(this.report, row.fn);
    const byLine = button("toggle", "By line", { byLine: setting("byLine") ? null : 1 });
    byLine.setAttribute("aria-pressed", String(Boolean(setting("byLine"))));
    const tools = [
      nameHeading(name),
      row.byLine && this.report.event.hasChains && byLine,
      source && button("toggle", "Source", source),
      row.fn >= 0 &&
        button("toggle", "Flame graph", { view: "flame", q: name, mark: row.fn, zoom: null }),
    ];
    return [
      make("div", "tools titled", ...tools),
      make("div", "scroll chains", ...this.chainsOf(row)),
    ];
  }

  /** @param {KeyboardEvent} event */
  key(event) {
    return event.key === "Escape" ? this.search.clear() : this.table.key(event);
  }
}
