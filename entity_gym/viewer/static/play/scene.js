// The viewer, joined to the game: clicks go to the server, and its selection comes back.

import { element } from "../dom.js";
import { Viewer } from "../viewer.js";

/** @import {Step} from "../types.js" */
/** @import {Greeting, Picture, Question, Send, State} from "./protocol.js" */

/**
 * @param {Greeting} greeting
 * @param {Send} send
 */
export function makeScene({ game, watching }, send) {
  let turn = 0;
  /** Names the question for which the actor was last selected. */
  let selectedFor = "";
  /** @type {Viewer} */
  const viewer = new Viewer(document.body, game, {
    showHidden: false,
    onClick(entity) {
      viewer.select(entity);
      if (entity !== null && !watching) send("click", { turn, entity });
    },
    onChoose: watching ? undefined : (choice) => send("choose", { turn, ...choice }),
  });
  const canvas = element("canvas", "picture");
  viewer.stage.prepend(canvas);

  /** @param {State} state */
  function show(state) {
    const { step, orders, picture, realTime } = state;
    turn = state.turn;
    canvas.hidden = !picture;
    if (picture) drawPicture(canvas, picture);
    if (!step) return;
    viewer.show(step);
    const questions = orders?.questions ?? [];
    const current = questions.find((question) => question.current);
    if (!current) return;
    // In between, the person may click any entity to see its features.
    const { type, row } = step.entities[current.actor];
    const open = questions.filter((question) => question.open).map(({ actor }) => actor);
    const name = String(realTime ? [type, row] : [turn, current.actor, current.action, open]);
    if (name !== selectedFor) viewer.select(game.types[type].global ? null : current.actor);
    selectedFor = name;
    const targets = targetsOf(step, current);
    if (!realTime || targets.length) viewer.mark({ waiting: realTime ? [] : open, targets });
  }

  return { panel: viewer.panel, show };
}

/**
 * The entities that the actor of a question may select.
 * @param {Step} step
 * @param {Question} question
 */
function targetsOf(step, { actor }) {
  return step.actions.flatMap(({ actors, actees, mask }) => {
    const row = actors.indexOf(actor);
    return row < 0 ? [] : actees.filter((_, choice) => mask?.[row][choice] ?? true);
  });
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Picture} picture
 */
function drawPicture(canvas, { width, height, pixels }) {
  const [bytes, image] = [atob(pixels), new ImageData(width, height)];
  for (let index = 0; index < bytes.length; index++) image.data[index] = bytes.charCodeAt(index);
  Object.assign(canvas, { width, height });
  canvas.getContext("2d")?.putImageData(image, 0, 0);
}
