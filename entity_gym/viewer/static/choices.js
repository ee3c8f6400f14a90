// Paint what the actors chose: a line to a target, a label, or a gauge for each dimension.

import { isLeftOut } from "./names.js";
import { DARK, drawArrowhead, INK } from "./sprites.js";

/** @import {Box} from "./projection.js" */
/** @import {ActionSpace, Num, Order, Shown} from "./types.js" */

// Labels for more actors would cover the board, so then only the selected actor has one.
const MOST_LABELS = 40;
const LONGEST_LABEL = 24;
const LABEL_HEIGHT = 16;
const GAUGE = { width: 26, height: 3, most: 6 };

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Shown} shown
 * @param {Map<number, Box>} boxes By entity index, for the entities on the board.
 */
export function drawChoices(pen, shown, boxes) {
  const { step, orders, selected } = shown;
  const actors = [...boxes].filter(([index]) => orders.has(index));
  // An actor without a place is in a table below the board, so its line comes from there.
  const below = { x: pen.canvas.clientWidth / 2, y: pen.canvas.clientHeight, wide: 0, high: 0 };
  for (const [index, own] of orders) {
    if (isLeftOut(shown, index)) continue;
    const colour = index === selected ? INK : (step.entities[index].look?.colour ?? INK);
    for (const { space, actees, choice } of own) {
      const target =
        space.kind === "select" && choice !== null && boxes.get(actees[Number(choice)]);
      if (target) drawLine(pen, boxes.get(index) ?? below, target, colour);
    }
  }
  /** @type {Box[]} */
  const taken = [];
  actors.sort(([a], [b]) => Number(b === selected) - Number(a === selected));
  for (const [index, box] of actors) {
    if (actors.length <= MOST_LABELS || index === selected) {
      drawCaption(pen, box, orders.get(index) ?? [], taken);
    }
  }
}

/**
 * An actor that selects itself gets a loop.
 * @param {CanvasRenderingContext2D} pen
 * @param {Box} from
 * @param {Box} to
 * @param {string} colour
 */
function drawLine(pen, from, to, colour) {
  const angle = Math.atan2(to.y - from.y, to.x - from.x);
  const [cos, sin] = [Math.cos(angle), Math.sin(angle)];
  const distance = Math.hypot(to.x - from.x, to.y - from.y);
  const start = Math.min(from.wide, from.high, distance / 4);
  const end = distance - Math.min(to.wide, to.high, distance / 4);
  pen.beginPath();
  if (distance < 1) {
    pen.arc(from.x - from.wide * 0.8, from.y - from.high * 0.8, 5, 0, 2 * Math.PI);
  } else {
    pen.moveTo(from.x + start * cos, from.y + start * sin);
    pen.lineTo(from.x + (end - 6) * cos, from.y + (end - 6) * sin);
  }
  pen.strokeStyle = `${DARK}99`;
  pen.lineWidth = 4;
  pen.stroke();
  pen.strokeStyle = colour;
  pen.lineWidth = 2;
  pen.stroke();
  if (distance >= 1) drawArrowhead(pen, from.x + end * cos, from.y + end * sin, angle, colour);
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Box} box
 * @param {Order[]} orders
 * @param {Box[]} taken The labels so far.
 */
function drawCaption(pen, box, orders, taken) {
  const labels = [];
  let top = box.y + box.high + 4;
  for (const { space, choice } of orders) {
    if (Array.isArray(choice)) top = drawGauges(pen, box.x, top, space, choice);
    else if (choice !== null && space.kind === "categorical") labels.push(space.labels[choice]);
  }
  if (!labels.length) return;
  const whole = labels.join(" · ");
  const text = whole.length > LONGEST_LABEL ? `${whole.slice(0, LONGEST_LABEL - 1)}…` : whole;
  pen.font = "500 11px system-ui, sans-serif";
  const [wide, high] = [pen.measureText(text).width / 2 + 5, LABEL_HEIGHT / 2];
  const x = Math.min(Math.max(box.x, wide), pen.canvas.clientWidth - wide);
  // It touches its actor from below, so that in a crowd it is clear whose label it is.
  const y = Math.min(top + high - 4 - Math.min(6, box.high / 3), pen.canvas.clientHeight - high);
  /** @param {Box} other */
  const overlaps = (other) =>
    Math.abs(other.x - x) < other.wide + wide && Math.abs(other.y - y) < 2 * high;
  if (taken.some(overlaps)) return;
  taken.push({ x, y, wide, high });
  pen.beginPath();
  pen.roundRect(x - wide, y - high, 2 * wide, 2 * high, high);
  pen.fillStyle = `${DARK}d0`;
  pen.fill();
  pen.fillStyle = INK;
  pen.fillText(text, x, y + 0.5);
}

/**
 * Each gauge is filled from zero to the value.
 * @param {CanvasRenderingContext2D} pen
 * @param {number} centre
 * @param {number} top
 * @param {ActionSpace} space
 * @param {Num[]} values
 * @returns {number} Where the gauges end.
 */
function drawGauges(pen, centre, top, space, values) {
  const { width, height, most } = GAUGE;
  const left = centre - width / 2;
  let y = top;
  values.slice(0, most).forEach((value, dimension) => {
    const [zero, share] = [0, value].map((each) => shareOf(space, dimension, each));
    pen.fillStyle = `${DARK}d0`;
    pen.fillRect(left - 1, y - 1, width + 2, height + 2);
    pen.fillStyle = INK;
    pen.fillRect(
      left + Math.min(zero, share) * width,
      y,
      Math.max(1, Math.abs(share - zero) * width),
      height,
    );
    y += height + 2;
  });
  return y + 8;
}

/**
 * Where a value lies between the bounds of its dimension, from 0 to 1.
 * @param {ActionSpace} space
 * @param {number} dimension
 * @param {Num} value
 */
export function shareOf(space, dimension, value) {
  const [low, high] = [Number(space.low[dimension]), Number(space.high[dimension])];
  if (!Number.isFinite(high - low)) return (1 + Math.tanh(Number(value))) / 2;
  return Math.min(1, Math.max(0, (Number(value) - low) / (high - low || 1)));
}
