/** @import { Report } from "./report.js" */
import { FlameGraph } from "./flame_graph.js";
import { KIND, narrowed } from "./narrowing.js";
import { toCallers, toSource } from "./places.js";
import { button, setting } from "./state.js";
import { counted, percent, periodText } from "./words.js";

// By KIND: a word, a hue, its spread and a saturation.
const BOX_KINDS = /** @type {const} */ ([
  ["thread", 220, 0, 14],
  ["function", 14, 26, 88],
  ["inlined", 168, 22, 46],
  ["kernel", 252, 22, 62],
  ["no name", 0, 0, 0],
]);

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

/** The flame graph of a recording, or of the part that the timeline chooses. @param {Report} report */
export function flameView(report) {
  const { flame, texts, event } = report;
  const whole = () => (narrowed(report) ?? event).period;
  const listed = new Set(report.entries.map(({ fn }) => fn));
  return new FlameGraph(report, {
    tree: (isInverted) =>
      narrowed(report)?.tree(isInverted) ?? (isInverted ? flame.inverted : flame.callersFirst),
    color: ({ name }, box, isDark) =>
      boxColor(flame.kinds[name[box]] ?? KIND.thread, texts[flame.names[name[box]]] ?? "", isDark),
    legend: (isDark) =>
      BOX_KINDS.slice(1).map(([word], i) => [word, boxColor(i + 1, word, isDark)]),
    share: ({ total }, boxes) =>
      percent(
        boxes.reduce((sum, box) => sum + total[box], 0),
        whole(),
      ),
    figures: ({ total, self, samples, leastWidth }, box) => {
      const figures = [periodText(event, total[box])];
      if (!event.isExact) figures.push(counted(samples[box], "sample"));
      if (box && !setting("inverted")) figures.unshift(`self ${percent(self[box], whole())}`);
      if (!box && leastWidth)
        figures.push(`boxes under ${periodText(event, Math.ceil(leastWidth))} are left out`);
      return figures;
    },
    links: (fn) => {
      const source = toSource(report, fn);
      return [
        (listed.has(fn) || narrowed(report)) && button("link", "Callers", toCallers(fn)),
        source && button("link", "Source", source),
      ];
    },
  });
}
