// The keys of the page itself. All others go to the keypad.

/** @import {Keypad} from "./keypad.js" */
/** @import {Greeting, Send, State} from "./protocol.js" */

/**
 * @param {Greeting} greeting
 * @param {Keypad} keypad
 * @param {Send} send
 * @param {() => State} shownState
 */
export function listenToKeys({ advised, watching }, keypad, send, shownState) {
  /**
   * What a key does, if it is one of the page's.
   * @param {string} code
   * @returns {[string, object?] | null}
   */
  function messageOf(code) {
    const { paused, realTime, result, error } = shownState();
    if (code === "Escape" || (code === "Space" && watching)) return ["pause", { on: !paused }];
    if (code.startsWith("Bracket") && !watching) {
      return ["next_actor", { backwards: code === "BracketLeft" }];
    }
    if (!code.endsWith("Enter")) return null;
    if (result?.done || error) return ["new_episode"];
    if (!realTime) return ["step"];
    return advised ? ["follow_adviser", { on: true }] : ["pause", { on: false }];
  }

  addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (!keypad.awaitsKey && belongsToFocus(event)) return;
    const message = keypad.awaitsKey ? null : messageOf(event.code);
    if (message && !event.repeat) send(...message);
    if (message || keypad.keyDown(event)) event.preventDefault();
  });
  addEventListener("keyup", ({ code }) => {
    if (advised && code.endsWith("Enter")) send("follow_adviser", { on: false });
    keypad.release(code);
  });
  // A window without the focus hears of no key that is released.
  addEventListener("blur", () => {
    keypad.releaseAll();
    if (advised) send("follow_adviser", { on: false });
    if (shownState().realTime) send("pause", { on: true });
  });
  // Otherwise Enter and Space would work whatever was clicked last.
  addEventListener("click", ({ detail }) => {
    const focused = document.activeElement;
    if (detail && focused instanceof HTMLElement && !focused.matches("select, [type=number]")) {
      focused.blur();
    }
  });
}

/** @param {KeyboardEvent} event */
function belongsToFocus({ target, code }) {
  if (!(target instanceof Element)) return false;
  if (target.matches("dialog *, select, [type=number]")) return true;
  if (target.matches("[type=range]")) return !code.endsWith("Enter");
  return target.matches("button, input, summary") && /Enter|Space/.test(code);
}
