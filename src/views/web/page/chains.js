// The chains of a function's callers. At each fork the rows add up to the one above them.
/** @import { Place, Report, Tree } from "./report.js" */
import { make } from "./dom.js";
import { placeLink, toSource } from "./places.js";
import { button } from "./state.js";
import { nameElement, percent, tag } from "./words.js";

/** @typedef {{places: Place[], total: number, ending: number, children: () => Chain[]}} Chain */

/** @param {Report} report @param {Tree} tree @returns {Chain} */
export function chainOfTree(report, { places, total, ending, children }) {
  return {
    places: places.map((number) => report.places[number]),
    total,
    ending,
    children: () => children.map((child) => chainOfTree(report, child)),
  };
}

/** @param {Report} report @param {Place} place @param {string} share */
function frameElement(report, place, share) {
  const source = toSource(report, place.fn);
  return make(
    "div",
    "frame row",
    make("span", "share", share),
    nameElement(report.texts[place.name]),
    place.inlined && tag("inlined"),
    place.file >= 0 ? placeLink(report, place) : source && button("place link", "source", source),
  );
}

/** Closed ones are built when opened. @param {Report} report @param {Chain} chain @param {number} whole @param {boolean} isOpen */
function chainElement(report, chain, whole, isOpen) {
  const [first, ...rest] = chain.places.map((place, i) =>
    frameElement(report, place, i ? "" : percent(chain.total, whole)),
  );
  const ends = chain.ending === chain.total;
  if (ends && !rest.length) return make("div", "chain leaf", first);
  const details = make("details", { className: "chain", open: isOpen }, make("summary", {}, first));
  const build = () => {
    if (!details.open || details.children.length > 1) return;
    details.append(make("div", "run", ...rest));
    if (!ends) details.append(make("div", "forks", ...forkElements(report, chain, whole)));
  };
  details.addEventListener("toggle", build);
  build();
  return details;
}

/** @param {Report} report @param {Chain} chain @param {number} whole @returns {HTMLElement[]} */
export function forkElements(report, chain, whole) {
  const children = chain.children();
  const smaller = children.reduce((left, { total }) => left - total, chain.total - chain.ending);
  /** @param {number} part @param {string} words */
  const restOf = (part, words) =>
    part
      ? [
          make(
            "div",
            "chain leaf",
            make("div", "rest row", make("span", "share", percent(part, whole)), words),
          ),
        ]
      : [];
  return [
    ...children.map((child, i) => chainElement(report, child, whole, i === 0)),
    ...restOf(smaller, `smaller chains, each under ${report.leastChainPercent}%`),
    ...restOf(chain.ending, "no caller recorded"),
  ];
}
