import { button, card, element } from "../dom.js";
import { formatNumber } from "../names.js";

/** @import {Episode, Recording} from "./recording.js" */

/** The games of a recording, sorted by the return of one player. */
export class EpisodeList {
  #list = element("div", "episodes scrolls");
  #games;
  #onPick;
  /** @type {Map<Episode, HTMLButtonElement>} */
  #rows = new Map();

  /**
   * @param {Recording} recording
   * @param {(episode: Episode) => void} onPick
   */
  constructor({ games }, onPick) {
    this.#games = games;
    this.#onPick = onPick;
    const head = ["No.", "Steps", "Return"].map((title) => element("span", "", title));
    this.element = card("Episodes", element("div", "episode faint", ...head), this.#list);
  }

  /** @param {Episode} current */
  show(current) {
    if (!this.#rows.has(current)) {
      const episodes = byReturn(this.#games, current.player);
      this.#rows = new Map(episodes.map((episode) => [episode, this.#rowOf(episode)]));
      this.#list.replaceChildren(...this.#rows.values());
    }
    for (const [episode, row] of this.#rows) row.ariaCurrent = String(episode === current);
  }

  /** @param {Episode} episode */
  #rowOf(episode) {
    const row = button(element("span", "", String(episode.number)), () => this.#onPick(episode));
    const isPartial = episode.ending === "incomplete";
    row.className = "episode";
    row.append(
      element("span", "faint", `${episode.stepNumbers.length}${isPartial ? " so far" : ""}`),
      element("span", "", formatNumber(episode.total)),
    );
    return row;
  }
}

/**
 * One player's episodes, the best first. Incomplete ones come last, since their return is partial.
 * @param {Episode[][]} games
 * @param {number} player
 */
export function byReturn(games, player) {
  /** @param {Episode} episode */
  const rank = ({ total, ending }) => Number(total === "NaN") + 2 * Number(ending === "incomplete");
  return games
    .flat()
    .filter((episode) => episode.player === player)
    .sort((a, b) => rank(a) - rank(b) || Number(b.total) - Number(a.total) || a.number - b.number);
}
