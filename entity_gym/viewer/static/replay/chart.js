// Reward and value over the steps of an episode. Each has a strip with a scale of its own.

import { element, svg } from "../dom.js";
import { formatNumber } from "../names.js";

/** @import {Num} from "../types.js" */

export class Strip {
  #reading = element("output");
  #cursor = svg("line", { class: "cursor", y1: 0, y2: 1 });
  #numbers;

  /**
   * @param {"Reward" | "Value"} name Rewards are bars, and values are a line.
   * @param {Num[]} series
   * @param {number} length The number of positions, which may include a final observation.
   * @param {(position: number) => void} onSeek
   */
  constructor(name, series, length, onSeek) {
    this.#numbers = series.map(Number);
    const finite = this.#numbers.filter(Number.isFinite);
    const low = finite.reduce((a, b) => Math.min(a, b), 0);
    const high = finite.reduce((a, b) => Math.max(a, b), 0);
    /** @param {number} number */
    const y = (number) => (high === low ? 0.5 : 0.94 - (0.88 * (number - low)) / (high - low));
    const marks = this.#numbers.map((number, x) => {
      if (!Number.isFinite(number)) return "";
      if (name === "Reward") return number ? `M${x} ${y(0)}V${y(number)}` : "";
      return `${Number.isFinite(this.#numbers[x - 1]) ? "L" : "M"}${x} ${y(number)}h0`;
    });
    /** @param {number} x */
    const isLoss = (x) => name === "Reward" && this.#numbers[x] < 0;
    const last = Math.max(1, length - 1);
    const plot = svg(
      "svg",
      { viewBox: `0 0 ${last} 1`, preserveAspectRatio: "none", role: "img" },
      svg("title", {}, `${name}, on a scale from ${formatNumber(low)} to ${formatNumber(high)}`),
      svg("path", { class: "zero", d: `M0 ${y(0)}H${last}` }),
      svg("path", { class: "series", d: marks.filter((_, x) => !isLoss(x)).join("") }),
      svg("path", { class: "series loss", d: marks.filter((_, x) => isLoss(x)).join("") }),
      this.#cursor,
    );
    plot.addEventListener("click", ({ clientX }) => {
      const { left, width } = plot.getBoundingClientRect();
      onSeek(Math.round(((clientX - left) / width) * last));
    });
    const label = element("div", "reading", element("span", "faint", name), this.#reading);
    this.element = element("div", `strip ${name.toLowerCase()}`, label, plot);
  }

  /** @param {number} position */
  show(position) {
    const number = this.#numbers[position] ?? Number.NaN;
    this.#reading.textContent = Number.isNaN(number) ? "–" : formatNumber(number);
    for (const end of ["x1", "x2"]) this.#cursor.setAttribute(end, String(position));
  }
}
