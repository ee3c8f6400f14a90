/** @import {Entity, Pair, View} from "./types.js" */

/** @typedef {{x: number, y: number, wide: number, high: number}} Box A centre and half sides. */

/** From the game's plane to the pixels of a canvas, with the view in its middle. */
export class Projection {
  /**
   * @param {View} view
   * @param {number} width
   * @param {number} height
   */
  constructor(view, width, height) {
    const [across, up] = sidesOf(view);
    this.view = view;
    this.scale = Math.min(width / across, height / up);
    /** Of an entity that has no extent. */
    this.radius = Math.max(3, radiusIn(view) * this.scale);
    this.width = (view.right - view.left) * this.scale;
    this.height = (view.high - view.low) * this.scale;
    this.left = (width - this.width) / 2;
    this.top = (height - this.height) / 2;
  }

  /** @param {number} x */
  pixelX(x) {
    return this.left + (x - this.view.left) * this.scale;
  }

  /** @param {number} y */
  pixelY(y) {
    return this.top + (this.view.yDown ? y - this.view.low : this.view.high - y) * this.scale;
  }

  /**
   * An entity that is beyond the edges shows small at the edge.
   * @param {Entity} entity
   * @param {Pair} position
   * @param {number} size
   * @returns {Box}
   */
  boxOf({ extent }, [x, y], size) {
    const { left, right, low, high } = this.view;
    const nearestX = Math.min(Math.max(x, left), right);
    const nearestY = Math.min(Math.max(y, low), high);
    const radius = this.radius * size;
    if (
      Math.abs(x - nearestX) > (extent?.[0] ?? 0) ||
      Math.abs(y - nearestY) > (extent?.[1] ?? 0)
    ) {
      const small = radius / 2;
      return { x: this.pixelX(nearestX), y: this.pixelY(nearestY), wide: small, high: small };
    }
    const [wide, tall] = extent?.map((half) => Math.max(1.5, half * this.scale)) ?? [
      radius,
      radius,
    ];
    return { x: this.pixelX(x), y: this.pixelY(y), wide, high: tall };
  }
}

/**
 * The width and height to make room for. Without cells, an entity can be right on the edge.
 * @param {View} view
 */
export function sidesOf(view) {
  const margin = view.cells ? 0 : 3 * radiusIn(view);
  return [view.right - view.left + margin, view.high - view.low + margin];
}

/** @param {View} view */
function radiusIn(view) {
  const span = Math.max(view.right - view.left, view.high - view.low) || 1;
  return view.cells ? Math.max(Math.min(0.34, span / 16), span / 100) : span / 40;
}
