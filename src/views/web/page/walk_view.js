/** @import { Label, Report, Walk } from "./report.js" */
/** @import { View } from "./state.js" */
import { drawArrows } from "./arrows.js";
import { withoutBranches } from "./branches_view.js";
import { clampIndex, fill, make, selectRow, stepOf } from "./dom.js";
import { adjust, go, indexSetting, setting } from "./state.js";
import { counted, nameElement, percent, placeText, runAround } from "./words.js";

// Ends that are further apart get an excerpt each, so that both are on the screen.
const NEAR_LINES = 26;
const EXCERPT_LINES = 7;

/**
 * @typedef {{label: Label, isSource: boolean, total: number, route: number[]}} Fork another way to have come
 * @typedef {object} Step
 * @property {Label} to
 * @property {Label | null} from null where the history goes on in too many ways to show
 * @property {string} notes
 * @property {number} total of the samples that came this way, from here on
 * @property {boolean} precedesGap
 * @property {Fork[]} forks
 */

/**
 * One history, newest branch first.
 * @param {Report} report @param {Walk} walk @param {number[]} route which way to go at each fork
 */
function stepsOf({ labels, texts }, walk, route) {
  /** @type {Step[]} */
  const steps = [];
  /** @type {number[]} */
  const taken = [];
  /** @type {Fork[]} */
  let forks = [];
  let precedesGap = false;
  for (let node = walk.histories; node.children.length;) {
    const ways = node.children;
    node = ways[0];
    if (ways.length > 1) {
      node = ways[route[taken.length]] ?? node;
      const isSource = steps.at(-1)?.from === null;
      ways.forEach((way, i) => {
        if (way !== node)
          forks.push({
            label: labels[way.labels[0]],
            isSource,
            total: way.total,
            route: [...taken, i],
          });
      });
      taken.push(ways.indexOf(node));
    }
    for (const [i, number] of node.labels.entries()) {
      const label = labels[number];
      const open = steps.at(-1);
      if (label.isGap) {
        precedesGap = true;
      } else if (open && !open.from) {
        Object.assign(open, { from: label, total: node.total, forks: [...open.forks, ...forks] });
        if (!open.notes || i === 0) open.notes = texts[node.notes?.[i] ?? 0] || open.notes;
        forks = [];
      } else {
        steps.push({
          to: label,
          from: null,
          notes: texts[node.notes?.[i] ?? 0],
          total: node.total,
          precedesGap,
          forks,
        });
        [precedesGap, forks] = [false, []];
      }
    }
  }
  return steps;
}

/** @implements {View} */
export class WalkView {
  /** @param {Report} report */
  constructor(report) {
    this.report = report;
    const options = report.walks.map(({ label, total }) =>
      make(
        "option",
        {},
        `${percent(total, report.walkPeriod)}  ${placeText(report, label)}  ${report.texts[label.name]}`,
      ),
    );
    this.chooser = make("select", { ariaLabel: "Sampled line" }, ...options);
    this.chooser.addEventListener("change", () => {
      go({ walk: this.chooser.selectedIndex, route: null, step: null });
      this.chooser.blur();
    });
    this.history = make("div", "scroll history");
    this.caption = make("div", "tools caption");
    this.listing = make("div", "lines");
    this.scroller = make("div", "scroll listing", this.listing);
    /** @type {Step[]} */
    this.steps = [];
    /** @type {HTMLElement[]} */
    this.rows = [];
    /** @type {Map<string, HTMLElement>} */
    this.lines = new Map();
    this.shownHistory = "";
    this.shownSource = "";
    const keys = make("div", "details hint", "↑ ↓ step · ← → another way · [ ] another line");
    this.element = report.walks.length
      ? make(
          "section",
          "split walk",
          make(
            "div",
            "column",
            make("div", "tools", make("label", "hint", "The way to"), this.chooser),
            this.history,
            keys,
          ),
          make("div", "column", this.caption, this.scroller),
        )
      : withoutBranches();
  }

