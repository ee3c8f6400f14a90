import { drawChoices } from "./choices.js";
import { element } from "./dom.js";
import { drawGround } from "./maps.js";
import { Projection, sidesOf } from "./projection.js";
import { drawRing, drawSprite, INK } from "./sprites.js";

/** @import {Box} from "./projection.js" */
/** @import {Board, Entity, Shown} from "./types.js" */

const RINGS = {
  waiting: { colour: "#f0c850", gap: 2, dashes: [5, 4] },
  target: { colour: "#5cc88c", gap: 2, dashes: [] },
  selected: { colour: INK, gap: 5, dashes: [] },
};
// A click this many pixels beside an entity still hits it.
const SLACK = 6;

/**
 * @param {Entity} entity
 * @param {boolean} showHidden
 */
export function isOnBoard(entity, showHidden) {
  return entity.position !== undefined && (showHidden || !entity.hiddenPosition);
}

/** One board on a canvas. It remembers where it drew each entity. */
export class BoardCanvas {
  canvas = element("canvas", "board");
  /** @type {Map<number, Box>} */
  #boxes = new Map();

  /**
   * @param {Board} board
   * @param {Shown | null} shown Null for a board that has only maps.
   */
  draw({ view, maps }, shown) {
    const { canvas } = this;
    canvas.style.aspectRatio = sidesOf(view).join(" / ");
    const { clientWidth, clientHeight } = canvas;
    const pen = canvas.getContext("2d");
    if (!pen || !clientWidth || !clientHeight) return;
    // Setting the size also clears the canvas.
    canvas.width = Math.round(clientWidth * devicePixelRatio);
    canvas.height = Math.round(clientHeight * devicePixelRatio);
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.textAlign = "center";
    pen.textBaseline = "middle";
    pen.lineJoin = "round";
    const projection = new Projection(view, clientWidth, clientHeight);
    drawGround(pen, projection, maps);
    if (shown) this.#drawEntities(pen, projection, shown);
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {Projection} projection
   * @param {Shown} shown
   */
  #drawEntities(pen, projection, shown) {
    const { entities } = shown.step;
    this.#boxes = boxesOf(projection, shown);
    for (const [index, box] of this.#boxes) {
      const entity = entities[index];
      if (entity.look) drawSprite(pen, entity, entity.look, box, projection.view.yDown);
    }
    for (const [index, box] of this.#boxes) {
      if (shown.targets.has(index)) drawRing(pen, entities[index], box, RINGS.target);
      else if (shown.waiting.has(index)) drawRing(pen, entities[index], box, RINGS.waiting);
      if (shown.selected === index) drawRing(pen, entities[index], box, RINGS.selected);
    }
    drawChoices(pen, shown, this.#boxes);
  }

  /**
   * The entities that a click hits, the topmost first.
   * @param {MouseEvent} event
   */
  hit({ clientX, clientY }) {
    const { left, top } = this.canvas.getBoundingClientRect();
    const [x, y] = [clientX - left, clientY - top];
    /** @param {number} slack */
    const within = (slack) =>
      [...this.#boxes]
        .filter(
          ([, box]) =>
            Math.abs(box.x - x) <= box.wide + slack && Math.abs(box.y - y) <= box.high + slack,
        )
        .map(([index]) => index)
        .reverse();
    const exact = within(0);
    return exact.length ? exact : within(SLACK);
  }

  /** @param {number} index */
  pointOf(index) {
    const box = this.#boxes.get(index);
    const { left, top } = this.canvas.getBoundingClientRect();
    return box ? { x: left + box.x, y: top + box.y } : null;
  }
}

/**
 * By entity index, in the order of drawing: large entities first, so that they cover no others.
 * @param {Projection} projection
 * @param {Shown} shown
 */
function boxesOf(projection, { step, showHidden }) {
  /** @param {Entity} entity */
  const area = ({ extent }) => (extent ? extent[0] * extent[1] : 0);
  const placed = [...step.entities.entries()].filter(([, each]) => isOnBoard(each, showHidden));
  /** @type {Map<number, Box>} */
  const boxes = new Map();
  /** @type {Map<string, number>} */
  const piles = new Map();
  for (const [index, entity] of placed.sort(([, a], [, b]) => area(b) - area(a))) {
    const { position, look, extent } = entity;
    if (!position || !look) continue;
    // One that stands on others is smaller, so that they still show.
    const beneath = piles.get(String(position)) ?? 0;
    if (!extent) piles.set(String(position), beneath + 1);
    boxes.set(index, projection.boxOf(entity, position, look.size * 0.72 ** Math.min(3, beneath)));
  }
  return boxes;
}
