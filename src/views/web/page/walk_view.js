/** @import { Fork, Place, Report, Walk, Way } from "./report.js" */
/** @import { View } from "./state.js" */
import { clampIndex, emptyState, fill, make, selectRow, stepOf, turnOf } from "./dom.js";
import { lineLabel, placeLink, placeText, toLine } from "./places.js";
import { adjust, button, go, indexSetting, setting } from "./state.js";
import { WalkSource } from "./walk_source.js";
import { costCell, counted, nameElement, percent } from "./words.js";

/** @typedef {{from: Place, to: Place, way: Way, fork: Fork}} Step `way` is one of the fork's */

/** One history, newest branch first. @param {Report} report @param {Walk} walk @param {number[]} route which way to go at each step */
function stepsOf({ places }, walk, route) {
  /** @type {Step[]} */
  const steps = [];
  /** @type {Fork} */
  let fork = walk;
  while (fork.ways.length) {
    const way = fork.ways[route[steps.length]] ?? fork.ways[0];
    steps.push({ from: places[way.from], to: places[way.to], way, fork });
    fork = way;
  }
  return steps;
}

/** @implements {View} */
class WalkView {
  keys = [
    ["↑ ↓", "step along the history"],
    ["← →", "take another way at the nearest fork"],
    ["[, ]", "walk to another sampled line"],
    ["Enter", "the branch in Source"],
  ];

  /** @param {Report} report */
  constructor(report) {
    this.report = report;
    const options = report.walks.map(({ place, total }) => {
      const end = report.places[place];
      const words = [
        percent(total, report.walkPeriod),
        lineLabel(report, end),
        report.texts[end.name],
      ];
      return make("option", {}, words.filter(Boolean).join("  "));
    });
    this.chooser = make(
      "select",
      { ariaLabel: "Sampled line", onchange: () => this.choose(this.chooser.selectedIndex) },
      ...options,
    );
    this.history = make("div", "scroll history");
    this.caption = make("div", "tools caption");
    this.source = new WalkSource(report);
    /** @type {Step[]} */
    this.steps = [];
    /** @type {HTMLElement[]} */
    this.rows = [];
    this.shown = "";
    const base = report.walksAreOfBranches
      ? "Shares are of all taken branches. The other tabs count instructions."
      : "Shares are of all samples.";
    const choice = make("div", "tools", make("label", "hint", "The way to"), this.chooser);
    this.element = make(
      "section",
      "split walk",
      make("div", "column", choice, this.history, make("div", "details notes", base)),
      make("div", "column", this.caption, this.source.problems, this.source.scroller),
    );
  }

  /** @param {number} walk */
  choose(walk) {
    adjust({ walk: walk || null, route: null, step: null });
  }

  update() {
    const { walks, places, texts } = this.report;
    const index = (this.chooser.selectedIndex = indexSetting("walk", walks.length));
    if (this.shown !== `${index} ${setting("route")}`) {
      this.shown = `${index} ${setting("route")}`;
      this.steps = stepsOf(this.report, walks[index], setting("route").split(".").map(Number));
      this.showHistory(walks[index]);
    }
    const back = this.position();
    const step = this.steps[back];
    selectRow(this.rows, back);
    const notes = step ? texts[step.way.notes] : "";
    fill(this.caption, [
      make(
        "h2",
        {},
        back ? `${back + 1} branches before the sample` : "The last branch before the sample",
      ),
      step && this.endsElement(step),
      make("span", "hint", notes, notes.includes("*") && " (* modelled)"),
    ]);
    this.source.scroller.hidden = !step;
    if (step) this.source.show(this.steps, step, places[walks[index].place]);
  }

  /** Counted from the newest branch. */
  position() {
    return clampIndex(indexSetting("step", Infinity), this.steps.length);
  }

  /** The settings that take another of a step's ways. @param {number} step @param {number} choice */
  toWay(step, choice) {
    const before = this.steps.slice(0, step).map(({ way, fork }) => fork.ways.indexOf(way));
    return {
      route: [...before, choice].join(".").replace(/(^|\.)0(\.0)*$/, ""),
      step: step || null,
    };
  }

