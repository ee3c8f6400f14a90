// Inputs for the continuous actions of one actor, in a turn-based game.

import { card, element } from "../dom.js";

/** @import {Game, Num} from "../types.js" */
/** @import {Send, State} from "./protocol.js" */

/**
 * A card for each continuous action.
 * @param {Game} game
 * @param {Send} send
 */
export function makeSliders(game, send) {
  const spaces = game.actions.filter(({ kind }) => kind === "continuous");
  return spaces.map(({ name, labels, low, high }) => {
    let asked = { turn: 0, actor: 0 };
    const rows = labels.map((label, index) => makeRow(label, low[index], high[index]));
    const made = card(name, ...rows.map(({ row }) => row));
    made.addEventListener("change", () => {
      if (!rows.every(({ number }) => number.reportValidity())) return;
      const choice = rows.map(({ number }) => number.valueAsNumber);
      send("choose", { ...asked, action: name, choice });
    });

    /** @param {State} state */
    function show({ turn, orders, realTime }) {
      const questions = orders?.questions ?? [];
      const actor = questions.find(({ current }) => current)?.actor;
      const question = questions.find((each) => each.actor === actor && each.action === name);
      made.hidden = realTime || !question;
      if (made.hidden || !Array.isArray(question?.choice)) return;
      const isSame = turn === asked.turn && question.actor === asked.actor;
      asked = { turn, actor: question.actor };
      question.choice.forEach((value, index) => {
        const { row, slider, number } = rows[index];
        if (isSame && row.contains(document.activeElement)) return;
        slider.valueAsNumber = number.valueAsNumber = Number(value);
      });
    }

    return { card: made, show };
  });
}

/**
 * @param {string} label
 * @param {Num} low
 * @param {Num} high
 */
function makeRow(label, low, high) {
  const [slider, number] = ["range", "number"].map((type) => {
    const input = Object.assign(element("input"), { type, step: "any", ariaLabel: label });
    if (Number.isFinite(low)) input.min = String(low);
    if (Number.isFinite(high)) input.max = String(high);
    return input;
  });
  number.required = true;
  number.addEventListener("keydown", ({ key }) => {
    if (key === "Enter") number.blur();
  });
  slider.hidden = !(Number.isFinite(low) && Number.isFinite(high));
  slider.addEventListener("input", () => {
    const rounded = Number(slider.valueAsNumber.toPrecision(3));
    number.valueAsNumber = Math.min(Math.max(rounded, Number(low)), Number(high));
  });
  const row = element("div", "dimension", element("span", "faint", label), slider, number);
  return { row, slider, number };
}
