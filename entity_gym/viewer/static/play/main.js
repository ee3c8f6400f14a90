// The page of `entity-gym play --web`. The server holds all state; the page shows it.

import { element, update } from "../dom.js";
import { connect } from "./connection.js";
import { listenToKeys } from "./keyboard.js";
import { Keypad } from "./keypad.js";
import { makePrompt } from "./prompt.js";
import { makeScene } from "./scene.js";
import { makeSliders } from "./sliders.js";
import { makeToolbar } from "./toolbar.js";

/** @import {State} from "./protocol.js" */

connect((greeting, send) => {
  document.title = `${greeting.title} · Entity Gym`;
  const toolbar = makeToolbar(greeting, send);
  const failure = makeFailure();
  document.body.append(toolbar.bar, failure.card);
  const scene = makeScene(greeting, send);
  const prompt = makePrompt(greeting, send);
  const sliders = makeSliders(greeting.game, send);
  const keypad = new Keypad(greeting, send);
  scene.panel.append(prompt.card, ...sliders.map(({ card }) => card), keypad.card);
  document.body.append(prompt.notice);
  document.body.hidden = true;

  /** @type {State} */
  let shown;
  return (state) => {
    if (!shown) listenToKeys(greeting, keypad, send, () => shown);
    shown = state;
    document.body.hidden = false;
    for (const part of [toolbar, failure, prompt, ...sliders, keypad, scene]) part.show(state);
  };
});

function makeFailure() {
  const [summary, traceback] = [element("summary", "error"), element("pre", "scrolls")];
  const card = element("details", "failure", summary, traceback);
  card.role = "alert";

  /** @param {State} state */
  function show({ error }) {
    card.hidden = !error;
    update(summary, [new Text(error?.summary)]);
    update(traceback, [new Text(error?.traceback)]);
  }

  return { card, show };
}
