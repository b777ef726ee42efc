// The figures of a stretch of time or of one thread, worked out from the timeline's stacks.
/** @import { FlameTree, FunctionCost, Report, Timeline } from "./report.js" */
/** @import { Chain } from "./chains.js" */
import { optionalIndex, setting } from "./state.js";

// In the order of flame::Name::Kind.
export const KIND = { thread: 0, function: 1, inlined: 2, kernel: 3, unnamed: 4 };
// Of the whole. A narrower box is under a pixel wide until the zoom is a hundredfold.
const LEAST_BOX = 1e-5;

/** @typedef {{first: number, last: number, track: number}} Choice slices, and a track or -1 */
/** @typedef {{nodes: number[], periods: number[], samples: number[]}} Stacks each by one of its nodes */

/** @param {Timeline} timeline @returns {Choice} */
export function chosenPart({ slices, tracks }) {
  const [, from, to] = setting("time").match(/^(\d+)-(\d+)$/) ?? [];
  const [first, last] = [Number(from), Number(to)];
  const track = optionalIndex("track", tracks.length);
  return first <= last && last < slices
    ? { first, last, track }
    : { first: 0, last: slices - 1, track };
}

/** @param {number[]} values */
function sumOf(values) {
  return values.reduce((sum, value) => sum + value, 0);
}

/** @returns {FlameTree} */
function emptyTree() {
  return { name: [], depth: [], start: [], total: [], self: [], samples: [], leastWidth: 0 };
}

/** @param {FlameTree} tree @param {Record<"name" | "depth" | "start" | "total" | "self" | "samples", number>} box */
function addBox(tree, box) {
  tree.name.push(box.name);
  tree.depth.push(box.depth);
  tree.start.push(box.start);
  tree.total.push(box.total);
  tree.self.push(box.self);
  tree.samples.push(box.samples);
}

/** @type {Int32Array | undefined} */
let knownParents;

/** Of each node of the page's one timeline. @param {Timeline} timeline */
function parentsOf({ depths }) {
  if (knownParents) return knownParents;
  knownParents = new Int32Array(depths.length);
  for (let node = 0, path = [-1]; node < depths.length; ++node) {
    knownParents[node] = path[depths[node] - 1];
    path[depths[node]] = node;
  }
  return knownParents;
}

export class Narrowed {
  /** @param {Report} report @param {Timeline} timeline @param {Choice} choice */
  constructor(report, timeline, { first, last, track }) {
    this.report = report;
    this.timeline = timeline;
    this.key = `${first} ${last} ${track}`;
    const { depths, cells } = timeline;
    this.self = new Float64Array(depths.length);
    this.ownSamples = new Float64Array(depths.length);
    this.period = 0;
    this.samples = 0;
    for (const cell of cells) {
      if (cell.slice < first || cell.slice > last || (track >= 0 && cell.track !== track)) continue;
      for (let i = 0, node = 0; i < cell.steps.length; ++i) {
        node += cell.steps[i];
        this.self[node] += cell.periods[i];
        this.ownSamples[node] += cell.samples[i];
        this.period += cell.periods[i];
        this.samples += cell.samples[i];
      }
    }
    this.parents = parentsOf(timeline);
    this.totals = this.withCallees(this.self);
    /** @type {number[]} the nodes that have a cost, each before those that it calls */
    this.live = [];
    for (let node = 0; node < depths.length; ++node) if (this.totals[node]) this.live.push(node);
    // By name, and all 0 between the calls of byName().
    this.sums = new Float64Array(report.flame.names.length);
    /** @type {(FlameTree | undefined)[]} */
    this.trees = [];
  }

  /** @param {Float64Array} own */
  withCallees(own) {
    const sums = own.slice();
    for (let node = sums.length - 1; node >= 0; --node)
      if (this.parents[node] >= 0) sums[this.parents[node]] += sums[node];
    return sums;
  }