  update() {
    const { walks } = this.report;
    if (!walks.length) return;
    const index = (this.chooser.selectedIndex = indexSetting("walk", walks.length));
    if (this.shownHistory !== `${index} ${setting("route")}`) {
      this.shownHistory = `${index} ${setting("route")}`;
      this.steps = stepsOf(this.report, walks[index], setting("route").split(".").map(Number));
      this.showHistory(walks[index]);
    }
    const position = this.position();
    selectRow(this.rows, position);
    this.showSource(this.steps[position]);
  }

  /** Counted from the newest branch. */
  position() {
    return clampIndex(indexSetting("step", Infinity), this.steps.length);
  }

  /** @param {Label} label */
  endText(label) {
    return label.isGap
      ? "an unknown place"
      : placeText(this.report, label) || this.report.texts[label.name];
  }

  /** In the order of execution, down to the sample. @param {Walk} walk */
  showHistory(walk) {
    const { report } = this;
    const whole = report.walkPeriod;
    const blocks = [];
    this.rows = this.steps.map(({ from, to, notes, total }, step) => {
      const names = [...new Set([from?.name ?? to.name, to.name])]
        .map((name) => report.texts[name])
        .join(" → ");
      const share = make(
        "span",
        { className: "cost", title: "Of all samples, those that came this way" },
        percent(total, whole),
      );
      share.style.setProperty("--share", `${(100 * total) / walk.total}%`);
      return make(
        "div",
        { className: "step item", onclick: () => adjust({ step }) },
        share,
        make(
          "div",
          "row",
          make("span", "from", from ? this.endText(from) : "…"),
          "→",
          make("span", "to", this.endText(to)),
        ),
        Math.max(from?.file ?? -1, to.file) >= 0 && make("div", "row", nameElement(names)),
        notes !== "" && make("div", "notes", notes),
      );
    });
    for (const [step, { forks, precedesGap }] of this.steps.entries()) {
      if (precedesGap) blocks.push(make("div", "gap", "branches that were not recorded"));
      const buttons = forks.map(({ label, isSource, total, route }) =>
        make(
          "button",
          { className: "fork", onclick: () => go({ route: route.join("."), step }) },
          `or ${isSource ? "from" : "to"} ${this.endText(label)} · ${percent(total, whole)}`,
        ),
      );
      if (buttons.length) this.rows[step].append(make("div", "ways", ...buttons));
      buttons.forEach((button) =>
        button.addEventListener("click", (event) => event.stopPropagation()),
      );
      blocks.push(this.rows[step]);
    }
    const sample = make(
      "div",
      "sampled",
      `● ${counted(walk.samples, "sample")} at ${this.endText(walk.label)}`,
    );
    fill(this.history, [...blocks.reverse(), sample]);
    this.history.scrollTop = this.history.scrollHeight;
  }

  /** The stretches of source that show both ends. @param {Label[]} ends */
  excerptsOf(ends) {
    const runs = ends.map((end) => runAround(this.report, end));
    if (
      runs[0] &&
      runs.every((run) => run === runs[0]) &&
      Math.abs(ends[0].line - ends[ends.length - 1].line) <= NEAR_LINES
    )
      return [
        {
          end: ends[0],
          run: runs[0],
          first: runs[0].first,
          last: runs[0].first + runs[0].lines.length - 1,
        },
      ];
    return ends.map((end, i) => {
      const run = runs[i] ?? { first: end.line, lines: [""] };
      const last = Math.min(end.line + EXCERPT_LINES, run.first + run.lines.length - 1);
      return { end, run, first: Math.max(end.line - EXCERPT_LINES, run.first), last };
    });
  }

  /** @param {Label} end @param {number} line */
  keyOf({ file, name }, line) {
    return file < 0 ? `name ${name}` : `${file} ${line}`;
  }

