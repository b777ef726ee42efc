import { shape } from "./dom.js";

const GUTTER = 96;
const LANE = 9;
const LANES = 8;

/** @typedef {{from: number, to: number, isSelected: boolean}} Arrow heights in a listing */

/** Short arrows take the lanes nearest the text, so that nested jumps do not cross. @param {Arrow[]} arrows */
function assignLanes(arrows) {
  /** @type {(Arrow & {top: number, bottom: number, lane: number})[]} */
  const placed = [];
  for (const arrow of [...arrows].sort(
    (a, b) => Math.abs(a.to - a.from) - Math.abs(b.to - b.from),
  )) {
    const [top, bottom] = [Math.min(arrow.from, arrow.to), Math.max(arrow.from, arrow.to)];
    const taken = placed
      .filter((other) => other.top <= bottom && top <= other.bottom)
      .map(({ lane }) => lane);
    let lane = 0;
    while (taken.includes(lane)) ++lane;
    if (lane < LANES || arrow.isSelected)
      placed.push({ ...arrow, top, bottom, lane: Math.min(lane, LANES) });
  }
  return placed;
}

/** A drawing for the gutter of a listing. @param {Arrow[]} arrows @param {number} height */
export function drawArrows(arrows, height) {
  const drawing = shape("svg", { class: "arrows", width: GUTTER, height });
  for (const { from, to, lane, isSelected } of assignLanes(arrows).sort(
    (a, b) => Number(a.isSelected) - Number(b.isSelected),
  )) {
    // Arrows leave below a line's middle and arrive above it, so that those of one line differ.
    const [start, end] = [from + 4, to - 4];
    const [edge, x] = [GUTTER - 4, GUTTER - 20 - lane * LANE];
    const bend = Math.sign(end - start) * 4;
    const group = shape("g", { class: isSelected ? "arrow selected" : "arrow" });
    group.append(
      shape("path", {
        d: `M${edge - 2} ${start}H${x + 4}Q${x} ${start} ${x} ${start + bend}V${end - bend}Q${x} ${end} ${x + 4} ${end}H${edge - 6}`,
      }),
      shape("circle", { cx: edge - 2, cy: start, r: isSelected ? 3 : 2 }),
      shape("polygon", {
        points: `${edge + 1},${end} ${edge - 7},${end - 4} ${edge - 7},${end + 4}`,
      }),
    );
    drawing.append(group);
  }
  return drawing;
}
