import { button, element, svg } from "../dom.js";
import { Strip } from "./chart.js";

/** @import {Episode} from "./recording.js" */

const SPEEDS = [1, 2, 4, 8, 15, 30, 60, 120];
const SYMBOLS = {
  Play: "M3 1L11 6L3 11z",
  Pause: "M2 1h3v10H2zM7 1h3v10H7z",
  "Previous step": "M2 2h1.5v8H2zM10 2L4 6L10 10z",
  "Next step": "M8.5 2H10v8H8.5zM2 2L8 6L2 10z",
};

/** The position in an episode, and all that moves it: buttons, a slider, keys and a clock. */
export class Timeline {
  #onSeek;
  #slider = element("input");
  #speed = element("select");
  #play = button("", () => this.#toggle());
  #where = element("span", "where");
  #chart = element("div", "chart");
  /** @type {Strip[]} */
  #strips = [];
  /** @type {number[]} */
  #stepNumbers = [];
  /** @type {number | null} */
  #animation = null;

  /**
   * @param {(position: number) => void} onSeek
   * @param {number} typicalLength Long episodes start at a higher speed.
   */
  constructor(onSeek, typicalLength) {
    this.#onSeek = onSeek;
    this.#slider.type = "range";
    this.#slider.ariaLabel = "Step";
    this.#slider.addEventListener("input", () => this.#jump(this.position));
    this.#speed.ariaLabel = "Speed";
    this.#speed.append(...SPEEDS.map((speed) => new Option(`${speed} / s`, String(speed))));
    this.#speed.value = typicalLength > 200 ? "15" : "4";
    this.#play.className = "primary";
    const back = button("", () => this.#jump(this.position - 1));
    const on = button("", () => this.#jump(this.position + 1));
    label(back, "Previous step");
    label(on, "Next step");
    const buttons = element("div", "buttons", back, this.#play, on, this.#speed);
    const track = element("div", "strip", this.#where, this.#slider);
    this.element = element(
      "section",
      "card timeline",
      buttons,
      element("div", "tracks", track, this.#chart),
    );
    this.#pause();
    addEventListener("keydown", (event) => this.#onKey(event));
  }

  get position() {
    return this.#slider.valueAsNumber;
  }

  get #last() {
    return Number(this.#slider.max);
  }

  /**
   * @param {Episode} episode
   * @param {number} length With the final observation, if the episode has it.
   * @param {number} position
   */
  load({ stepNumbers, rewards, values }, length, position) {
    /** @param {number} to */
    const jump = (to) => this.#jump(to);
    this.#stepNumbers = stepNumbers;
    this.#slider.max = String(length - 1);
    this.#strips = [new Strip("Reward", rewards, length, jump)];
    if (values?.some((value) => value !== "NaN"))
      this.#strips.push(new Strip("Value", values, length, jump));
    this.#chart.replaceChildren(...this.#strips.map((strip) => strip.element));
    this.#seek(position);
  }

  /** @param {number} to */
  #jump(to) {
    this.#pause();
    this.#seek(to);
  }

  /** @param {number} to The slider keeps it within the episode. */
  #seek(to) {
    this.#slider.valueAsNumber = to;
    const { position } = this;
    const number = this.#stepNumbers[position];
    this.#where.textContent = number === undefined ? "Final" : `Step ${number}`;
    for (const strip of this.#strips) strip.show(position);
    this.#onSeek(position);
  }

  #toggle() {
    if (this.#animation !== null) return this.#pause();
    if (this.position === this.#last) this.#seek(0);
    label(this.#play, "Pause");
    let before = performance.now();
    let due = 0;
    // The clock decides the position, so a slow screen skips steps and keeps the speed.
    const tick = () => {
      const now = performance.now();
      // No frames come while the tab is hidden. That time does not count.
      due += Math.min(1, (now - before) / 1000) * Number(this.#speed.value);
      before = now;
      if (due >= 1) this.#seek(this.position + Math.floor(due));
      due %= 1;
      if (this.position === this.#last) this.#pause();
      else this.#animation = requestAnimationFrame(tick);
    };
    this.#animation = requestAnimationFrame(tick);
  }

  #pause() {
    if (this.#animation !== null) cancelAnimationFrame(this.#animation);
    this.#animation = null;
    label(this.#play, "Play");
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const { key, target } = event;
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const stride = event.shiftKey ? 10 : 1;
    const to = {
      ArrowLeft: this.position - stride,
      ArrowRight: this.position + stride,
      Home: 0,
      End: this.#last,
    }[key];
    // A checkbox and a menu have no other key than Space. A button still has Enter.
    const needsSpace = target instanceof Element && target.matches("select, [type=checkbox]");
    if (to !== undefined) this.#jump(to);
    else if (key === " " && !needsSpace) this.#toggle();
    else return;
    event.preventDefault();
  }
}

/**
 * @param {HTMLButtonElement} control
 * @param {keyof typeof SYMBOLS} name
 */
function label(control, name) {
  control.ariaLabel = name;
  control.title = name;
  control.replaceChildren(svg("svg", { viewBox: "0 0 12 12" }, svg("path", { d: SYMBOLS[name] })));
}