  /** @param {Label[]} ends */
  layOut(ends) {
    const { files, texts, withSource } = this.report;
    const excerpts = this.excerptsOf(ends);
    const identity = excerpts
      .map(({ end, first, last }) => `${this.keyOf(end, first)} ${last}`)
      .join();
    if (identity === this.shownSource) return;
    this.shownSource = identity;
    this.lines.clear();
    fill(
      this.listing,
      excerpts.flatMap(({ end, run, first, last }) => {
        const file = files[end.file];
        const rows = [make("div", "file", file?.path ?? "Code without line information")];
        if (withSource && file?.problem) rows.push(make("div", "warning", file.problem));
        for (let line = first; line <= last; ++line) {
          const text = file ? run.lines[line - run.first] : texts[end.name];
          const row = make(
            "div",
            "line",
            make("span", "number", line > 0 && String(line)),
            make("code", {}, text),
          );
          this.lines.set(this.keyOf(end, line), row);
          rows.push(row);
        }
        return rows;
      }),
    );
  }

  /** @param {Step} selected */
  showSource(selected) {
    const { from, to, notes } = selected;
    this.layOut(from ? [from, to] : [to]);
    /** @param {Label | null} end */
    const rowOf = (end) => (end ? this.lines.get(this.keyOf(end, end.line)) : undefined);
    /** @param {HTMLElement} row */
    const middle = (row) => row.offsetTop + row.offsetHeight / 2;
    const sampled = rowOf(this.report.walks[this.chooser.selectedIndex].label);
    for (const row of this.lines.values()) {
      row.classList.toggle("from", row === rowOf(from));
      row.classList.toggle("to", row === rowOf(to));
      row.classList.toggle("hit", row === sampled);
    }
    const arrows = new Map();
    for (const step of [...this.steps, selected]) {
      const [source, target] = [rowOf(step.from), rowOf(step.to)];
      if (source && target)
        arrows.set(`${middle(source)} ${middle(target)}`, {
          from: middle(source),
          to: middle(target),
          isSelected: step === selected,
        });
    }
    this.listing.querySelector("svg")?.remove();
    this.listing.append(drawArrows([...arrows.values()], this.listing.offsetHeight));

    const heights = [rowOf(from), rowOf(to)].flatMap((row) => (row ? [middle(row)] : []));
    const { scrollTop, clientHeight } = this.scroller;
    if (heights.some((y) => y < scrollTop + 60 || y > scrollTop + clientHeight - 40))
      this.scroller.scrollTop = (Math.min(...heights) + Math.max(...heights) - clientHeight) / 2;
    const back = this.position();
    fill(this.caption, [
      make(
        "h2",
        {},
        back ? `${back + 1} branches before the sample` : "The last branch before the sample",
      ),
      make("span", "from", from ? this.endText(from) : "…"),
      "→",
      make("span", "to", this.endText(to)),
      make("span", "hint", notes, notes.includes("*") && " (* modelled)"),
    ]);
  }

  /** @param {KeyboardEvent} event */
  key(event) {
    const { walks } = this.report;
    if (!walks.length) return false;
    const step = this.position();
    const { forks } = this.steps[step];
    if (stepOf(event)) {
      adjust({ step: clampIndex(step - stepOf(event), this.steps.length) });
    } else if (event.key === "[" || event.key === "]") {
      go({
        walk: clampIndex(this.chooser.selectedIndex + (event.key === "]" ? 1 : -1), walks.length),
        route: null,
        step: null,
      });
    } else if (forks.length && (event.key === "ArrowRight" || event.key === "ArrowLeft")) {
      const current = setting("route").split(".").map(Number);
      const later = forks.filter(
        ({ route }) => route[route.length - 1] > (current[route.length - 1] ?? 0),
      );
      const earlier = forks.filter((fork) => !later.includes(fork));
      const next =
        event.key === "ArrowRight"
          ? (later[0] ?? earlier[0])
          : (earlier.at(-1) ?? later[later.length - 1]);
      adjust({ route: next.route.join(".") });
    } else {
      return false;
    }
    return true;
  }
}
