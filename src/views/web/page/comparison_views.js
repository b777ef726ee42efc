// The tabs of `diff -o`: before and after in the flame graph, the functions and the source.
/** @import { Change, ComparedFunction, ComparedLine, Comparison, FlameTree } from "./report.js" */
/** @import { View } from "./state.js" */
/** @import { Column } from "./table.js" */
import { emptyState, fill, make, matcherOf } from "./dom.js";
import { FlameGraph } from "./flame_graph.js";
import { Listing, LISTING_KEYS } from "./listing.js";
import { button, optionalIndex, SearchBox } from "./state.js";
import { SortedTable, TABLE_KEYS } from "./table.js";
import { costCell, nameElement, nameHeading, percent, tag } from "./words.js";

/** As `diff` prints it. @param {Change} change */
export function changeText({ before, after, isNoise }) {
  return `${isNoise ? "~" : ""}${after < before ? "-" : "+"}${percent(Math.abs(after - before), 100)}`;
}

/** @param {Change | undefined} change */
function changeCell(change) {
  if (!change) return make("span", "cost");
  const direction = change.after > change.before ? "worse" : "better";
  return make("span", `cost ${change.isNoise ? "unknown" : direction}`, changeText(change));
}

/** @param {Comparison} comparison */
function baseNote({ comparesShares }) {
  const base = comparesShares ? "each recording's own total" : "the old total";
  return `Percentages of ${base}. ~ marks a change within sampling noise.`;
}

/** @param {number} growth from -1 to 1, or 0 for noise @param {boolean} isDark */
function changeColor(growth, isDark) {
  if (!growth) return isDark ? "#3a4049" : "#e2e2e2";
  const lightness = isDark ? 26 + 16 * Math.abs(growth) : 88 - 20 * Math.abs(growth);
  return `hsl(${growth > 0 ? 2 : 214} ${isDark ? 62 : 92}% ${lightness}%)`;
}

/** @param {FlameTree} tree @param {number[]} boxes @returns {Change} */
function changeOfBoxes({ before = [], after = [], isNoise = [] }, boxes) {
  return {
    before: boxes.reduce((sum, box) => sum + before[box], 0),
    after: boxes.reduce((sum, box) => sum + after[box], 0),
    isNoise: boxes.every((box) => isNoise[box]),
  };
}

/** @param {Comparison} comparison @param {number} row */
function toComparedSource({ rows }, row) {
  return rows[row].listing ? { view: "source", src: row, sourceFilter: null } : null;
}

/** @param {Comparison} comparison */
export function comparedFlame(comparison) {
  const { flame } = comparison;
  return new FlameGraph(comparison, {
    tree: (isInverted) => (isInverted ? flame.inverted : flame.callersFirst),
    color: (tree, box, isDark) => {
      const { before, after, isNoise } = changeOfBoxes(tree, [box]);
      return changeColor(isNoise ? 0 : (after - before) / Math.max(before, after), isDark);
    },
    legend: (isDark) => [
      ["costs more", changeColor(0.8, isDark)],
      ["costs less", changeColor(-0.8, isDark)],
      ["within noise", changeColor(0, isDark)],
    ],
    share: (tree, boxes) => changeText(changeOfBoxes(tree, boxes)),
    figures: (tree, box) => {
      const { before, after } = changeOfBoxes(tree, [box]);
      const figures = [`${percent(before, 100)} before`, `${percent(after, 100)} after`];
      return box ? figures : [...figures, "a box is as wide as both together"];
    },
    links: (fn) => {
      const source = toComparedSource(comparison, fn);
      return [
        button("link", "Function", { view: "functions", fn, filter: null }),
        source && button("link", "Source", source),
      ];
    },
  });
}

/** @param {"self" | "total"} key @param {string[]} titles @param {string} help @returns {Column<ComparedFunction>[]} */
function changeColumns(key, [change, ...sides], help) {
  const kind = "figure count";
  return [
    {
      title: change,
      help,
      kind,
      cell: (row) => changeCell(row[key]),
      order: (row) => row[key].after - row[key].before,
    },
    .../** @type {const} */ (["before", "after"]).map((side, i) => ({
      title: sides[i],
      help,
      kind,
      cell: (/** @type {ComparedFunction} */ row) => costCell(row[key][side], 100),
      order: (/** @type {ComparedFunction} */ row) => row[key][side],
    })),
  ];
}

/** @param {Comparison} comparison @returns {Column<ComparedFunction>} */
function comparedNameColumn({ texts }) {
  return {
    title: "Function",
    help: "",
    kind: "wide",
    cell: ({ name, isNew, isGone }) =>
      make(
        "span",
        "row",
        nameElement(texts[name]),
        isNew && tag("only after"),
        isGone && tag("only before"),
      ),
    order: ({ name }) => texts[name].toLowerCase(),
  };
}

/** @param {Comparison} comparison @param {SortedTable<ComparedFunction>} table @param {ComparedFunction[]} rows @param {string} wanted */
function showMatching({ texts }, table, rows, wanted) {
  const matches = matcherOf(wanted);
  table.show(
    wanted,
    () =>
      rows.filter(({ name, object }) => matches(`${texts[name]} ${texts[object]}`.toLowerCase())),
    wanted ? `No function matches “${wanted}”.` : "",
  );
}

