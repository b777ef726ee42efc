/** @import { Common, FlameTree } from "./report.js" */
/** @import { Child } from "./dom.js" */
/** @import { View } from "./state.js" */
import { fill, make, matcherOf } from "./dom.js";
import { KIND } from "./narrowing.js";
import { button, go, indexSetting, optionalIndex, SearchBox, setting } from "./state.js";
import { fittedName, nameElement, tag } from "./words.js";

const BOX_HEIGHT = 21;
// The footer waits for the pointer to rest, so that its links outlast the way down to them.
const REST_MILLISECONDS = 120;

/**
 * What a flame graph shows: one recording, or a change between two.
 * @typedef {object} Lens
 * @property {(isInverted: boolean) => FlameTree} tree
 * @property {(tree: FlameTree, box: number, isDark: boolean) => string} color
 * @property {(isDark: boolean) => string[][]} legend words, each with its colour
 * @property {(tree: FlameTree, boxes: number[]) => string} share of those boxes together
 * @property {(tree: FlameTree, box: number) => string[]} figures
 * @property {(fn: number) => Child[]} links
 */

/** @implements {View} */
export class FlameGraph {
  keys = [
    ["arrows", "move among the boxes"],
    ["Enter, Escape", "zoom in; end the search, or zoom out"],
    ["i", "invert"],
  ];

