/** @import { Entry, Report, Tree } from "./report.js" */
/** @import { View } from "./state.js" */
/** @import { Column } from "./table.js" */
import { clampIndex, fill, make, matches, searchBox, selectRow, stepOf } from "./dom.js";
import { adjust, button, indexSetting, setting, toSource } from "./state.js";
import { SortedTable } from "./table.js";
import { costCell, grouped, nameElement, percent, placeLink, tag } from "./words.js";

/** @param {Report} report @returns {Column<Entry>[]} */
function entryColumns({ texts, event, entries }) {
  const heaviest = entries.reduce((most, entry) => Math.max(most, entry.self), 1);
  return [
    {
      title: "Self",
      help: "In its own instructions",
      kind: "figure",
      cell: (entry) => costCell(entry.self, event.period, heaviest),
      order: (entry) => entry.self,
    },
    {
      title: "Total",
      help: "With what it calls, inlined or not",
      kind: "figure",
      cell: (entry) => costCell(entry.total, event.period),
      order: (entry) => entry.total,
    },
    {
      title: "Samples",
      help: "In its own instructions",
      kind: "figure",
      cell: (entry) => grouped(entry.samples),
      order: (entry) => entry.samples,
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
      order: (entry) => texts[entry.name],
    },
    {
      title: "Object",
      help: "",
      kind: "object",
      cell: (entry) => texts[entry.object],
      order: (entry) => texts[entry.object],
    },
  ];
}

/**
 * A run of frames, and below it the ways in which it forks. Closed ones are built when opened.
 * @param {Report} report @param {Tree} node @param {boolean} isOpen @returns {HTMLElement}
 */
function chainElement(report, node, isOpen) {
  const [first, ...rest] = node.labels.map((number, i) => {
    const label = report.labels[number];
    return make(
      "div",
      "frame row",
      make("span", "share", i === 0 && percent(node.total, report.event.period)),
      nameElement(report.texts[label.name]),
      label.inlined && tag("inlined"),
      placeLink(report, label),
    );
  });
  if (rest.length + node.children.length === 0) return make("div", "chain leaf", first);
  const details = make("details", { className: "chain", open: isOpen }, make("summary", {}, first));
  const build = () => {
    if (!details.open || details.children.length > 1) return;
    const forks = node.children.map((child, i) => chainElement(report, child, i === 0));
    details.append(make("div", "run", ...rest), make("div", "forks", ...forks));
  };
  details.addEventListener("toggle", build);
  build();
  return details;
}

/** @implements {View} */
export class FunctionsView {
  /** @param {Report} report */
  constructor(report) {
    this.report = report;
    this.search = searchBox("Filter functions and objects", (filter) => adjust({ filter }));
    this.table = new SortedTable(entryColumns(report), "sort", "Self");
    this.table.clicked = (entry) => adjust({ entry: report.entries.indexOf(entry) });
    this.chains = make("aside", "column");
    /** @type {Entry | undefined} */
    this.entry = undefined;
    this.byLine = false;
    const note = make("span", "hint", `Functions under ${report.leastEntryPercent}% are left out.`);
    const list = make("div", "column", make("div", "tools", this.search, note), this.table.element);
    this.element = make("section", "split functions", list, this.chains);
  }

  update() {
    const { entries, texts } = this.report;
    const wanted = (this.search.value = setting("filter"));
    this.table.show(
      entries.filter(({ name, object }) => matches(`${texts[name]} ${texts[object]}`, wanted)),
      wanted,
    );
    const chosen = setting("entry")
      ? this.table.rows.indexOf(entries[indexSetting("entry", entries.length)])
      : 0;
    const position = Math.max(chosen, 0);
    selectRow(this.table.elementsThrough(position), position);
    const byLine = Boolean(setting("byLine"));
    if (this.entry === this.table.rows[position] && this.byLine === byLine) return;
    this.byLine = byLine;
    this.entry = this.table.rows[position];
    fill(this.chains, this.entry ? this.describe(this.entry) : []);
  }

  /** @param {Entry} entry */
  describe(entry) {
    const { report } = this;
    const name = report.texts[entry.name];
    const source = report.annotations.findIndex(
      (each) => each.name === entry.name && each.object === entry.object,
    );
    const { children } = this.byLine ? entry.byLine : entry.callers;
    const forks = children.map((child, i) => chainElement(report, child, i === 0));
    const what = this.byLine ? "Its lines, each followed by its callers." : "Its callers.";
    const note = report.event.hasChains
      ? `${what} Chains under ${report.leastChainPercent}% are left out.`
      : "The recording has no call chains. Record with -g.";
    const byLine = button("toggle", "By line", { byLine: this.byLine ? null : 1 });
    byLine.ariaPressed = String(this.byLine);
    const tools = [
      make("h2", { className: "name", title: name }, name),
      byLine,
      source >= 0 && button("toggle", "Source", toSource(source, null)),
      button("toggle", "Flame graph", { view: "flame", q: name, zoom: null }),
    ];
    return [
      make("div", "tools", ...tools),
      make("div", "scroll chains", make("p", "hint", note), ...forks),
    ];
  }

  /** @param {KeyboardEvent} event */
  key(event) {
    if (!stepOf(event) || !this.entry) return false;
    const { rows } = this.table;
    this.table.clicked(rows[clampIndex(rows.indexOf(this.entry) + stepOf(event), rows.length)]);
    return true;
  }
}
