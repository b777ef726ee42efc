/** @import { Branch, Report } from "./report.js" */
/** @import { View } from "./state.js" */
/** @import { Column } from "./table.js" */
import { BRANCH_FIGURES, branchDetails } from "./branch_details.js";
import { emptyState, fill, make, matcherOf } from "./dom.js";
import { lineLabel, lineText, placeLink, placeText, toLine } from "./places.js";
import { endText, wayElements } from "./rates.js";
import { adjust, optionalIndex, SearchBox, setting } from "./state.js";
import { SortedTable, TABLE_KEYS } from "./table.js";
import { counted, figureElement, grouped, nameElement } from "./words.js";

/** The settings that select a row. @param {number} branch */
export function toBranch(branch) {
  return { view: "branches", branch, branchFilter: null, kind: null };
}

/** @param {Report} report @param {Branch} branch */
function destinationCell(report, branch) {
  const { file } = report.places[branch.place];
  if (branch.ways.length) return make("span", {}, ...wayElements(report, branch, file, ""));
  if (!branch.targets.length) return null;
  const { place, share } = branch.targets[0];
  const end = report.places[place];
  const isCall = branch.kind === "call" || branch.kind === "indirect";
  const others = branch.targets.length - 1 + (branch.otherTargets?.count ?? 0);
  return make(
    "span",
    {},
    others > 0 && figureElement(share),
    " → ",
    placeLink(report, end, isCall ? report.texts[end.name] : endText(report, end, file, "")),
    others > 0 && `, and ${grouped(others)} more`,
  );
}

/** Numbers keep their order as texts if they are of one length. @param {Report} report @param {Branch} branch */
function placeOrder(report, { place, object, address }) {
  const { file, line } = report.places[place];
  return file < 0
    ? `1 ${report.texts[object]} ${address.slice(2).padStart(16, "0")}`
    : `0 ${report.files[file].label} ${String(line).padStart(10, "0")}`;
}

/** @param {(typeof BRANCH_FIGURES)[number]} description @returns {Column<Branch>} */
function figureColumn([key, title, help]) {
  return {
    title,
    help,
    kind: key === "cycles" || key === "ipc" ? "figure small" : "figure",
    cell: ({ [key]: figure }) => {
      const cell = figureElement(figure);
      if (cell.className || !figure.text.includes("%")) return cell;
      cell.className = `cost ${key}`;
      cell.style.setProperty("--share", `${100 * (figure.value ?? 0)}%`);
      return cell;
    },
    order: (branch) => branch[key].value,
  };
}

/** @param {Report} report @param {NonNullable<Report["branches"]>} branches @returns {Column<Branch>[]} */
function branchColumns(report, { rows, countTitle }) {
  const { texts, places } = report;
  /** @param {Branch} branch */
  const sourceOf = (branch) => lineText(report, places[branch.place]).trim();
  const hasSource = rows.some(sourceOf);
  return [
    {
      title: countTitle,
      help: "In the recording",
      kind: "figure count",
      cell: (branch) => grouped(branch.executions),
      order: (branch) => branch.executions,
    },
    ...BRANCH_FIGURES.filter(([key]) => rows.some((row) => row[key].value !== null)).map(
      figureColumn,
    ),
    { title: "Kind", help: "", kind: "kind", cell: ({ kind }) => kind, order: ({ kind }) => kind },
    {
      title: "Line",
      help: "Or without one, the address",
      kind: hasSource ? "where" : "address",
      cell: ({ place, address }) =>
        places[place].file < 0 ? make("span", "place", address) : placeLink(report, places[place]),
      order: (branch) => placeOrder(report, branch),
    },
    {
      title: "Leads to",
      help: "How often it went to each line. Sorts by how even that is.",
      kind: "leads",
      cell: (branch) => destinationCell(report, branch),
      order: ({ taken, targets, isIndirect }) => {
        const share = isIndirect ? (targets[0]?.share.value ?? null) : taken.value;
        return share === null ? null : isIndirect ? 1 - share : Math.min(share, 1 - share);
      },
    },
    {
      title: "Function",
      help: "",
      kind: hasSource ? "function" : "wide",
      cell: (branch) => nameElement(texts[branch.name]),
      order: (branch) => texts[branch.name].toLowerCase(),
    },
    hasSource
      ? {
          title: "Source",
          help: "",
          kind: "wide",
          cell: (branch) =>
            make("span", { className: "excerpt", title: sourceOf(branch) }, sourceOf(branch)),
          order: (branch) => sourceOf(branch) || null,
        }
      : {
          title: "Object",
          help: "",
          kind: "function",
          cell: (branch) => texts[branch.object],
          order: (branch) => texts[branch.object],
        },
  ];
}

