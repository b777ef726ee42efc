// All that is known of one branch.
/** @import { Branch, Figure, Report } from "./report.js" */
/** @import { Child } from "./dom.js" */
import { make } from "./dom.js";
import { lineText, placeLink } from "./places.js";
import { costCell, counted, figureElement, grouped, nameElement, rangeText } from "./words.js";

export const BRANCH_FIGURES = /** @type {const} */ ([
  ["taken", "Taken", "How often the machine jumped"],
  ["mispredicted", "Mispredict", "How often it was mispredicted"],
  ["cost", "Cost", "The share of the program's own time that its mispredictions take"],
  ["cycles", "Cycles", "The mean since the branch before"],
  ["ipc", "IPC", "Instructions per cycle, since the branch before"],
  ["trips", "Trips", "The mean trip count of a loop"],
]);

/** @param {Figure} share @param {...Child} words */
function shareRow(share, ...words) {
  return make("div", "row target", make("span", "share", figureElement(share)), "→", ...words);
}

/** @param {Report} report @param {Branch} branch */
function destinations(report, { ways, targets, otherTargets, isIndirect, taken }) {
  // A conditional branch without ways reaches its target only when it jumps.
  const direct = targets.map((each) => (taken.value === null ? each : { ...each, share: taken }));
  const rows = (isIndirect ? targets : ways.length ? ways : direct).map(({ place, share }) => {
    const end = report.places[place];
    return shareRow(
      share,
      isIndirect && end.file >= 0 && nameElement(report.texts[end.name]),
      placeLink(report, end),
      make("span", "excerpt", lineText(report, end).trim()),
    );
  });
  if (otherTargets)
    rows.push(shareRow(otherTargets.share, counted(otherTargets.count, "rarer target")));
  return rows;
}

/** @param {Branch["loops"][number]} loop */
function loopElements({ text, trips }) {
  const entries = trips.reduce((sum, [, , times]) => sum + times, 0);
  const rows = trips.map(([least, most, times]) =>
    make(
      "div",
      "row trips",
      costCell(times, entries),
      make("span", {}, least < most && `${grouped(least)} to `, counted(most, "trip")),
      make("span", "hint", counted(times, "time")),
    ),
  );
  return [make("p", "hint", text), ...(rows.length > 1 ? rows : [])];
}

/** @param {Report} report @param {Branch} branch */
export function branchDetails(report, branch) {
  const place = report.places[branch.place];
  const figures = BRANCH_FIGURES.filter(([key]) => branch[key].value !== null).flatMap(
    ([key, title, help]) => [
      make("dt", { title: help }, title),
      make(
        "dd",
        {},
        branch[key].text,
        key === "mispredicted" && `, ${counted(branch.mispredicts ?? 0, "time")}`,
        make("span", "hint", ` ${rangeText(branch[key])}`),
      ),
    ],
  );
  const copies = branch.copies > 1 ? ` and ${branch.copies - 1} more` : "";
  const code = `${branch.address}${copies} in ${report.texts[branch.object]}`;
  return [
    make(
      "div",
      {},
      make(
        "div",
        "row",
        placeLink(report, place),
        make("span", "excerpt", lineText(report, place).trim()),
      ),
      ...destinations(report, branch),
      ...branch.loops.flatMap(loopElements),
    ),
    make(
      "dl",
      {},
      ...figures,
      make("dt", {}, "Function"),
      make("dd", {}, report.texts[branch.name]),
      make("dt", {}, "Code"),
      make("dd", {}, code),
    ),
  ];
}