  /** @param {Common} report @param {Lens} lens */
  constructor(report, lens) {
    this.report = report;
    this.lens = lens;
    this.tree = report.flame.callersFirst;
    this.zoomed = 0;
    this.pointed = -1;
    // The box that the footer and the keys are at.
    this.selected = 0;
    this.resting = 0;
    /** @type {boolean[] | null} by name */
    this.found = null;
    /** @type {string[] | null} */
    this.searched = null;

    this.search = new SearchBox("Search functions", "q", { mark: null });
    this.matched = make("span", { className: "matched", role: "status" });
    this.inverted = make(
      "button",
      {
        className: "toggle",
        title: "Start at the sampled functions, with their callers below",
        onclick: () => this.invert(),
      },
      "Inverted",
    );
    this.reset = button("toggle", "Reset zoom", { zoom: null });
    this.legend = make("span", "legend");
    this.canvas = make("canvas", { role: "img", ariaLabel: "Flame graph" });
    this.depths = make("div", {}, this.canvas);
    this.scroller = make("div", "scroll flame", this.depths);
    this.details = make("div", { className: "details box", role: "status" });
    const tools = [this.search.element, this.inverted, this.reset, this.matched, this.legend];
    this.element = make(
      "section",
      "column",
      make("div", "tools", ...tools),
      this.scroller,
      this.details,
    );

    this.scroller.addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => this.draw()).observe(this.scroller);
    this.canvas.addEventListener("mousemove", (event) => this.point(this.boxAt(event)));
    this.canvas.addEventListener("mouseleave", () => this.point(-1));
    this.canvas.addEventListener("click", (event) => {
      const box = this.boxAt(event);
      if (box >= 0) go({ zoom: box || null });
    });
  }

  invert() {
    go({ inverted: setting("inverted") ? null : 1, zoom: null });
  }

  update() {
    const isInverted = Boolean(setting("inverted"));
    const tree = this.lens.tree(isInverted);
    const zoomed = indexSetting("zoom", tree.name.length);
    const hasMoved = tree !== this.tree || zoomed !== this.zoomed;
    if (hasMoved) {
      clearTimeout(this.resting);
      [this.tree, this.zoomed, this.selected, this.pointed] = [tree, zoomed, zoomed, -1];
    }
    this.found = this.foundNames(this.search.update());
    this.matched.textContent = this.found ? this.matchedText(this.found) : "";
    this.inverted.setAttribute("aria-pressed", String(isInverted));
    this.reset.disabled = zoomed === 0;
    fill(
      this.legend,
      this.lens.legend(this.isDark()).map(([word, color]) => {
        const swatch = make("i");
        swatch.style.background = color;
        return make("span", {}, swatch, word);
      }),
    );
    this.draw();
    if (hasMoved) this.reveal(zoomed);
    this.describe();
  }

  /** A link marks one function, and not all that its name would find. @param {string} wanted */
  foundNames(wanted) {
    const { flame, texts } = this.report;
    const marked = optionalIndex("mark", Infinity);
    if (!wanted) return null;
    if (marked >= 0) return flame.functions.map((fn) => fn === marked);
    this.searched ??= flame.names.map((name, i) =>
      `${texts[name]} ${texts[flame.shortNames[i]]}`.toLowerCase(),
    );
    return this.searched.map(matcherOf(wanted));
  }

  isDark() {
    return getComputedStyle(this.element).colorScheme === "dark";
  }

  /** A sample counts once, however many of its functions match. @param {boolean[]} found */
  matchedText(found) {
    const { name, start, total, leastWidth } = this.tree;
    const boxes = [];
    for (let box = 1, end = 0; box < name.length; ++box) {
      if (!found[name[box]] || start[box] < end) continue;
      boxes.push(box);
      end = start[box] + total[box];
    }
    if (!boxes.length) return "No box matches";
    return `${leastWidth ? "at least " : ""}${this.lens.share(this.tree, boxes)} matched`;
  }

  /** @param {number} box */
  nameOf(box, names = this.report.flame.names) {
    return box ? this.report.texts[names[this.tree.name[box]]] : "all";
  }

  /** Calls `visit` for the boxes that the zoom shows. @param {(box: number, x: number, width: number) => void} visit */
  forEachVisible(visit) {
    const { start, total } = this.tree;
    const [first, length] = [start[this.zoomed], total[this.zoomed]];
    const scale = this.depths.clientWidth / length;
    for (let box = 0; box < start.length && start[box] < first + length; ++box) {
      const left = Math.max(start[box], first);
      const width = (Math.min(start[box] + total[box], first + length) - left) * scale;
      if (width >= 0.3) visit(box, (left - first) * scale, width);
    }
  }

  draw() {
    const context = this.canvas.getContext("2d");
    if (!context || !this.scroller.clientHeight) return;
    const { depth, name } = this.tree;
    let deepest = 0;
    this.forEachVisible((box) => (deepest = Math.max(deepest, depth[box])));
    const height = Math.min(this.scroller.clientHeight, (deepest + 1) * BOX_HEIGHT);
    this.depths.style.height = `${(deepest + 1) * BOX_HEIGHT}px`;
    this.canvas.style.height = `${height}px`;
    this.canvas.width = this.depths.clientWidth * devicePixelRatio;
    this.canvas.height = height * devicePixelRatio;
    context.scale(devicePixelRatio, devicePixelRatio);
    const style = getComputedStyle(this.element);
    context.font = `12px ${style.getPropertyValue("--mono")}`;
    const letter = context.measureText("m").width;
    const [isDark, ink, top] = [this.isDark(), style.color, this.scroller.scrollTop];
    this.forEachVisible((box, x, width) => {
      const y = depth[box] * BOX_HEIGHT - top;
      if (y < -BOX_HEIGHT || y > height) return;
      const isFound = this.found?.[name[box]];
      const isAside = this.found ? !isFound : depth[box] < depth[this.zoomed];
      context.globalAlpha = isAside ? 0.42 : 1;
      context.fillStyle = isFound
        ? isDark
          ? "#a3309c"
          : "#f5a3ee"
        : this.lens.color(this.tree, box, isDark);
      const drawn = width > 3 ? width - 1 : width;
      context.fillRect(x, y, drawn, BOX_HEIGHT - 1);
      context.globalAlpha = isAside ? 0.7 : 1;
      context.fillStyle = context.strokeStyle = ink;
      if (box === this.pointed || (box && box === this.selected))
        context.strokeRect(x + 0.5, y + 0.5, drawn - 1, BOX_HEIGHT - 2);
      const room = Math.floor((width - 8) / letter);
      if (room < 3) return;
      const short = this.nameOf(box, this.report.flame.shortNames);
      context.fillText(fittedName(this.nameOf(box), short, room), x + 4, y + 14);
    });
  }

  /** -1 between boxes. @param {MouseEvent} event */
  boxAt({ offsetX, offsetY }) {
    const row = Math.floor((offsetY + this.scroller.scrollTop) / BOX_HEIGHT);
    let hit = -1;
    this.forEachVisible((box, x, width) => {
      if (this.tree.depth[box] === row && offsetX >= x && offsetX < x + width) hit = box;
    });
    return hit;
  }

  /** @param {number} box */
  point(box) {
    clearTimeout(this.resting);
    if (box >= 0) this.resting = setTimeout(() => this.select(box), REST_MILLISECONDS);
    if (box === this.pointed) return;
    this.pointed = box;
    this.canvas.style.cursor = box < 0 ? "" : "pointer";
    this.draw();
  }

  /** @param {number} box */
  select(box) {
    clearTimeout(this.resting);
    if (box === this.selected) return;
    this.selected = box;
    this.draw();
    this.describe();
  }

  /** @param {number} box */
  reveal(box) {
    const y = this.tree.depth[box] * BOX_HEIGHT;
    const { scrollTop, clientHeight } = this.scroller;
    if (y < scrollTop || y > scrollTop + clientHeight * 0.6)
      this.scroller.scrollTop = y - 4 * BOX_HEIGHT;
  }

  describe() {
    const { tree, lens, selected } = this;
    const { kinds, functions } = this.report.flame;
    const fn = functions[tree.name[selected]] ?? -1;
    fill(this.details, [
      make("strong", {}, lens.share(tree, [selected])),
      make(
        "span",
        "row",
        nameElement(this.nameOf(selected)),
        kinds[tree.name[selected]] === KIND.inlined && tag("inlined"),
      ),
      make("span", "figures hint", lens.figures(tree, selected).join(" · ")),
      make("span", "row links", ...(fn < 0 ? [] : lens.links(fn))),
    ]);
  }

  /** @param {KeyboardEvent} event */
  key({ key }) {
    if (key === "i") this.invert();
    else if (key === "Enter") go({ zoom: this.selected || null });
    else if (key !== "Escape") return this.move(key);
    else if (!this.search.clear()) go({ zoom: null });
    return true;
  }

  /** @param {string} key */
  move(key) {
    const { depth, start, total } = this.tree;
    const from = this.selected;
    /** @type {Record<string, (box: number, best: number) => boolean>} */
    const moves = {
      ArrowUp: (box) => box < from && depth[box] === depth[from] - 1,
      ArrowDown: (box, best) =>
        box > from &&
        depth[box] === depth[from] + 1 &&
        start[box] < start[from] + total[from] &&
        (best === from || total[box] > total[best]),
      ArrowLeft: (box) => box < from && depth[box] === depth[from],
      ArrowRight: (box, best) => box > from && depth[box] === depth[from] && best === from,
    };
    if (!moves[key]) return false;
    let best = from;
    this.forEachVisible((box) => {
      if (moves[key](box, best)) best = box;
    });
    this.select(best);
    this.reveal(best);
    return true;
  }
}
