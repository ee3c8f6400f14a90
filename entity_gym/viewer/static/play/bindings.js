// Which keys work which control. The browser remembers the changes for each game.

/** @import {Greeting} from "./protocol.js" */

/** The page has its own use for these. */
const RESERVED = /^(Enter|NumpadEnter|Escape|Tab|Bracket.*|(Shift|Control|Alt|Meta).*|)$/;
/** @type {Record<string, string>} */
const SYMBOLS = { ArrowUp: "↑", ArrowDown: "↓", ArrowLeft: "←", ArrowRight: "→" };

/** @param {string} code */
export function keyName(code) {
  return SYMBOLS[code] ?? code.replace(/^(Key|Digit)/, "");
}

export class Bindings {
  #defaults;
  #storageKey;
  /** @type {string[][]} The keys of each control. */
  #keys;

  /** @param {Greeting} greeting */
  constructor({ title, game, controls }) {
    this.#defaults = controls.map((control) => control.keys);
    // With the labels in the name, a game whose actions have changed starts from the defaults.
    const actions = game.actions.map(({ name, kind, labels }) => [name, kind, labels]);
    this.#storageKey = `entity-gym keys ${JSON.stringify([title, actions])}`;
    const stored = localStorage.getItem(this.#storageKey);
    this.#keys = stored ? JSON.parse(stored) : this.#defaults;
  }

  /** @param {number} control */
  keysOf(control) {
    return this.#keys[control];
  }

  /** @param {string} code */
  controlOf(code) {
    const control = this.#keys.findIndex((keys) => keys.includes(code));
    return control < 0 ? null : control;
  }

  /**
   * Make a key the only one of a control, and take it from any other. False if it is reserved.
   * @param {number} control
   * @param {string} code
   */
  bind(control, code) {
    if (RESERVED.test(code)) return false;
    this.#keys = this.#keys.map((keys, each) =>
      each === control ? [code] : keys.filter((key) => key !== code),
    );
    localStorage.setItem(this.#storageKey, JSON.stringify(this.#keys));
    return true;
  }

  reset() {
    this.#keys = this.#defaults;
    localStorage.removeItem(this.#storageKey);
  }
}