  /** @param {boolean} isInverted */
  tree(isInverted) {
    return (this.trees[Number(isInverted)] ??= isInverted ? this.inverted() : this.callersFirst());
  }

  callersFirst() {
    const { depths, names } = this.timeline;
    const samples = this.withCallees(this.ownSamples);
    const tree = emptyTree();
    addBox(tree, {
      name: -1,
      depth: 0,
      start: 0,
      total: this.period,
      self: 0,
      samples: this.samples,
    });
    const least = this.period * LEAST_BOX;
    const starts = [0, 0]; // of the next box, by depth
    this.live.forEach((node) => {
      const total = this.totals[node];
      const depth = depths[node];
      const start = (starts[depth + 1] = starts[depth]);
      starts[depth] += total;
      if (total < least) tree.leastWidth = least;
      else
        addBox(tree, {
          name: names[node],
          depth,
          start,
          total,
          self: this.self[node],
          samples: samples[node],
        });
    });
    return tree;
  }

  /** Each stack that has a cost, at the node that `nodeOf` gives. @param {(innermost: number) => number} nodeOf -1 leaves it out */
  stacksAt(nodeOf) {
    /** @type {Stacks} */
    const stacks = { nodes: [], periods: [], samples: [] };
    this.live.forEach((node) => {
      const period = this.self[node];
      if (!period || nodeOf(node) < 0) return;
      stacks.nodes.push(nodeOf(node));
      stacks.periods.push(period);
      stacks.samples.push(this.ownSamples[node]);
    });
    return stacks;
  }

  /**
   * Parts stacks by the names of their nodes, and moves each on to its caller.
   * @param {Stacks} stacks @param {number} least a part that costs less is left out
   */
  byName({ nodes, periods, samples }, least = 0) {
    const { parents, sums } = this;
    const { names } = this.timeline;
    for (let i = 0; i < nodes.length; ++i) if (nodes[i] >= 0) sums[names[nodes[i]]] += periods[i];
    /** @type {Map<number, {name: number, stacks: Stacks, total: number}>} */
    const groups = new Map();
    let isWhole = true;
    for (let i = 0; i < nodes.length; ++i) {
      if (nodes[i] < 0) continue;
      const name = names[nodes[i]];
      if (sums[name] < least) {
        isWhole = false;
        continue;
      }
      let stacks = groups.get(name)?.stacks;
      if (!stacks) {
        stacks = { nodes: [], periods: [], samples: [] };
        groups.set(name, { name, stacks, total: sums[name] });
      }
      const last = stacks.nodes.length - 1;
      if (last >= 0 && stacks.nodes[last] === parents[nodes[i]]) {
        stacks.periods[last] += periods[i];
        stacks.samples[last] += samples[i];
      } else {
        stacks.nodes.push(parents[nodes[i]]);
        stacks.periods.push(periods[i]);
        stacks.samples.push(samples[i]);
      }
    }
    for (const node of nodes) if (node >= 0) sums[names[node]] = 0;
    return { groups: [...groups.values()], isWhole };
  }

  inverted() {
    const { texts, flame } = this.report;
    const tree = emptyTree();
    const least = this.period * LEAST_BOX * 10;
    const waiting = [
      { name: -1, stacks: this.stacksAt((node) => node), total: this.period, depth: 0, start: 0 },
    ];
    for (let box; (box = waiting.pop());) {
      const { name, stacks, total, depth } = box;
      addBox(tree, {
        name,
        depth,
        start: box.start,
        total,
        self: 0,
        samples: sumOf(stacks.samples),
      });
      const { groups, isWhole } = this.byName(stacks, least);
      if (!isWhole) tree.leastWidth = least;
      groups.sort((a, b) => (texts[flame.names[a.name]] < texts[flame.names[b.name]] ? 1 : -1));
      let start = groups.reduce((end, group) => end + group.total, box.start);
      for (const group of groups) {
        start -= group.total;
        waiting.push({
          name: group.name,
          stacks: group.stacks,
          total: group.total,
          depth: depth + 1,
          start,
        });
      }
    }
    return tree;
  }

