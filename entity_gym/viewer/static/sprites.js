// Paint entities, and the rings that single some of them out.

import { pathOf } from "./shapes.js";

/** @import {Box} from "./projection.js" */
/** @import {Entity, Look} from "./types.js" */

export const DARK = "#14161c";
export const INK = "#f0f0f0";
const HIDDEN_OPACITY = 0.3;
const POINTER = new Path2D("M1 0L0 .62V-.62z");

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Entity} entity
 * @param {Look} look
 * @param {Box} box
 * @param {boolean} yDown
 */
export function drawSprite(pen, entity, look, box, yDown) {
  const { x, y, wide, high } = box;
  const size = Math.min(wide, high);
  pen.globalAlpha = entity.hidden ? HIDDEN_OPACITY : 1;
  if (entity.extent) {
    const path = new Path2D();
    path.roundRect(-wide, -high, 2 * wide, 2 * high, Math.min(3, size / 2));
    paint(pen, path, look.colour, x, y, 1, 0);
  } else {
    paint(pen, pathOf(look.shape), look.colour, x, y, size, 0);
  }
  if (entity.heading !== undefined) {
    const angle = yDown ? entity.heading : -entity.heading;
    const [cos, sin] = [Math.cos(angle), Math.sin(angle)];
    const edge = entity.extent ? Math.min(wide / Math.abs(cos), high / Math.abs(sin)) : size * 0.9;
    const length = Math.min(Math.max(5, size * 0.9), 14);
    paint(pen, POINTER, INK, x + edge * cos, y + edge * sin, length, angle);
  }
  const dot = Math.min(Math.max(4, size * 0.7), 14);
  look.marks.forEach((colour, number) => {
    paint(pen, pathOf("mark"), colour, x + wide * 0.7 - number * dot * 1.1, y - high * 0.7, dot, 0);
  });
  pen.globalAlpha = 1;
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Entity} entity
 * @param {Box} box
 * @param {{colour: string, gap: number, dashes: number[]}} ring
 */
export function drawRing(pen, entity, { x, y, wide, high }, { colour, gap, dashes }) {
  const [across, up] = [wide, high].map((half) => half * (entity.extent ? 1 : 1.15) + gap);
  pen.beginPath();
  pen.roundRect(x - across, y - up, 2 * across, 2 * up, entity.extent ? gap + 2 : across);
  pen.setLineDash(dashes);
  pen.strokeStyle = colour;
  pen.lineWidth = 2;
  pen.stroke();
  pen.setLineDash([]);
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {number} x The tip.
 * @param {number} y
 * @param {number} angle
 * @param {string} colour
 */
export function drawArrowhead(pen, x, y, angle, colour) {
  const length = 9;
  const [baseX, baseY] = [x - length * Math.cos(angle), y - length * Math.sin(angle)];
  paint(pen, POINTER, colour, baseX, baseY, length, angle);
}

/**
 * A dark outline keeps a shape apart from what is beneath it.
 * @param {CanvasRenderingContext2D} pen
 * @param {Path2D} path
 * @param {string} colour
 * @param {number} x
 * @param {number} y
 * @param {number} size
 * @param {number} angle
 */
function paint(pen, path, colour, x, y, size, angle) {
  pen.save();
  pen.translate(x, y);
  pen.rotate(angle);
  pen.scale(size, size);
  pen.strokeStyle = DARK;
  pen.lineWidth = 2.5 / size;
  pen.stroke(path);
  pen.fillStyle = colour;
  pen.fill(path, "evenodd");
  pen.restore();
}
