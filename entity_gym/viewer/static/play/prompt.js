// Tells the person what the game waits for, or how the episode ended.

import { button, element, update } from "../dom.js";
import { entityName, formatNumber } from "../names.js";

/** @import {Game, Num} from "../types.js" */
/** @import {Greeting, Send, State} from "./protocol.js" */

/**
 * @typedef {object} Prompt
 * @property {string} title
 * @property {string} text
 * @property {[label: string, message: string]} [offer] The button that Enter also works.
 */

/**
 * @param {Greeting} greeting
 * @param {Send} send
 */
export function makePrompt(greeting, send) {
  let message = "";
  const words = element("div", "words");
  const label = element("span");
  const offer = button(label, () => send(message));
  offer.className = "primary";
  offer.append(element("kbd", "", "Enter"));
  const notice = element("p", "error");
  notice.role = "status";

  /** @param {State} state */
  function show(state) {
    const prompt = promptOf(greeting, state);
    update(words, [element("h2", "", prompt.title), element("p", "faint", prompt.text)]);
    update(label, [new Text(prompt.offer?.[0])]);
    message = prompt.offer?.[1] ?? "";
    offer.hidden = !prompt.offer;
    notice.textContent = state.notice;
    notice.hidden = !state.notice;
  }

  return { card: element("section", "card prompt", words, offer), notice, show };
}

/**
 * @param {Greeting} greeting
 * @param {State} state
 * @returns {Prompt}
 */
function promptOf({ game, watching, advised }, state) {
  const { result, orders, paused, error } = state;
  if (error || !result) {
    const text = state.recorded === null ? "" : "The steps so far are recorded.";
    return { title: "The episode has failed", text, offer: ["New episode", "new_episode"] };
  }
  if (result.done) {
    /** @type {[string, Num][]} */
    const figures = [["Return", result.total], ...result.metrics];
    return {
      title: result.truncated ? "The episode is cut off by a limit" : "The episode is over",
      text: figures.map(([name, figure]) => `${name} ${formatNumber(figure)}`).join(" · "),
      offer: ["New episode", "new_episode"],
    };
  }
  if (watching) {
    const text = paused ? "Space goes on, and Enter takes one step." : "Space pauses.";
    return { title: paused ? "Paused" : "Watching", text };
  }
  if (state.realTime) {
    const text = paused ? "Press one of the keys below to play." : "Hold the keys. Esc pauses.";
    const advice = advised ? ` Hold Enter to follow the adviser${adviceOf(game, state)}.` : "";
    return { title: paused ? "Paused" : "Playing", text: text + advice };
  }
  if (!orders?.questions.length) {
    const title = state.onClock ? "The others are on turn" : "Nobody acts";
    return { title, text: "", offer: ["Go on", "step"] };
  }
  const open = orders.questions.filter((question) => question.open).length;
  const follows = advised && open > 0;
  return {
    ...questionOf(game, state, open),
    offer: [follows ? "Accept the advice" : "End turn", "step"],
  };
}

/**
 * What the adviser would have the steered actor do. In real time, that is not its default.
 * @param {Game} game
 * @param {State} state
 */
function adviceOf(game, { orders }) {
  const questions = orders?.questions ?? [];
  const steered = questions.find(({ current }) => current)?.actor;
  const texts = questions.flatMap(({ actor, action, advice }) => {
    if (actor !== steered || advice === null) return [];
    if (Array.isArray(advice)) return advice.map((value) => Number(value).toFixed(1));
    return game.actions.find(({ name }) => name === action)?.labels[advice] ?? [];
  });
  return texts.length ? `: ${texts.join(", ")}` : "";
}

/**
 * @param {Game} game
 * @param {State} state
 * @param {number} open
 */
function questionOf(game, { orders, step }, open) {
  const current = orders?.questions.find((question) => question.current);
  const space = game.actions.find(({ name }) => name === current?.action);
  if (!current || !space || !step) return { title: "", text: "" };
  const actor = step.entities[current.actor];
  const who = actor.hidden ? "A hidden entity" : entityName(game, actor);
  const how = space.kind === "select" ? "Click a target." : "Press a key, or click.";
  return {
    title: space.global ? `Choose ${space.name}` : `${who}: ${space.name}`,
    text: open > 1 ? `${how} ${open} choices left.` : how,
  };
}
