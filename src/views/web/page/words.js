// How figures and names read.
/** @import { Figure } from "./report.js" */
import { make } from "./dom.js";

/** As the text report prints it, which rounds an exact half to even. @param {number} part @param {number} whole */
export function percent(part, whole) {
  const value = whole ? (100 * part) / whole : 0;
  const isHalf = (value * 8) % 2 === 1;
  return `${(isHalf ? (2 * Math.round(value * 50)) / 100 : value).toFixed(2)}%`;
}

/** @param {number} count */
export function grouped(count) {
  return String(count).replace(/\B(?=(\d{3})+$)/g, ",");
}

/** @param {number} count @param {string} noun */
export function counted(count, noun) {
  return `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number} nanoseconds */
export function timeText(nanoseconds) {
  const isLong = nanoseconds >= 1e9;
  return `${(nanoseconds / (isLong ? 1e9 : 1e6)).toFixed(2)} ${isLong ? "s" : "ms"}`;
}

/** @param {{isClock: boolean}} event @param {number} period */
export function periodText({ isClock }, period) {
  return isClock ? timeText(period) : counted(period, "event");
}

/** A percentage over a bar. @param {number} part @param {number} whole @param {number} longest */
export function costCell(part, whole, longest = whole) {
  const cell = make("span", part ? "cost" : "cost nothing", percent(part, whole));
  cell.style.setProperty("--share", `${longest ? (100 * part) / longest : 0}%`);
  return cell;
}

/** Where the truth should lie; empty for an exact figure. @param {Figure} figure */
export function rangeText({ text, low = 0, high = low }) {
  if (low === high) return "";
  /** @param {number} value */
  const spell = (value) => (text.includes("%") ? `${(100 * value).toFixed(1)}%` : value.toFixed(1));
  return high === null ? `at least ${spell(low)}` : `between ${spell(low)} and ${spell(high)}`;
}

/** @param {Figure | undefined} figure */
export function figureElement(figure) {
  if (!figure) return make("span");
  const className = figure.value === null || figure.weak ? "unknown" : "";
  return make("span", { className, title: rangeText(figure) }, figure.text);
}

/** @param {string} text */
export function tag(text) {
  return make("span", `tag ${text}`, text);
}

/** It is cut to fit, and whole in its tooltip. @param {string} name */
export function nameElement(name) {
  return make("span", { className: "name", title: name }, name);
}

/** A name in full, however long. @param {string} name */
export function nameHeading(name) {
  return make("h2", "whole-name", name);
}

/**
 * A name that is too long gives way to its short form, and that loses its scopes: its end says more
 * than its start.
 * @param {string} name @param {string} short @param {number} room in letters
 */
export function fittedName(name, short, room) {
  if (name.length <= room) return name;
  const plain = short.length <= room ? short : short.split("::").at(-1) || short;
  return plain.length <= room ? plain : `${plain.slice(0, room - 1)}…`;
}
