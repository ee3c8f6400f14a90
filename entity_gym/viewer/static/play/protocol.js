// What the server sends. `_live/messages.py` lists what the page may send back.

/** @import {Choice, Game, Num, Step} from "../types.js" */

/**
 * @typedef {object} Control A choice, or one end of a dimension of a continuous action.
 * @property {string} action
 * @property {number} index The choice, or the dimension.
 * @property {number} sign -1 for the low end, 1 for the high end, and 0 for a choice.
 * @property {string[]} keys The default keys, as `KeyboardEvent.code` names them.
 */

/**
 * @typedef {object} Greeting The first message.
 * @property {string} title
 * @property {Game} game
 * @property {boolean} watching An agent plays.
 * @property {boolean} advised
 * @property {Control[]} controls
 * @property {number} fastestRate
 */

/**
 * @typedef {object} Question What one actor has to choose for one action.
 * @property {string} action
 * @property {number} actor An entity index.
 * @property {Choice} choice What it would do if the step were taken now.
 * @property {Choice | null} advice
 * @property {boolean} open The person has not answered, and there is more than one legal choice.
 * @property {boolean} current Keys and clicks answer this one first.
 */

/**
 * @typedef {object} Orders
 * @property {Question[]} questions
 * @property {boolean[]} usable For each control, whether it is allowed now.
 */

/**
 * @typedef {object} Result
 * @property {Num} reward
 * @property {Num} total
 * @property {boolean} done
 * @property {boolean} truncated
 * @property {[string, Num][]} metrics
 */

/** @typedef {{width: number, height: number, pixels: string}} Picture RGBA bytes in Base64. */

/**
 * @typedef {object} State Every later message. It replaces the one before.
 * @property {number} turn Counts the steps through all episodes.
 * @property {number} episode
 * @property {number} steps Of this episode.
 * @property {number | null} recorded The steps in the recording, if there is one.
 * @property {boolean} realTime
 * @property {boolean} onClock Steps come by themselves, unless the game is paused.
 * @property {boolean} paused
 * @property {number} rate
 * @property {Picture | null} picture
 * @property {string | null} notice Why the last message had no effect.
 * @property {{summary: string, traceback: string} | null} error
 * @property {Step | null} step None if the episode could not start.
 * @property {Result | null} result
 * @property {Orders | null} orders None if an agent plays, or the episode is over.
 */

/** @typedef {(type: string, fields?: object) => void} Send */

export {};
