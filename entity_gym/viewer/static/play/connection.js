// The socket to the game.

import { button, element } from "../dom.js";

/** @import {Greeting, Send, State} from "./protocol.js" */

// `_live/server.py` has the same codes.
const ENDED = 4000;
const REPLACED = 4001;

/**
 * Connect, and draw the newest state once for each frame of the screen.
 * @param {(greeting: Greeting, send: Send) => (state: State) => void} start Builds the page, and
 *   returns what draws a state.
 */
export function connect(start) {
  const socket = new WebSocket(`ws://${location.host}${location.pathname}socket`);
  /** @type {Send} */
  const send = (type, fields = {}) => {
    if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify({ type, ...fields }));
  };
  /** @type {((state: State) => void) | null} */
  let show = null;
  let frame = 0;
  socket.addEventListener("message", ({ data }) => {
    if (!show) {
      show = start(JSON.parse(data), send);
      return;
    }
    cancelAnimationFrame(frame);
    frame = requestAnimationFrame(() => show?.(JSON.parse(data)));
  });
  socket.addEventListener("close", ({ code }) => showDisconnected(code));
}

/** @param {number} code */
function showDisconnected(code) {
  const reload = () => location.reload();
  const dialog = element("dialog", "card");
  if (code === ENDED) {
    dialog.append("The game has ended. You can close this tab.");
  } else if (code === REPLACED) {
    dialog.append("The game is open in another tab.", button("Play here", reload));
  } else {
    dialog.append("The connection to the game is lost.", button("Connect again", reload));
  }
  // Escape would show a page that looks alive, and is not.
  dialog.addEventListener("close", () => dialog.showModal());
  document.body.append(dialog);
  dialog.showModal();
}