  /** @param {Step} step */
  endsElement({ from, to }) {
    const link = (/** @type {Place} */ end) => placeLink(this.report, end);
    return make(
      "div",
      "row ends",
      make("span", "from", link(from)),
      "→",
      make("span", "to", link(to)),
    );
  }

  /** What the ways of a fork leave of its samples. @param {Fork} fork */
  restOf({ total, ending, ways }) {
    const rarer = ways.reduce((left, way) => left - way.total, total - ending);
    /** @param {number} part @param {string} words */
    const chip = (part, words) =>
      part ? [make("span", "rest", `${words} · ${percent(part, this.report.walkPeriod)}`)] : [];
    return [...chip(rarer, "by rarer ways"), ...chip(ending, "no earlier branch recorded")];
  }

  /** @param {Step} step @param {number} index @param {Walk} walk */
  stepElement(step, index, walk) {
    const { report } = this;
    const { from, to, way, fork } = step;
    const others = fork.ways.flatMap((other, choice) => {
      const ends = [other.from, other.to].map((end) => placeText(report, report.places[end]));
      const text = `or ${ends.join(" → ")}${other.precedesGap ? ", then a gap" : ""} · ${percent(other.total, report.walkPeriod)}`;
      return other === way ? [] : button("fork", text, this.toWay(index, choice));
    });
    const rests = [...others, ...this.restOf(fork)];
    const names = [...new Set([from.name, to.name])].map((name) => report.texts[name]);
    return make(
      "div",
      { className: "step item", onclick: () => go({ step: index || null }) },
      costCell(way.total, report.walkPeriod, walk.total),
      this.endsElement(step),
      Math.max(from.file, to.file) >= 0 && make("div", "row", nameElement(names.join(" → "))),
      way.notes > 0 && make("div", "notes", report.texts[way.notes]),
      rests.length > 0 && make("div", "ways", ...rests),
    );
  }

  /** In the order of execution, down to the sample. @param {Walk} walk */
  showHistory(walk) {
    const { report } = this;
    this.rows = this.steps.map((step, index) => this.stepElement(step, index, walk));
    const blocks = this.steps.flatMap(({ way }, i) => [
      way.precedesGap && make("div", "gap", "branches that were not recorded"),
      this.rows[i],
    ]);
    const sampled = make(
      "div",
      "sampled",
      `● ${percent(walk.total, report.walkPeriod)} at `,
      placeLink(report, report.places[walk.place]),
      !report.walksAreOfBranches && `, in ${counted(walk.samples, "sample")}`,
    );
    const start = make("div", "ways start", ...this.restOf(this.steps.at(-1)?.way ?? walk));
    fill(this.history, [start, ...blocks.reverse(), sampled]);
    this.history.scrollTop = this.history.scrollHeight;
  }

  /** At the selected step's fork, or the nearest. @param {number} direction */
  turn(direction) {
    const here = this.position();
    const forks = [...this.steps.keys()].filter((i) => this.steps[i].fork.ways.length > 1);
    const step = forks.sort((a, b) => Math.abs(a - here) - Math.abs(b - here)).at(0);
    if (step === undefined) return;
    const { way, fork } = this.steps[step];
    const count = fork.ways.length;
    adjust(this.toWay(step, (fork.ways.indexOf(way) + direction + count) % count));
  }

  /** @param {KeyboardEvent} event */
  key(event) {
    const here = this.position();
    const from = this.steps[here]?.from;
    if (stepOf(event))
      adjust({ step: clampIndex(here - stepOf(event), this.steps.length) || null });
    else if (turnOf(event))
      this.choose(clampIndex(this.chooser.selectedIndex + turnOf(event), this.report.walks.length));
    else if (event.key === "ArrowRight") this.turn(1);
    else if (event.key === "ArrowLeft") this.turn(-1);
    else if (event.key === "Enter" && from?.file >= 0) go(toLine(from));
    else return false;
    return true;
  }
}

/** @param {Report} report @returns {View} */
export function walkView(report) {
  if (report.walks.length) return new WalkView(report);
  const otherwise = report.filters
    ? `No sample with a history passes the filters: ${report.filters}.`
    : "No sample has a history.";
  return {
    element: emptyState("No histories", report.whyNoWalks || otherwise),
    update: () => undefined,
  };
}
