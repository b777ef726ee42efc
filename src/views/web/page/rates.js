// What a branch did, in the source's terms.
/** @import { Branch, Place, Rates, Report } from "./report.js" */
/** @import { Child } from "./dom.js" */
import { make } from "./dom.js";
import { placeLink, placeText } from "./places.js";
import { figureElement } from "./words.js";

/** Within one file, the line says enough. @param {Report} report @param {Place} end @param {number} file */
export function endText(report, end, file, word = "line ") {
  return end.file >= 0 && end.file === file ? word + end.line : placeText(report, end);
}

/** @param {Child[][]} items @returns {Child[]} */
function listed(items) {
  return items.flatMap((item, i) => (i ? [", ", ...item] : item));
}

/** "25.0% → line 12, 75.0% → line 14". @param {Report} report @param {Rates} rates @param {number} file */
export function wayElements(report, { ways }, file, word = "line ") {
  return listed(
    ways.map(({ place, share }) => {
      const end = report.places[place];
      return [
        figureElement(share),
        " → ",
        placeLink(report, end, endText(report, end, file, word)),
      ];
    }),
  );
}

/** Whether there is more to say of it than that it ran. @param {Rates} rates */
export function isTelling({ taken, trips, mispredicts, executions }) {
  return taken.value !== null || trips.value !== null || (mispredicts ?? 0) > executions / 1000;
}

/** All that is known of it, on one line. @param {Report} report @param {Rates & Partial<Branch>} rates @param {number} file */
export function ratesElement(report, rates, file) {
  const { kind, taken, ways, mispredicted, cost, trips, cycles } = rates;
  const what = taken.value === null ? [kind] : ["jumps ", figureElement(taken), " of the time"];
  const items = [
    ways.length ? wayElements(report, rates, file) : what,
    mispredicted.value ? [figureElement(mispredicted), " mispredicted"] : [],
    cost.value && cost.value >= 0.0005 ? ["costing ", figureElement(cost), " of the time"] : [],
    cycles?.value ? [figureElement(cycles), " cycles"] : [],
    trips.value === null ? [] : [figureElement(trips), " trips"],
  ];
  return make("span", "rate", ...listed(items.filter((item) => item.length)));
}
