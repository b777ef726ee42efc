// How figures, names and places read.
/** @import { Label, Report } from "./report.js" */
import { make } from "./dom.js";
import { button, toSource } from "./state.js";

/** As the text report prints it, which rounds an exact half to even. @param {number} part @param {number} whole */
export function percent(part, whole) {
  const value = whole ? (100 * part) / whole : 0;
  const isHalf = (value * 8) % 2 === 1;
  return `${(isHalf ? (2 * Math.round(value * 50)) / 100 : value).toFixed(2)}%`;
}

/** @param {number} count */
export function grouped(count) {
  return count.toLocaleString("en-US");
}

/** @param {number} count @param {string} noun */
export function counted(count, noun) {
  return `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {Report} report @param {number} period */
export function periodText(report, period) {
  if (!report.event.isClock) return counted(period, "event");
  return period >= 1e9 ? `${(period / 1e9).toFixed(2)} s` : `${(period / 1e6).toFixed(2)} ms`;
}

/** A percentage over a bar. @param {number} part @param {number} whole @param {number} longest */
export function costCell(part, whole, longest = whole) {
  const cell = make("span", part ? "cost" : "cost nothing", percent(part, whole));
  cell.style.setProperty("--share", `${(100 * part) / longest}%`);
  return cell;
}

/** @param {Report} report @param {{file: number, line: number}} place */
export function placeText(report, { file, line }) {
  if (file < 0) return "";
  const path = report.files[file].path;
  return `${path.slice(path.lastIndexOf("/") + 1)}:${line}`;
}

/** @param {Report} report @param {{file: number, line: number}} place */
export function runAround(report, { file, line }) {
  return report.files[file]?.runs.find(
    (run) => line >= run.first && line < run.first + run.lines.length,
  );
}

/** @param {Report} report @param {{file: number, line: number}} place */
export function lineText(report, place) {
  const run = runAround(report, place);
  return run ? run.lines[place.line - run.first] : "";
}

/** @param {string} text */
export function tag(text) {
  return make("span", `tag ${text}`, text);
}

/** The place, as a link if the report has its source. @param {Report} report @param {Pick<Label, "name" | "file" | "line">} label */
export function placeLink(report, label) {
  const text = placeText(report, label);
  const source = report.annotations.findIndex(
    ({ name, lines }) =>
      name === label.name &&
      lines.some(({ file, line }) => file === label.file && line === label.line),
  );
  const title = report.files[label.file]?.path ?? "";
  if (source < 0) return make("span", { className: "place", title }, text);
  return Object.assign(button("place link", text, toSource(source, label.line)), { title });
}

/** It is cut to fit, and whole in its tooltip. @param {string} name */
export function nameElement(name) {
  return make("span", { className: "name", title: name }, name);
}

// The brackets in an operator's name open and close nothing.
const OPERATOR_OR_LETTER = /operator(?:\(\)|[^\w\s(]{1,3}(?=[( ])|[^\w\s(<]{1,3})|./gu;

/**
 * A C++ or Rust name that is too long loses its parameters and template arguments, and then its
 * scopes: its end says more than its start.
 * @param {string} name @param {number} room in letters
 */
export function fittedName(name, room) {
  if (name.length <= room) return name;
  let plain = name;
  if (name.includes("::")) {
    let depth = 0;
    plain = "";
    for (const [token] of name.matchAll(OPERATOR_OR_LETTER)) {
      if (token === "<" || token === "(") ++depth;
      if (depth === 0) plain += token;
      if (token === ">" || token === ")") --depth;
    }
    plain = plain
      .replace(/ const$/, "")
      .replace(/^::/, "")
      .replaceAll("::::", "::");
    if (plain.length > room) plain = plain.split("::").at(-1) || plain;
  }
  return plain.length <= room ? plain : `${plain.slice(0, room - 1)}…`;
}
