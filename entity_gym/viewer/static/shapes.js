// The outlines of the shapes that `rendering/_palette.py` names, for a radius of 1.

import { svg } from "./dom.js";

/** @import {Look} from "./types.js" */

/** @param {number} r */
const circle = (r) => `M${-r} 0a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0z`;
/** @param {number} r */
const square = (r) => `M${-r} ${-r}H${r}V${r}H${-r}z`;

/** @type {Record<string, string>} */
const OUTLINES = {
  disc: circle(0.92),
  square: square(0.8),
  diamond: "M0 -1.08L1.08 0L0 1.08L-1.08 0z",
  triangle: "M0 -1L1 .78H-1z",
  plus: "M-.36 -1H.36V-.36H1V.36H.36V1H-.36V.36H-1V-.36H-.36z",
  ring: circle(0.95) + circle(0.45),
  cross:
    "M0 -.5L.45 -.95L.95 -.45L.5 0L.95 .45L.45 .95L0 .5L-.45 .95L-.95 .45L-.5 0L-.95 -.45L-.45 -.95z",
  frame: square(0.85) + square(0.42),
  mark: circle(0.5),
};
const PATHS = new Map(Object.entries(OUTLINES).map(([name, path]) => [name, new Path2D(path)]));
const SQUARE = new Path2D(OUTLINES.square);

/**
 * A shape without an outline of its own, such as a box or a swatch, is a square.
 * @param {string} shape
 */
export function pathOf(shape) {
  return PATHS.get(shape) ?? SQUARE;
}

/** @param {Pick<Look, "shape" | "colour">} look */
export function icon({ shape, colour }) {
  const path = svg("path", { d: OUTLINES[shape] ?? OUTLINES.square, fill: colour });
  return svg("svg", { class: `icon ${shape}`, viewBox: "-1.15 -1.15 2.3 2.3" }, path);
}