/** All that a row shows, and all its targets. @param {Report} report @param {Branch} branch */
function searchedText(report, branch) {
  const { texts, places } = report;
  const place = places[branch.place];
  const ends = [...branch.ways, ...branch.targets].map(({ place: number, share }) => {
    const end = places[number];
    return `${share.text} → ${endText(report, end, place.file)} ${placeText(report, end)} ${branch.ways.length ? "" : texts[end.name]}`;
  });
  const where = lineLabel(report, place) || `${branch.address} ${texts[branch.object]}`;
  return [texts[branch.name], where, branch.kind, lineText(report, place), ...ends]
    .join(" ")
    .toLowerCase();
}

/** @implements {View} */
class BranchesView {
  keys = TABLE_KEYS;

  /** @param {Report} report @param {NonNullable<Report["branches"]>} branches */
  constructor(report, branches) {
    this.report = report;
    const { rows, notes, leftOut, countTitle } = branches;
    this.rows = rows;
    /** @type {string[] | null} */
    this.searched = null;
    /** @type {Branch | undefined} */
    this.described = undefined;
    this.search = new SearchBox("Filter branches", "branchFilter");
    const kinds = [...new Set(rows.map(({ kind }) => kind))].sort();
    this.kind = make(
      "select",
      { className: "kinds", ariaLabel: "Kind", onchange: () => adjust({ kind: this.kind.value }) },
      make("option", { value: "" }, "every kind"),
      ...kinds.map((kind) => make("option", { value: kind }, kind === "-" ? "unknown" : kind)),
    );
    this.table = new SortedTable(branchColumns(report, branches), {
      name: "branchSort",
      first: rows.some(({ cost }) => cost.value !== null) ? "Cost" : countTitle,
      select: (row) => ({ branch: row && rows.indexOf(row) }),
      open: ({ place }) => (report.places[place].file < 0 ? null : toLine(report.places[place])),
    });
    this.details = make("aside", "branch");
    const rest = leftOut ? [`${counted(leftOut, "colder row")} did not fit the page.`] : [];
    const hint = make("span", "notes", [...notes, ...rest].join(" "));
    const tools = make("div", "tools", this.search.element, this.kind, hint);
    this.element = make("section", "column branches", tools, this.table.element, this.details);
  }

  /** @param {string} wanted @param {string} kind */
  chosenRows(wanted, kind) {
    const matches = matcherOf(wanted);
    if (wanted) this.searched ??= this.rows.map((row) => searchedText(this.report, row));
    return this.rows.filter(
      (row, i) => (!kind || row.kind === kind) && matches(this.searched?.[i] ?? ""),
    );
  }

  update() {
    const wanted = this.search.update();
    const kind = (this.kind.value = setting("kind"));
    const ifNone = this.rows.length
      ? "No branch matches."
      : `No branch passes the filters: ${this.report.filters}.`;
    this.table.show(`${kind} ${wanted}`, () => this.chosenRows(wanted, kind), ifNone);
    const linked = this.rows[optionalIndex("branch", this.rows.length)];
    const branch = this.table.select(Math.max(0, this.table.rows.indexOf(linked)));
    if (branch !== this.described)
      fill(this.details, branch ? branchDetails(this.report, branch) : []);
    this.described = branch;
  }

  /** @param {KeyboardEvent} event */
  key(event) {
    return event.key === "Escape" ? this.search.clear() : this.table.key(event);
  }
}

/** @param {Report} report @returns {View} */
export function branchesView(report) {
  if (report.branches) return new BranchesView(report, report.branches);
  return { element: emptyState("No branches", report.whyNoBranches), update: () => undefined };
}
