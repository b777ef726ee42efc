/** @import { Branch, Report } from "./report.js" */
/** @import { View } from "./state.js" */
/** @import { Column } from "./table.js" */
import { emptyState, make, matches, searchBox } from "./dom.js";
import { adjust, setting } from "./state.js";
import { SortedTable } from "./table.js";
import { grouped, lineText, placeLink } from "./words.js";

export function withoutBranches() {
  return emptyState(
    "No branches were recorded",
    "Record with ",
    make("code", {}, "backtrail record -b"),
    ". It needs no hardware support, so it also works in a virtual machine.",
  );
}

/** @param {Report} report @returns {Column<Branch>[]} */
function branchColumns(report) {
  /**
   * @param {string} title @param {string} help @param {"taken" | "mispredicted" | "cycles" | "trips"} key
   * @returns {Column<Branch>}
   */
  const figure = (title, help, key) => ({
    title,
    help,
    kind: "figure",
    cell: ({ [key]: { value, text } }) => {
      const cell = make("span", value === null ? "unknown" : "", text);
      if (value === null || !text.endsWith("%")) return cell;
      cell.className = `cost ${key}`;
      cell.style.setProperty("--share", text);
      return cell;
    },
    order: (branch) => (key === "mispredicted" ? branch.mispredicts : branch[key].value) ?? -1,
  });
  return [
    {
      title: "Executions",
      help: "In the recorded branch stacks",
      kind: "figure",
      cell: (branch) => grouped(branch.executions),
      order: (branch) => branch.executions,
    },
    figure("Taken", "How often it jumped", "taken"),
    figure("Mispredict", "The rate. Sorts by their number.", "mispredicted"),
    figure("Cycles", "The mean since the branch before", "cycles"),
    figure("Trips", "The mean trip count of a loop", "trips"),
    {
      title: "Kind",
      help: "",
      kind: "kind",
      cell: (branch) => branch.kind,
      order: (branch) => branch.kind,
    },
    {
      title: "Branch",
      help: "",
      kind: "wide",
      cell: (branch) =>
        make(
          "div",
          {},
          make(
            "div",
            "row",
            make(
              "span",
              { className: "name", title: report.texts[branch.name] },
              report.texts[branch.name],
            ),
            branch.file < 0 ? make("span", "place", branch.place) : placeLink(report, branch),
            make("span", "place", branch.target.replace(" ->", "→")),
            make("code", "excerpt", lineText(report, branch).trim()),
          ),
          ...branch.targets.map(({ name, share }) =>
            make(
              "div",
              "row target",
              make("span", "share", share),
              "→",
              make("span", "name", name),
            ),
          ),
        ),
      order: (branch) => report.texts[branch.name],
    },
  ];
}

/** @implements {View} */
export class BranchesView {
  /** @param {Report} report */
  constructor(report) {
    this.report = report;
    this.search = searchBox("Filter branches", (branchFilter) => adjust({ branchFilter }));
    this.table = new SortedTable(branchColumns(report), "branchSort", "Executions");
    const { branches } = report;
    const leftOut = branches?.leftOut
      ? ` ${grouped(branches.leftOut)} colder branches are left out.`
      : "";
    this.element = branches
      ? make(
          "section",
          "column branches",
          make("div", "tools", this.search, make("span", "hint", branches.note + leftOut)),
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
