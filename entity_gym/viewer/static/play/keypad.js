// A button for each control, which shows its keys. The buttons also serve to change the keys.

import { button, card, element, update } from "../dom.js";
import { Bindings, keyName } from "./bindings.js";

/** @import {Control, Greeting, Send, State} from "./protocol.js" */

export class Keypad {
  card;
  #send;
  #bindings;
  /** @type {State | null} */
  #state = null;
  /** @type {Map<string, number>} The control that each held key or pointer works. */
  #held = new Map();
  #editing = false;
  /** @type {number | null} The control that gets the next key. */
  #awaiting = null;
  #buttons;
  #hint = element("p", "hint faint");
  #edit = button("Change keys", () => this.#setEditing(!this.#editing));
  #reset = button("Restore defaults", () => {
    this.#bindings.reset();
    this.#setEditing(false);
  });

  /**
   * @param {Greeting} greeting
   * @param {Send} send
   */
  constructor(greeting, send) {
    const { game, controls } = greeting;
    this.#send = send;
    this.#bindings = new Bindings(greeting);
    this.#buttons = controls.map((control, number) =>
      this.#makeButton(number, labelOf(greeting, control)),
    );
    const groups = game.actions.flatMap(({ name }) => {
      const own = this.#buttons.filter((_, number) => controls[number].action === name);
      const row = element("div", "keys", ...own.map(({ made }) => made));
      return own.length ? [element("div", "", element("h3", "", name), row)] : [];
    });
    const footer = element("div", "keys small", this.#edit, this.#reset);
    this.card = card("Keys", ...groups, this.#hint, footer);
    this.card.classList.add("keypad");
    this.card.hidden = !controls.length;
  }

  /** @param {State} state */
  show(state) {
    this.#state = state;
    this.#draw();
  }

  /**
   * Returns whether the key is one of the keypad's.
   * @param {KeyboardEvent} event
   */
  keyDown({ code, repeat, shiftKey }) {
    if (this.#awaiting !== null) {
      if (code === "Escape" || this.#bindings.bind(this.#awaiting, code)) this.#awaiting = null;
      this.#draw();
      return true;
    }
    const control = this.#bindings.controlOf(code);
    if (control !== null && !repeat && !this.#editing) this.#press(code, control, shiftKey);
    return control !== null;
  }

  get awaitsKey() {
    return this.#awaiting !== null;
  }

  /** @param {string} holder A key's code, or a pointer. */
  release(holder) {
    const control = this.#held.get(holder);
    if (control === undefined) return;
    this.#held.delete(holder);
    if (![...this.#held.values()].includes(control)) this.#send("release", { control });
    this.#draw();
  }

  releaseAll() {
    for (const holder of [...this.#held.keys()]) this.release(holder);
  }

  /**
   * @param {string} holder
   * @param {number} control
   * @param {boolean} forAll
   */
  #press(holder, control, forAll) {
    this.#held.set(holder, control);
    this.#send("press", { control, for_all: forAll });
    this.#draw();
  }

  /**
   * @param {number} control
   * @param {string} label
   */
  #makeButton(control, label) {
    const keys = element("span", "caps");
    const made = element("button", "key", keys, element("span", "", label));
    made.addEventListener("pointerdown", ({ pointerId, shiftKey, button }) => {
      if (this.#editing || !this.#state?.realTime || button !== 0) return;
      made.setPointerCapture(pointerId);
      this.#press(`pointer ${pointerId}`, control, shiftKey);
    });
    made.addEventListener("lostpointercapture", ({ pointerId }) => {
      this.release(`pointer ${pointerId}`);
    });
    // A click without `detail` comes from the keyboard, so no pointer has pressed the button.
    made.addEventListener("click", ({ shiftKey, detail }) => {
      if (this.#editing) this.#awaiting = control;
      else if (!detail || !this.#state?.realTime) this.#press("click", control, shiftKey);
      this.release("click");
      this.#draw();
    });
    return { made, keys };
  }

  /** @param {boolean} editing */
  #setEditing(editing) {
    this.#editing = editing;
    this.#awaiting = null;
    if (editing && this.#state?.realTime) this.#send("pause", { on: true });
    this.#draw();
  }

  #draw() {
    const { orders = null, realTime = false } = this.#state ?? {};
    const held = [...this.#held.values()];
    this.#buttons.forEach(({ made, keys }, control) => {
      const names = control === this.#awaiting ? ["…"] : this.#bindings.keysOf(control);
      const caps = names.map((code) => element("kbd", "", keyName(code)));
      const usable = this.#editing || (orders?.usable[control] ?? false);
      update(keys, caps);
      // In real time, a key may be held until its choice is allowed again.
      made.disabled = !usable && !(realTime && orders);
      made.classList.toggle("unusable", !usable);
      made.classList.toggle("held", held.includes(control) || control === this.#awaiting);
    });
    this.#edit.textContent = this.#editing ? "Done" : "Change keys";
    this.#reset.hidden = !this.#editing;
    const hint = this.#hintParts();
    update(this.#hint, [element("span", "", ...hint)]);
    this.#hint.hidden = !hint.length;
  }

  #hintParts() {
    if (this.#awaiting !== null) return ["Press the new key. Esc, Enter, Tab, [ and ] are taken."];
    if (this.#editing) return ["Click what you want another key for."];
    if (new Set(this.#state?.orders?.questions.map(({ actor }) => actor)).size < 2) return [];
    const [shift, previous, next] = ["Shift", "[", "]"].map((key) => element("kbd", "", key));
    return [shift, " for all units. ", previous, " ", next, " selects another."];
  }
}

/**
 * @param {Greeting} greeting
 * @param {Control} control
 */
function labelOf({ game }, { action, index, sign }) {
  const label = game.actions.find(({ name }) => name === action)?.labels[index];
  return `${label}${["\u00a0−", "", "\u00a0+"][sign + 1]}`;
}
