/** @import { Report } from "./report.js" */
/** @import { View } from "./state.js" */
import { fill, make, matches, searchBox } from "./dom.js";
import { adjust, button, go, indexSetting, setting, toSource } from "./state.js";
import { counted, fittedName, nameElement, percent, periodText, tag } from "./words.js";

const BOX_HEIGHT = 21;
// In the order of flame::Name::Kind: a word, a hue, its spread and a saturation.
const BOX_KINDS = /** @type {const} */ ([
  ["thread", 220, 0, 14],
  ["function", 14, 26, 88],
  ["inlined", 168, 22, 46],
  ["kernel", 252, 22, 62],
  ["no name", 0, 0, 0],
]);
const INLINED = 2;

/** @param {number} kind @param {string} name @param {boolean} isDark */
function boxColor(kind, name, isDark) {
  const [, hue, spread, saturation] = BOX_KINDS[kind];
  let hash = 0;
  for (let i = 0; i < Math.min(name.length, 40); ++i)
    hash = (Math.imul(hash, 31) + name.charCodeAt(i)) | 0;
  const shade = (Math.imul(hash, 2654435761) >>> 24) / 255;
  const lightness = isDark ? 29 + 5 * shade : 77 - 7 * shade;
  return `hsl(${hue + spread * shade} ${isDark ? saturation * 0.72 : saturation}% ${lightness}%)`;
}

/** @implements {View} */
export class FlameView {
  /** @param {Report} report */
  constructor(report) {
    this.report = report;
    this.tree = report.flame.callersFirst;
    this.zoomed = 0;
    this.pointed = -1;
    /** @type {boolean[] | null} by name */
    this.found = null;

    this.search = searchBox("Search functions", (q) => adjust({ q }));
    this.matched = make("span", { className: "matched", role: "status" });
    this.inverted = make(
      "button",
      {
        className: "toggle",
        title: "Start at the sampled functions, with their callers below",
        onclick: () => go({ inverted: setting("inverted") ? null : 1, zoom: null }),
      },
      "Inverted",
    );
    this.reset = button("toggle", "Reset zoom", { zoom: null });
    this.legend = make("span", "legend");
    this.canvas = make("canvas", { role: "img", ariaLabel: "Flame graph" });
    this.depths = make("div", {}, this.canvas);
    this.scroller = make("div", "scroll flame", this.depths);
    this.details = make("div", { className: "details", role: "status" });
    const tools = make(
      "div",
      "tools",
      this.search,
      this.inverted,
      this.reset,
      this.matched,
      this.legend,
    );
    this.element = make("section", "column", tools, this.scroller, this.details);

    this.scroller.addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => this.draw()).observe(this.scroller);
    this.canvas.addEventListener("mousemove", (event) => this.point(this.boxAt(event)));
    this.canvas.addEventListener("mouseleave", () => this.point(-1));
    this.canvas.addEventListener("click", (event) => {
      const box = this.boxAt(event);
      if (box >= 0) go({ zoom: box || null });
    });
  }

  update() {
    const { flame, texts } = this.report;
    const tree = setting("inverted") ? flame.inverted : flame.callersFirst;
    const zoomed = indexSetting("zoom", tree.name.length);
    const hasMoved = tree !== this.tree || zoomed !== this.zoomed;
    if (tree !== this.tree) this.pointed = -1;
    this.tree = tree;
    this.zoomed = zoomed;
    const wanted = (this.search.value = setting("q"));
    this.found = wanted ? flame.names.map((name) => matches(texts[name], wanted)) : null;
    this.matched.textContent = this.found ? this.matchedText(this.found) : "";
    this.inverted.ariaPressed = String(tree === flame.inverted);
    this.reset.disabled = zoomed === 0;
    fill(
      this.legend,
      BOX_KINDS.slice(1).map(([word], i) => {
        const swatch = make("i");
        swatch.style.background = boxColor(i + 1, word, this.isDark());
        return make("span", {}, swatch, word);
      }),
    );
    this.draw();
    if (hasMoved) this.reveal(zoomed);
    this.describe();
  }

  isDark() {
    return getComputedStyle(this.element).colorScheme === "dark";
  }

  /** A sample counts once, however many of its functions match. @param {boolean[]} found */
  matchedText(found) {
    const { name, start, total, leastWidth } = this.tree;
    let sum = 0;
    for (let box = 1, end = 0; box < name.length; ++box) {
      if (!found[name[box]] || start[box] < end) continue;
      sum += total[box];
      end = start[box] + total[box];
    }
    return `${leastWidth ? "at least " : ""}${percent(sum, this.report.event.period)} matched`;
  }

  /** @param {number} box */
  nameOf(box) {
    return box ? this.report.texts[this.report.flame.names[this.tree.name[box]]] : "all";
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
      const text = this.nameOf(box);
      const isFound = this.found?.[name[box]];
      const isAside = this.found ? !isFound : depth[box] < depth[this.zoomed];
      context.globalAlpha = isAside ? 0.42 : 1;
      context.fillStyle = isFound
        ? isDark
          ? "#a3309c"
          : "#f5a3ee"
        : boxColor(box ? this.report.flame.kinds[name[box]] : 0, text, isDark);
      const drawn = width > 3 ? width - 1 : width;
      context.fillRect(x, y, drawn, BOX_HEIGHT - 1);
      context.globalAlpha = isAside ? 0.7 : 1;
      context.fillStyle = context.strokeStyle = ink;
      if (box === this.pointed) context.strokeRect(x + 0.5, y + 0.5, drawn - 1, BOX_HEIGHT - 2);
      const room = Math.floor((width - 8) / letter);
      if (room >= 3) context.fillText(fittedName(text, room), x + 4, y + 14);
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
    if (box === this.pointed) return;
    this.pointed = box;
    this.canvas.style.cursor = box < 0 ? "" : "pointer";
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
    const { report, tree } = this;
    const box = this.pointed < 0 ? this.zoomed : this.pointed;
    const name = report.flame.names[tree.name[box]];
    const entry = report.entries.findIndex((each) => each.name === name);
    const source = report.annotations.findIndex((each) => each.name === name);
    const whole = report.event.period;
    const figures = [periodText(report, tree.total[box]), counted(tree.samples[box], "sample")];
    if (box && tree === report.flame.callersFirst)
      figures.unshift(`self ${percent(tree.self[box], whole)}`);
    if (!box && tree.leastWidth)
      figures.push(`boxes under ${periodText(report, tree.leastWidth)} are left out`);
    fill(this.details, [
      make("strong", {}, percent(tree.total[box], whole)),
      nameElement(this.nameOf(box)),
      report.flame.kinds[tree.name[box]] === INLINED && tag("inlined"),
      make("span", "figures", figures.join(" · ")),
      entry >= 0 && button("link", "Callers", { view: "functions", entry, filter: null }),
      source >= 0 && button("link", "Source", toSource(source, null)),
    ]);
  }

  /** The arrows move among the boxes, and Enter zooms. @param {KeyboardEvent} event */
  key({ key }) {
    const { depth, start, total } = this.tree;
    const from = this.pointed < 0 ? this.zoomed : this.pointed;
    if (key === "Enter" || key === "Escape") {
      go({ zoom: (key === "Enter" && from) || null });
      return true;
    }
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
    this.point(best);
    this.reveal(best);
    return true;
  }
}
