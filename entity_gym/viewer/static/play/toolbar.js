// The title, the score, and the controls of the clock.

import { button, element, update } from "../dom.js";
import { formatNumber } from "../names.js";

/** @import {Greeting, Send, State} from "./protocol.js" */

/**
 * @param {Greeting} greeting
 * @param {Send} send
 */
export function makeToolbar({ title, watching, fastestRate }, send) {
  let paused = false;
  const score = element("div", "score");

  const mode = element("select", "", new Option("Turn-based"), new Option("Real time"));
  mode.ariaLabel = "Mode";
  mode.hidden = watching;
  mode.addEventListener("change", () => {
    send("real_time", { on: mode.selectedIndex === 1 });
    mode.blur();
  });

  const rate = element("input");
  Object.assign(rate, { type: "number", min: 1, max: fastestRate, required: true });
  rate.addEventListener("change", () => {
    if (rate.reportValidity()) send("rate", { rate: rate.valueAsNumber });
  });
  rate.addEventListener("keydown", ({ key }) => {
    if (key === "Enter") rate.blur();
  });
  const rateLabel = element("label", "switch", rate, "steps/s");

  const pause = button("Pause", () => send("pause", { on: !paused }));
  pause.className = "pause";
  const step = button("Step", () => send("step"));

  const picture = element("input");
  picture.type = "checkbox";
  picture.addEventListener("change", () => send("picture", { on: picture.checked }));

  const controls = element(
    "div",
    "controls",
    mode,
    rateLabel,
    pause,
    step,
    element("label", "switch", picture, "render()"),
    button("New episode", () => send("new_episode")),
    button("Quit", () => send("quit")),
  );

  /** @param {State} state */
  function show(state) {
    paused = state.paused;
    update(score, figuresOf(state));
    if (document.activeElement !== mode) mode.selectedIndex = state.realTime ? 1 : 0;
    if (document.activeElement !== rate) rate.valueAsNumber = state.rate;
    picture.checked = state.picture !== null;
    const hasClock = watching || state.realTime || paused;
    for (const each of [rateLabel, pause, step]) each.hidden = !hasClock;
    pause.textContent = paused ? "Play" : "Pause";
    pause.disabled = !state.onClock;
    step.disabled = !state.onClock || !paused;
  }

  return { bar: element("header", "bar", element("h1", "", title), controls, score), show };
}

/** @param {State} state */
function figuresOf({ episode, steps, result, step, recorded }) {
  const figures = {
    Episode: episode,
    Step: steps,
    Reward: result?.reward,
    Return: result?.total,
    Value: step?.value,
    Recorded: recorded,
  };
  return Object.entries(figures).flatMap(([name, figure]) => {
    if (figure === null || figure === undefined) return [];
    const shown = element("b", "", formatNumber(figure));
    shown.dataset.figure = name;
    return [element("span", "", `${name} `, shown)];
  });
}
