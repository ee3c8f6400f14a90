// The JSON that `_replay.py` and `_episodes.py` put in the page.

/** @import {Game, Num, Step} from "../types.js" */

/**
 * @typedef {object} Recording
 * @property {string} title
 * @property {string} summary Which episodes of the trace the page holds.
 * @property {Game} game
 * @property {number} subsample One step in this many was kept.
 * @property {number} players
 * @property {number | null} first The episode that was asked for.
 * @property {Episode[][]} games The episodes of each game, one for each player.
 */

/**
 * @typedef {object} Episode
 * @property {number} number
 * @property {number} player
 * @property {Num} total
 * @property {"over" | "truncated" | "incomplete"} ending
 * @property {number[]} stepNumbers For each frame. The final observation may follow the frames.
 * @property {Num[]} rewards What each frame's actions paid, or NaN.
 * @property {Num[] | null} values What the agent predicted in each frame, or NaN.
 * @property {string} packedSteps A line of JSON for each step, compressed and in base64.
 */

/** @returns {Recording} */
export function readRecording() {
  return JSON.parse(document.getElementById("recording")?.textContent ?? "");
}

/**
 * Steps are parsed as they are needed, since a long episode has millions of entities.
 * @param {Episode} episode
 * @returns {Promise<{length: number, at: (position: number) => Step}>}
 */
export async function unpackSteps({ packedSteps }) {
  const bytes = Uint8Array.from(atob(packedSteps), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  const lines = (await new Response(stream).text()).trimEnd().split("\n");
  return { length: lines.length, at: (position) => JSON.parse(lines[position]) };
}
