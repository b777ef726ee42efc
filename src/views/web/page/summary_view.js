/** @import { Report } from "./report.js" */
/** @import { Child } from "./dom.js" */
/** @import { Changes, View } from "./state.js" */
import { toBranch } from "./branches_view.js";
import { clampIndex, make, selectRow, stepOf, withCode } from "./dom.js";
import { lineLabel, lineText, toCallers, toLine } from "./places.js";
import { ratesElement } from "./rates.js";
import { go } from "./state.js";
import { costCell, nameElement, timeText } from "./words.js";

/** What makes the figures doubtful, a sentence each. @param {Report} report */
function doubtsOf({ findings, summary }) {
  // A finding without a share is a warning of the export itself.
  const grave = findings.filter(({ isSerious, percent }) => isSerious || !percent);
  const sentences = grave.map(({ input, sentence }) =>
    input ? `${input}: ${sentence}` : sentence,
  );
  return summary.fewSamples ? [...sentences, summary.fewSamples] : sentences;
}

/** What to look at first. Each row leads to its place. @implements {View} */
export class SummaryView {
  keys = [
    ["↑ ↓", "select a row"],
    ["Enter", "go to it"],
  ];

  /** @param {Report} report */
  constructor(report) {
    this.report = report;
    /** @type {HTMLElement[]} */
    this.rows = [];
    this.position = -1;
    const parts = [this.doubts(), this.lines(), this.branches(), this.waits()];
    this.element = make("section", "scroll", make("div", "prose overview", ...parts));
  }

  /** @param {string} id @param {string} title @param {string} note @param {HTMLElement[]} rows */
  part(id, title, note, rows) {
    const heading = make(
      "div",
      "row",
      make("h2", {}, title),
      make("span", "notes", ...withCode(note)),
    );
    return make("div", { id }, heading, rows.length > 0 && make("div", "card list", ...rows));
  }

  /** @param {Changes | null} target @param {...Child} cells */
  row(target, ...cells) {
    const row = make("div", target ? "lead item" : "lead", ...cells);
    if (target) row.onclick = () => go(target);
    this.rows.push(row);
    return row;
  }

  /** @param {number} number a place @param {Child} figure @param {Child} remark @param {Changes | null} target if not the place */
  placeRow(number, figure, remark, target = null) {
    const { report } = this;
    const place = report.places[number];
    const isListed = place.fn >= 0 && report.entries.some(({ fn }) => fn === place.fn);
    const otherwise = isListed ? toCallers(place.fn) : { view: "functions" };
    return this.row(
      target ?? (place.file >= 0 ? toLine(place) : otherwise),
      make("strong", {}, figure),
      make(
        "div",
        "row",
        place.file >= 0 && make("span", "place link", lineLabel(report, place)),
        nameElement(report.texts[place.name]),
        make("span", "excerpt", lineText(report, place).trim()),
      ),
      remark && make("div", "notes", remark),
    );
  }

  /** @param {number} period what the rows leave of the whole @param {Child} figure @param {string} words */
  restRow(period, figure, words) {
    return period > 0
      ? [make("div", "lead rest", make("span", {}, figure), make("span", {}, words))]
      : [];
  }

  doubts() {
    const rows = doubtsOf(this.report).map((sentence) =>
      this.row(
        { view: "doctor" },
        make("strong", "alert", "!"),
        make("span", {}, ...withCode(sentence)),
      ),
    );
    return rows.length > 0 && this.part("doubts", "Doubts", "Doctor has the cures.", rows);
  }

  lines() {
    const { summary, event, filters } = this.report;
    const rest = summary.lines.reduce((left, { period }) => left - period, event.period);
    const rows = summary.lines.map(({ place, period }) =>
      this.placeRow(place, costCell(period, event.period), null),
    );
    const note = rows.length
      ? `Their own share of ${event.name}.`
      : `No sample passes the filters: ${filters}.`;
    const others = rows.length
      ? this.restRow(rest, costCell(rest, event.period, 0), "all other lines")
      : [];
    return this.part("hottest", "Hottest lines", note, [...rows, ...others]);
  }

  branches() {
    const { report } = this;
    const { branches } = report;
    if (!branches) return this.part("to-fix", "Branches to fix", report.whyNoBranches, []);
    const rows = branches.toFix.map(({ row, harm }) => {
      const branch = branches.rows[row];
      const rates = ratesElement(report, branch, report.places[branch.place].file);
      return this.placeRow(branch.place, harm, rates, toBranch(row));
    });
    return this.part(
      "to-fix",
      "Branches to fix",
      rows.length ? branches.toFixNote : "None stands out.",
      rows,
    );
  }

  waits() {
    const { summary, event } = this.report;
    const otherwise = event.isWaiting
      ? "They are part of the figures above. Export without `--wall` to list them."
      : "There are none in this report. `backtrail record --off-cpu` records them.";
    if (!summary.waits.length) return this.part("waits", "Longest waits", otherwise, []);
    const rest = summary.waits.reduce((left, { period }) => left - period, summary.waitingTime);
    const rows = summary.waits.map(({ place, period, blockedIn }) =>
      this.placeRow(place, timeText(period), blockedIn && `in ${blockedIn}`),
    );
    const note = `Of ${timeText(summary.waitingTime)}, added up over threads.`;
    return this.part("waits", "Longest waits", note, [
      ...rows,
      ...this.restRow(rest, timeText(rest), "all other waits"),
    ]);
  }

  update() {
    // Nothing in the URL changes it.
  }

  /** @param {KeyboardEvent} event */
  key(event) {
    if (event.key === "Enter") this.rows[this.position]?.click();
    else if (!stepOf(event)) return false;
    else
      selectRow(
        this.rows,
        (this.position = clampIndex(this.position + stepOf(event), this.rows.length)),
      );
    return true;
  }
}
