/** @import { Report, Timeline } from "./report.js" */
import { clampIndex, fill, make } from "./dom.js";
import { chosenPart, narrowed } from "./narrowing.js";
import { adjust, button, go } from "./state.js";
import { counted, periodText, timeText } from "./words.js";

const TRACK_LEVELS = 32;

export const TIMELINE_KEYS = [
  ["t", "go to the timeline, and back"],
  ["← →, Shift ← →", "there: move the stretch of time; move its end"],
  ["↑ ↓, Escape", "there: choose a thread; show everything"],
];

/** @param {number[]} periods by slice @param {number} highest */
function activityPicture(periods, highest) {
  const canvas = make("canvas", { width: periods.length, height: TRACK_LEVELS });
  const context = canvas.getContext("2d");
  if (!context) return canvas;
  context.fillStyle = "#f08a4b";
  periods.forEach((period, slice) => {
    const height = Math.ceil((TRACK_LEVELS * period) / highest);
    context.fillRect(slice, TRACK_LEVELS - height, 1, height);
  });
  return canvas;
}

/** What each thread did when. Dragging over it chooses a stretch of time. */
export class TimelineStrip {
  /** @param {Report} report @param {Timeline} timeline */
  constructor(report, timeline) {
    this.report = report;
    this.timeline = timeline;
    const { tracks, slices, cells } = timeline;
    const zeros = () => Array.from({ length: slices }, () => 0);
    const [all, byTrack] = [zeros(), tracks.map(zeros)];
    for (const { track, slice, periods } of cells) {
      byTrack[track][slice] = periods.reduce((sum, period) => sum + period);
      all[slice] += byTrack[track][slice];
    }
    const highest = Math.max(...byTrack.map((periods) => Math.max(...periods)));
    const names = tracks.map(({ tid, name }) => (tid < 0 ? name : `${tid} ${name}`));
    this.rows =
      tracks.length === 1
        ? [this.trackElement(names[0], -1, activityPicture(all, highest))]
        : [
            this.trackElement(
              counted(tracks.length, "thread"),
              -1,
              activityPicture(all, Math.max(...all)),
            ),
            ...names.map((name, i) =>
              this.trackElement(name, i, activityPicture(byTrack[i], highest)),
            ),
          ];
    this.caption = make("div", { className: "row stretch", role: "status" });
    this.element = make(
      "div",
      { className: "timeline", tabIndex: -1, onkeydown: (event) => this.key(event) },
      make("div", "tracks", ...this.rows),
      this.caption,
    );
  }

  /** @param {string} name @param {number} track @param {HTMLElement} picture */
  trackElement(name, track, picture) {
    const activity = make("div", "activity", picture);
    activity.addEventListener("pointerdown", (event) => this.drag(activity, event));
    const choose = button("name", name, { track: track < 0 ? null : track, zoom: null });
    return make("div", { className: "track", title: name }, choose, activity);
  }

  /** @param {number} first @param {number} last */
  stretch(first, last) {
    return {
      time: last - first + 1 === this.timeline.slices ? null : `${first}-${last}`,
      zoom: null,
    };
  }

  /** @param {HTMLElement} activity @param {PointerEvent} start */
  drag(activity, start) {
    if (start.button !== 0) return;
    start.preventDefault();
    const { left, width } = activity.getBoundingClientRect();
    const { slices } = this.timeline;
    /** @param {PointerEvent} end @returns {[number, number]} */
    const ends = (end) => {
      const [a, b] = [start, end].map(({ clientX }) =>
        clampIndex(Math.floor(((clientX - left) / width) * slices), slices),
      );
      return [Math.min(a, b), Math.max(a, b)];
    };
    activity.setPointerCapture(start.pointerId);
    activity.onpointermove = (event) => this.shade(...ends(event));
    activity.onpointerup = activity.onpointercancel = (event) => {
      activity.onpointermove = activity.onpointerup = activity.onpointercancel = null;
      if (event.type === "pointerup") go(this.stretch(...ends(event)));
      this.update();
    };
  }

  /** @param {number} first @param {number} last */
  shade(first, last) {
    const { slices } = this.timeline;
    this.element.style.setProperty("--first", `${(100 * first) / slices}%`);
    this.element.style.setProperty("--end", `${(100 * (last + 1)) / slices}%`);
  }

  update() {
    const { report, timeline } = this;
    const { first, last, track } = chosenPart(timeline);
    this.shade(first, last);
    this.rows.forEach((row, i) => {
      row.classList.toggle("chosen", track >= 0 && i === track + 1);
      row.classList.toggle("aside", track >= 0 && i !== track + 1);
    });
    const part = narrowed(report);
    const [from, to] = [first, last + 1].map((slice) => timeText(slice * timeline.quantum));
    const waits = report.event.isWaiting ? " A wait counts at the time when it ended." : "";
    fill(
      this.caption,
      part
        ? [
            make("strong", {}, `${from} to ${to}`),
            make(
              "span",
              "hint",
              `Shares are of its ${periodText(report.event, part.period)} of ${report.event.name}, in ${counted(part.samples, "sample")}.${waits}`,
            ),
            button("link", "Show everything", { time: null, track: null, zoom: null }),
          ]
        : [
            make(
              "span",
              "hint",
              `${to}. Drag over it to narrow the figures, or click a thread's name.${waits}`,
            ),
          ],
    );
  }

  /** @param {KeyboardEvent} event */
  key(event) {
    const { slices } = this.timeline;
    const { first, last, track } = chosenPart(this.timeline);
    const length = last - first + 1;
    const sideways = Number(event.key === "ArrowRight") - Number(event.key === "ArrowLeft");
    const downwards = Number(event.key === "ArrowDown") - Number(event.key === "ArrowUp");
    const step = Math.ceil(slices / 20);
    if (sideways && event.shiftKey) {
      adjust(this.stretch(first, Math.max(first, clampIndex(last + sideways * step, slices))));
    } else if (sideways && length === slices) {
      adjust(this.stretch(0, step - 1));
    } else if (sideways) {
      const start = clampIndex(first + sideways * length, slices - length + 1);
      adjust(this.stretch(start, start + length - 1));
    } else if (downwards) {
      const row = clampIndex(track + 1 + downwards, this.rows.length);
      adjust({ track: row ? row - 1 : null, zoom: null });
      this.rows[row].scrollIntoView({ block: "nearest" });
    } else if (event.key === "Escape" || event.key === "t") {
      if (event.key === "Escape" && narrowed(this.report))
        go({ time: null, track: null, zoom: null });
      this.element.blur();
    } else {
      return;
    }
    event.preventDefault();
    event.stopPropagation();
  }
}
