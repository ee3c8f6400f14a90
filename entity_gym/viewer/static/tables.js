// A table for each type of entity, with its features and what its actors chose.

import { isOnBoard } from "./board.js";
import { card, element } from "./dom.js";
import { chosenText, featureTexts, isLeftOut, shownName } from "./names.js";
import { icon } from "./shapes.js";

/** @import {EntityType, Shown} from "./types.js" */

/**
 * @param {Shown} shown
 * @param {boolean} withPlaced Also list the entities that are on the board.
 */
export function tablesOf(shown, withPlaced) {
  const { game, step, showHidden } = shown;
  /** @type {number[][]} */
  const listed = game.types.map(() => []);
  step.entities.forEach((entity, index) => {
    if (!isLeftOut(shown, index) && (withPlaced || !isOnBoard(entity, showHidden))) {
      listed[entity.type].push(index);
    }
  });
  return game.types.flatMap((type, number) => {
    const isWanted = listed[number].length > 0 || !type.placed;
    return isWanted && !type.global ? [tableOf(shown, type, listed[number])] : [];
  });
}

/**
 * @param {Shown} shown
 * @param {number} index
 */
export function iconOf(shown, index) {
  const { look } = shown.step.entities[index];
  return look && !isLeftOut(shown, index) ? icon(look) : "";
}

/**
 * A button that stands for an entity. The viewer handles its clicks.
 * @param {Shown} shown
 * @param {number} index
 */
export function entityButton(shown, index) {
  const made = element("button", "name", iconOf(shown, index), shownName(shown, index));
  made.dataset.entity = String(index);
  return made;
}

/**
 * @param {Shown} shown
 * @param {EntityType} type
 * @param {number[]} indices
 */
function tableOf(shown, type, indices) {
  if (!indices.length) return card(type.name, element("p", "faint", "None"));
  const asked = new Set(
    indices.flatMap((index) => shown.orders.get(index) ?? []).map((order) => order.space),
  );
  const spaces = shown.game.actions.filter((space) => asked.has(space));
  const picked = new Set(
    [...shown.orders.values()].flat().map(({ actees, choice }) => actees[Number(choice ?? -1)]),
  );
  const head = element(
    "tr",
    "",
    element("th"),
    ...type.features.map((name) => element("th", "", name)),
    ...spaces.map(({ name }) => element("th", "choice", name)),
  );
  const body = element("tbody");
  for (const index of indices) {
    const entity = shown.step.entities[index];
    const choices = spaces.map((space) => {
      const order = shown.orders.get(index)?.find((each) => each.space === space);
      return element("td", "choice", order ? chosenText(shown, order) : "");
    });
    const features = featureTexts(type, entity).map((text) => element("td", "", text));
    const row = element(
      "tr",
      "",
      element("th", "", entityButton(shown, index)),
      ...features,
      ...choices,
    );
    row.dataset.entity = String(index);
    row.classList.toggle("dimmed", entity.hidden === true);
    row.classList.toggle("picked", picked.has(index));
    row.classList.toggle("waiting", shown.waiting.has(index));
    row.classList.toggle("target", shown.targets.has(index));
    row.classList.toggle("selected", shown.selected === index);
    body.append(row);
  }
  const table = element("table", "", element("thead", "", head), body);
  return card(type.name, element("div", "scrolls", table));
}
