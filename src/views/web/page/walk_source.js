// The source around one branch of a history, with arrows.
/** @import { Place, Report } from "./report.js" */
import { drawArrows } from "./arrows.js";
import { fill, make } from "./dom.js";
import { runAround } from "./places.js";

// Ends that are further apart get an excerpt each, so that both are on the screen.
const NEAR_LINES = 26;
const EXCERPT_LINES = 7;

/** @typedef {{from: Place, to: Place}} Hop */

/** @param {Place} end @param {number} line */
function lineKey({ file, name }, line) {
  return file < 0 ? `name ${name}` : `${file} ${line}`;
}

export class WalkSource {
  /** @param {Report} report */
  constructor(report) {
    this.report = report;
    this.problems = make("div");
    this.listing = make("div", "lines");
    this.scroller = make("div", "scroll listing", this.listing);
    /** @type {Map<string, HTMLElement>} */
    this.lines = new Map();
    this.shown = "";
  }

  /** The stretches of source that show both ends. @param {Hop} hop */
  excerptsOf({ from, to }) {
    const run = runAround(this.report, from);
    if (run && run === runAround(this.report, to) && Math.abs(from.line - to.line) <= NEAR_LINES)
      return [{ end: from, run, first: run.first, last: run.first + run.lines.length - 1 }];
    return [from, to].map((end) => {
      const around = runAround(this.report, end) ?? { first: end.line, lines: [""] };
      const first = Math.max(end.line - EXCERPT_LINES, around.first);
      const last = Math.min(end.line + EXCERPT_LINES, around.first + around.lines.length - 1);
      return { end, run: around, first, last };
    });
  }

  /** @param {Hop} hop */
  layOut(hop) {
    const { files, texts } = this.report;
    const excerpts = this.excerptsOf(hop);
    const shown = excerpts.map(({ end, first, last }) => `${lineKey(end, first)} ${last}`).join();
    if (shown === this.shown) return;
    this.shown = shown;
    this.lines.clear();
    const problems = new Set(excerpts.map(({ end }) => files[end.file]?.problem));
    fill(
      this.problems,
      [...problems].map((problem) => problem && make("p", "warning", problem)),
    );
    fill(
      this.listing,
      excerpts.flatMap(({ end, run, first, last }) => {
        const file = files[end.file];
        const rows = [make("div", "file", file?.path ?? "Code without line information")];
        for (let line = first; line <= last; ++line) {
          const text = file ? run.lines[line - run.first] : texts[end.name];
          const row = make(
            "div",
            "line",
            make("span", "number", line > 0 && String(line)),
            make("code", {}, text),
          );
          this.lines.set(lineKey(end, line), row);
          rows.push(row);
        }
        return rows;
      }),
    );
  }

  /** @param {Hop[]} hops @param {Hop} selected @param {Place} sampled */
  show(hops, selected, sampled) {
    this.layOut(selected);
    /** @param {Place} end */
    const rowOf = (end) => this.lines.get(lineKey(end, end.line));
    /** @param {HTMLElement} row */
    const middle = (row) => row.offsetTop + row.offsetHeight / 2;
    for (const row of this.lines.values()) {
      row.classList.toggle("from", row === rowOf(selected.from));
      row.classList.toggle("to", row === rowOf(selected.to));
      row.classList.toggle("hit", row === rowOf(sampled));
    }
    const arrows = new Map();
    for (const hop of [...hops, selected]) {
      const [source, target] = [rowOf(hop.from), rowOf(hop.to)];
      if (!source || !target) continue;
      const [from, to] = [middle(source), middle(target)];
      arrows.set(`${from} ${to}`, { from, to, isSelected: hop === selected });
    }
    this.listing.querySelector("svg")?.remove();
    this.listing.append(drawArrows([...arrows.values()], this.listing.offsetHeight));

    const heights = [rowOf(selected.from), rowOf(selected.to)].flatMap((row) =>
      row ? middle(row) : [],
    );
    const { scrollTop, clientHeight } = this.scroller;
    if (heights.some((y) => y < scrollTop + 60 || y > scrollTop + clientHeight - 40))
      this.scroller.scrollTop = (Math.min(...heights) + Math.max(...heights) - clientHeight) / 2;
  }
}
