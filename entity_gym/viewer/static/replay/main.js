// The page that `entity-gym replay --html` writes.

import { element } from "../dom.js";
import { formatNumber } from "../names.js";
import { Viewer } from "../viewer.js";
import { byReturn, EpisodeList } from "./episodes.js";
import { readRecording, unpackSteps } from "./recording.js";
import { Timeline } from "./timeline.js";

/** @import {Episode} from "./recording.js" */

const ENDINGS = { over: "", truncated: ", cut off by a limit", incomplete: " so far, incomplete" };

const recording = readRecording();
const { games } = recording;
const first =
  games.flat().find(({ number }) => number === recording.first) ??
  byReturn(games, games[0][0].player)[0];

/** The episode that was last asked for. */
let current = first;
/** @type {Awaited<ReturnType<typeof unpackSteps>> | null} */
let steps = null;

const status = element("span", "status");
const players = element("select");
const list = new EpisodeList(recording, (episode) => open(episode, 0));
const timeline = new Timeline(
  (position) => steps && viewer.show(steps.at(position)),
  first.stepNumbers.length,
);
const main = element("main");
const viewer = new Viewer(main, recording.game);

/**
 * @param {Episode} episode
 * @param {number} stepNumber It opens here, or at the next step that the episode has.
 */
async function open(episode, stepNumber) {
  current = episode;
  const unpacked = await unpackSteps(episode);
  if (current !== episode) return;
  steps = unpacked;
  const { number, total, ending, player, stepNumbers } = episode;
  status.textContent = `Episode ${number} · return ${formatNumber(total)}${ENDINGS[ending]}`;
  players.replaceChildren(
    ...gameOf(episode).map((each) => new Option(`Player ${each.player}`, String(each.player))),
  );
  players.value = String(player);
  list.show(episode);
  const position = stepNumbers.findIndex((each) => each >= stepNumber);
  timeline.load(episode, steps.length, position < 0 ? steps.length : position);
  // With an actor selected, the probabilities show without a click.
  if (viewer.selected === null)
    viewer.select(steps.at(timeline.position).actions[0]?.actors[0] ?? null);
}

/** @param {Episode} episode */
function gameOf(episode) {
  return games.find((game) => game.includes(episode)) ?? [];
}

players.ariaLabel = "Player";
players.hidden = recording.players === 1;
players.addEventListener("change", () => {
  const other = gameOf(current).find(({ player }) => player === Number(players.value));
  // The other player may go on after this one's end. With subsampling, that step is not known.
  const end = recording.subsample === 1 ? current.stepNumbers.length : Infinity;
  if (other) open(other, current.stepNumbers[timeline.position] ?? end);
});

const kept = recording.subsample > 1 ? `; one step in ${recording.subsample} was kept` : "";
const summary = element("span", "faint summary", `This page has ${recording.summary}${kept}`);
const header = element(
  "header",
  "bar",
  element("h1", "", recording.title),
  players,
  status,
  summary,
);
const sidebar = element("nav", "", list.element);
sidebar.hidden = games.length === 1;
main.append(sidebar);
viewer.stage.prepend(timeline.element);
document.title = recording.title;
document.body.append(header, main);
await open(first, 0);