  /** Code without a function counts by its name. @param {number} name */
  subjectOf(name) {
    const { functions } = this.report.flame;
    return functions[name] >= 0 ? functions[name] : -1 - name;
  }

  /** A sample counts once towards a total, however deep the recursion. */
  costs() {
    const { flame, functions } = this.report;
    const { depths, names } = this.timeline;
    /** @type {Map<number, FunctionCost & {subject: number, outermost: number}>} */
    const rows = new Map();
    /** @type {number[]} */
    const path = [];
    this.live.forEach((node) => {
      const total = this.totals[node];
      path[depths[node]] = node;
      const kind = flame.kinds[names[node]];
      if (kind === KIND.thread) return;
      const subject = this.subjectOf(names[node]);
      let row = rows.get(subject);
      if (!row) {
        const fn = Math.max(subject, -1);
        const { name, object } = functions[fn] ?? { name: flame.names[names[node]], object: 0 };
        row = {
          subject,
          outermost: -1,
          fn,
          name,
          object,
          inKernel: false,
          inlined: true,
          self: 0,
          total: 0,
          samples: 0,
        };
        rows.set(subject, row);
      }
      const isRecursive =
        row.outermost >= 0 &&
        depths[row.outermost] < depths[node] &&
        path[depths[row.outermost]] === row.outermost;
      if (!isRecursive) {
        row.outermost = node;
        row.total += total;
      }
      row.self += this.self[node];
      row.samples += this.ownSamples[node];
      row.inlined &&= kind === KIND.inlined;
      row.inKernel ||= kind === KIND.kernel;
    });
    return [...rows.values()];
  }

  /** From its innermost frame of each stack on. @param {number} subject @returns {Chain} */
  callersOf(subject) {
    const { names } = this.timeline;
    const innermost = new Int32Array(names.length);
    for (const node of this.live) {
      const parent = this.parents[node];
      const isIt = this.subjectOf(names[node]) === subject;
      innermost[node] = isIt ? node : parent < 0 ? -1 : innermost[parent];
    }
    const stacks = this.stacksAt((node) => innermost[node]);
    return this.chainOf([], { ...stacks, nodes: stacks.nodes.map((node) => this.parents[node]) });
  }

  /** @param {number[]} run the names so far @param {Stacks} stacks @returns {Chain} */
  chainOf(run, stacks) {
    const { flame, leastChainPercent } = this.report;
    const total = sumOf(stacks.periods);
    const callersOf = (/** @type {Stacks} */ some) =>
      this.byName(some).groups.filter(({ name }) => flame.kinds[name] !== KIND.thread);
    let groups = callersOf(stacks);
    while (run.length && groups.length === 1 && groups[0].total === total) {
      run.push(groups[0].name);
      groups = callersOf(groups[0].stacks);
    }
    const shown = groups.filter((group) => 100 * group.total >= leastChainPercent * this.period);
    return {
      places: run.map((name) => ({
        name: flame.names[name],
        fn: flame.functions[name],
        file: -1,
        line: 0,
        inlined: flame.kinds[name] === KIND.inlined,
      })),
      total,
      ending: total - sumOf(groups.map((group) => group.total)),
      children: () =>
        shown
          .sort((a, b) => b.total - a.total)
          .map((group) => this.chainOf([group.name], group.stacks)),
    };
  }
}

/** @type {Narrowed | null} */
let latestNarrowed = null;

/** Null while the URL chooses everything. @param {Report} report */
export function narrowed(report) {
  const { timeline } = report;
  if (!timeline) return null;
  const choice = chosenPart(timeline);
  const { first, last, track } = choice;
  if (track < 0 && last - first + 1 === timeline.slices) return null;
  if (latestNarrowed?.key !== `${first} ${last} ${track}`)
    latestNarrowed = new Narrowed(report, timeline, choice);
  return latestNarrowed;
}