/** @implements {View} */
export class ComparedFunctions {
  keys = TABLE_KEYS;

  /** @param {Comparison} comparison */
  constructor(comparison) {
    this.comparison = comparison;
    const { rows, texts, sides } = comparison;
    const totals = changeColumns(
      "total",
      ["Total change", "Total before", "Total after"],
      "With what it calls",
    );
    /** @param {ComparedFunction} row */
    const sourceOf = (row) => toComparedSource(comparison, rows.indexOf(row));
    /** @type {Column<ComparedFunction>[]} */
    const columns = [
      ...changeColumns("self", ["Change", "Before", "After"], "In its own instructions"),
      ...(sides.every(({ hasChains }) => hasChains) ? totals : []),
      comparedNameColumn(comparison),
      {
        title: "Object",
        help: "",
        kind: "function",
        cell: ({ object }) => texts[object],
        order: ({ object }) => texts[object],
      },
      {
        title: "Source",
        help: "",
        kind: "kind",
        cell: (row) => row.listing && button("link", "Source", sourceOf(row) ?? {}),
        order: (row) => row.listing?.path ?? null,
      },
    ];
    this.search = new SearchBox("Filter functions and objects", "filter");
    this.table = new SortedTable(columns, {
      name: "sort",
      first: "",
      select: (row) => ({ fn: row && rows.indexOf(row) }),
      open: sourceOf,
    });
    const tools = make(
      "div",
      "tools",
      this.search.element,
      make("span", "notes", baseNote(comparison)),
    );
    this.element = make("section", "column", tools, this.table.element);
  }

  update() {
    const { rows } = this.comparison;
    showMatching(this.comparison, this.table, rows, this.search.update());
    this.table.select(Math.max(0, this.table.rows.indexOf(rows[optionalIndex("fn", rows.length)])));
  }

  /** @param {KeyboardEvent} event */
  key(event) {
    return event.key === "Escape" ? this.search.clear() : this.table.key(event);
  }
}

/** @param {ComparedLine} line */
function comparedLineElement({ numbers, text, change, file }) {
  return make(
    "div",
    "line",
    changeCell(change),
    costCell(change?.before ?? 0, 100),
    costCell(change?.after ?? 0, 100),
    ...numbers.map((number) => make("span", "number", number > 0 && String(number))),
    make("code", {}, text),
    file !== undefined && make("span", "place", file || "code without a line"),
  );
}

/** @implements {View} */
export class ComparedSource {
  keys = LISTING_KEYS.filter(([key]) => key !== "Enter");

  /** @param {Comparison} comparison */
  constructor(comparison) {
    this.comparison = comparison;
    const [change] = changeColumns("self", ["Change"], "In its own instructions");
    this.table = new SortedTable([change, comparedNameColumn(comparison)], {
      name: "sourceSort",
      first: "",
      select: (row) => ({ src: row && comparison.rows.indexOf(row) }),
      open: () => null,
    });
    this.listing = new Listing(this.table);
    this.element = this.listing.element;
    this.listed = comparison.rows.filter((row) => row.listing);
    /** @type {ComparedFunction | undefined | null} */
    this.shown = null;
  }

  update() {
    const { rows } = this.comparison;
    showMatching(this.comparison, this.table, this.listed, this.listing.search.update());
    const linked = rows[optionalIndex("src", rows.length)];
    const row = this.table.select(Math.max(0, this.table.rows.indexOf(linked)));
    if (row === this.shown) return;
    this.shown = row;
    const why = "No sampled function has debug information. Build with `-g`.";
    if (row?.listing) this.show(row, row.listing);
    else fill(this.listing.pane, [!this.listed.length && emptyState("No source lines", why)]);
  }

  /** @param {ComparedFunction} row @param {NonNullable<ComparedFunction["listing"]>} listing */
  show({ name, self }, { path, problem, lines, others }) {
    const all = [...lines, ...others];
    const rows = all.map(comparedLineElement);
    const sizes = all.map(({ change }) => (change ? Math.abs(change.after - change.before) : -1));
    const largest = rows[sizes.indexOf(sizes.reduce((a, b) => Math.max(a, b)))];
    if (others.length && lines.length)
      rows.splice(
        lines.length,
        0,
        make("div", "remark rest", "Lines that are gone, or lie elsewhere"),
      );
    const figures = `${changeText(self)} in its own lines. ${baseNote(this.comparison)}`;
    const top = [
      make(
        "div",
        "tools titled",
        nameHeading(this.comparison.texts[name]),
        make("span", "hint", figures),
      ),
      problem && make("p", "warning", problem),
    ];
    const heading = [
      ...["Change", "Before", "After"].map((title) => make("span", "cost", title)),
      ...["Old", "New"].map((title) => make("span", "number", title)),
      make("span", {}, path),
    ];
    this.listing.show(top, heading, rows, largest);
  }

  /** @param {KeyboardEvent} event */
  key(event) {
    return this.listing.key(event);
  }
}
