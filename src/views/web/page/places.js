// Places in the source: how they read, and the links that lead to them.
/** @import { Place, Report } from "./report.js" */
import { fill, make } from "./dom.js";
import { button } from "./state.js";

/** @typedef {{file: number, line: number}} Line */

/** Empty without a line. @param {Report} report @param {Line} place */
export function lineLabel(report, { file, line }) {
  return file < 0 ? "" : `${report.files[file].label}:${line}`;
}

/** @param {Report} report @param {Place} place */
export function placeText(report, place) {
  return lineLabel(report, place) || report.texts[place.name];
}

/** @param {Report} report @param {Line} place */
export function runAround(report, { file, line }) {
  return report.files[file]?.runs.find(
    (run) => line >= run.first && line < run.first + run.lines.length,
  );
}

/** @param {Report} report @param {Line} place */
export function lineText(report, place) {
  const run = runAround(report, place);
  return run ? run.lines[place.line - run.first] : "";
}

/** The settings that show a line. @param {Line & {fn: number}} place */
export function toLine({ fn, file, line }) {
  return { view: "source", src: fn < 0 ? null : fn, file, line, sourceFilter: null };
}

/** Those that show a function at its hottest line; null without lines. @param {Report} report @param {number} fn */
export function toSource(report, fn) {
  if ((report.functions[fn]?.file ?? -1) < 0) return null;
  return { view: "source", src: fn, file: null, line: null, sourceFilter: null };
}

/** @param {number} fn */
export function toCallers(fn) {
  return { view: "functions", fn, entry: null, filter: null };
}

/** A link, if the place has a line. @param {Report} report @param {Place} place @param {string} text */
export function placeLink(report, place, text = placeText(report, place)) {
  if (place.file < 0) return make("span", { className: "place", title: text }, text);
  const title = `${report.texts[place.name]} ${report.files[place.file].path}:${place.line}`;
  const link = Object.assign(button("place link", text, toLine(place)), { title });
  // Where room is short the file's name is cut, since part of a number would be another line's.
  const number = `:${place.line}`;
  if (text.endsWith(number))
    fill(link, [
      make("span", "file-name", text.slice(0, -number.length)),
      make("span", {}, number),
    ]);
  return link;
}
