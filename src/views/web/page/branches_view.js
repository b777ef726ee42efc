/** @import { Branch, Figure, Report } from "./report.js" */
/** @import { View } from "./state.js" */
/** @import { Column } from "./table.js" */
import { emptyState, make, matches, searchBox } from "./dom.js";
import { adjust, setting } from "./state.js";
import { SortedTable } from "./table.js";
import { grouped, lineText, nameElement, placeLink } from "./words.js";

export function withoutBranches() {
  return emptyState(
    "No branches were recorded",
    "Record with ",
    make("code", {}, "backtrail record -b"),
    ". It needs no hardware support, so it also works in a virtual machine.",
  );
}

const FIGURES = /** @type {const} */ ([
  ["taken", "Taken", "How often it jumped"],
  ["mispredicted", "Mispredict", "The rate. Sorts by their number."],
  ["cost", "Cost", "The share of the program's own time that its mispredictions take"],
  ["cycles", "Cycles", "The mean since the branch before"],
  ["ipc", "IPC", "Instructions per cycle, since the branch before"],
  ["trips", "Trips", "The mean trip count of a loop"],
]);

/** @param {Report} report @param {(typeof FIGURES)[number][0]} key */
function isRecorded({ branches }, key) {
  return Boolean(branches?.rows.some((branch) => branch[key].value !== null));
}

/** @param {Report} report @param {Branch} branch */
function sourceCell(report, branch) {
  const text = lineText(report, branch).trim();
  const targets = branch.targets.map(({ name, share }) =>
    make("div", "row target", make("span", "share", share), "→", nameElement(name)),
  );
  return make("div", {}, make("div", { className: "excerpt", title: text }, text), ...targets);
}

/** @param {Figure} figure */
function rangeText({ text, low = 0, high = low }) {
  if (low === high) return "";
  /** @param {number} value */
  const spell = (value) => (text.endsWith("%") ? `${(100 * value).toFixed(1)}%` : value.toFixed(1));
  return high === null ? `At least ${spell(low)}` : `Between ${spell(low)} and ${spell(high)}`;
}

/** @param {Report} report @returns {Column<Branch>[]} */
function branchColumns(report) {
  /** @param {(typeof FIGURES)[number]} description @returns {Column<Branch>} */
  const figure = ([key, title, help]) => ({
    title,
    help,
    kind: "figure",
    cell: ({ [key]: estimate }) => {
      const { value, text, weak } = estimate;
      const className = value === null || weak ? "unknown" : "";
      const cell = make("span", { className, title: rangeText(estimate) }, text);
      const share = text.replace("*", "");
      if (className || !share.endsWith("%")) return cell;
      cell.className = `cost ${key}`;
      cell.style.setProperty("--share", share);
      return cell;
    },
    order: (branch) => (key === "mispredicted" ? branch.mispredicts : branch[key].value) ?? -1,
  });
  return [
    {
      title: report.branches?.countTitle ?? "",
      help: "In the recording",
      kind: "figure",
      cell: (branch) => grouped(branch.executions),
      order: (branch) => branch.executions,
    },
    ...FIGURES.filter(([key]) => isRecorded(report, key)).map(figure),
    {
      title: "Kind",
      help: "",
      kind: "kind",
      cell: (branch) => branch.kind,
      order: (branch) => branch.kind,
    },
    {
      title: "Function",
      help: "",
      kind: "function",
      cell: (branch) => nameElement(report.texts[branch.name]),
      order: (branch) => report.texts[branch.name],
    },
    {
      title: "Line",
      help: "And where it leads",
      kind: "where",
      cell: (branch) => {
        const place = branch.file < 0 ? branch.place : placeLink(report, branch);
        return make("span", "place", place, branch.target.replace("->", "→"));
      },
      order: (branch) => branch.place,
    },
    {
      title: "Source",
      help: "And the targets of an indirect branch",
      kind: "wide",
      cell: (branch) => sourceCell(report, branch),
      order: (branch) => lineText(report, branch).trim(),
    },
  ];
}

/** @implements {View} */
export class BranchesView {
  /** @param {Report} report */
  constructor(report) {
    this.report = report;
    this.search = searchBox("Filter branches", (branchFilter) => adjust({ branchFilter }));
    const { branches } = report;
    const order = isRecorded(report, "cost") ? "Cost" : (branches?.countTitle ?? "");
    this.table = new SortedTable(branchColumns(report), "branchSort", order);
    const hasWeak = branches?.rows.some((branch) => FIGURES.some(([key]) => branch[key].weak));
    const notes = [
      branches?.modelledNote,
      branches?.note,
      hasWeak && "~ marks a weak estimate, and > a lower bound.",
      !isRecorded(report, "mispredicted") && "Predictions were not recorded: --twice gives them.",
      branches?.leftOut && `${grouped(branches.leftOut)} colder branches are left out.`,
    ];
    const hint = make("span", "hint", notes.filter(Boolean).join(" "));
    this.element = branches
      ? make(
          "section",
          "column branches",
          make("div", "tools", this.search, hint),
          this.table.element,
        )
      : withoutBranches();
  }

  update() {
    const { report } = this;
    const wanted = (this.search.value = setting("branchFilter"));
    const rows = (report.branches?.rows ?? []).filter((branch) =>
      matches(
        `${report.texts[branch.name]} ${branch.place} ${branch.kind} ${lineText(report, branch)}`,
        wanted,
      ),
    );
    this.table.show(rows, wanted);
  }
}
