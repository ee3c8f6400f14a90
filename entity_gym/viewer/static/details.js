// The cards beside the board: the selected entity, the global entity, the actors and the legend.

import { shareOf } from "./choices.js";
import { card, element } from "./dom.js";
import {
  choiceName,
  chosenText,
  featureTexts,
  formatNumber,
  formatPercent,
  isLeftOut,
  shownName,
} from "./names.js";
import { icon } from "./shapes.js";
import { entityButton, iconOf } from "./tables.js";

/** @import {Entity, LegendGroup, Order, Shown} from "./types.js" */

const MOST_ACTORS = 30;

/**
 * @param {Shown} shown
 * @param {boolean} canChoose Allowed choices are buttons.
 */
export function selectedCards(shown, canChoose) {
  const { game, step, selected } = shown;
  if (selected === null || game.types[step.entities[selected].type].global) return [];
  return entityCards(shown, selected, canChoose);
}

/**
 * @param {Shown} shown
 * @param {boolean} canChoose
 */
export function globalCards(shown, canChoose) {
  const index = shown.step.entities.findIndex(({ type }) => shown.game.types[type].global);
  return index < 0 ? [] : entityCards(shown, index, canChoose);
}

/**
 * Each actor, and what it chose.
 * @param {Shown} shown
 */
export function actorCards(shown) {
  const { game, step, orders } = shown;
  const actors = [...orders].filter(([index]) => !game.types[step.entities[index].type].global);
  if (!actors.length || (actors.length === 1 && actors[0][0] === shown.selected)) return [];
  const rows = actors.slice(0, MOST_ACTORS).map(([index, own]) => {
    const chosen = own.map((order) => chosenText(shown, order)).filter(Boolean);
    return element(
      "li",
      "",
      entityButton(shown, index),
      element("span", "faint", chosen.join(", ")),
    );
  });
  if (actors.length > MOST_ACTORS) {
    rows.push(element("li", "faint", `and ${actors.length - MOST_ACTORS} more`));
  }
  return [card("Actors", element("ul", "actors scrolls", ...rows))];
}

/** @param {LegendGroup[]} groups */
export function legendOf(groups) {
  return groups.map(({ title, keys }) =>
    element(
      "div",
      "group",
      title ? element("span", "faint", keys.length ? `${title}:` : title) : "",
      ...keys.map((key) => element("span", "", icon(key), key.label)),
    ),
  );
}

/**
 * @param {Shown} shown
 * @param {number} index
 * @param {boolean} canChoose
 */
function entityCards(shown, index, canChoose) {
  const entity = shown.step.entities[index];
  const orders = shown.orders.get(index) ?? [];
  const isGlobal = shown.game.types[entity.type].global;
  if (isGlobal && !entity.features.length && !orders.length) return [];
  const title = element(
    "h2",
    "",
    entity.position || !isGlobal ? iconOf(shown, index) : "",
    shownName(shown, index),
    entity.hidden ? element("span", "tag", "hidden") : "",
  );
  const actions = orders.map((order) =>
    element(
      "div",
      "action",
      element(
        "h3",
        "",
        order.space.name,
        order.space.kind === "select" ? ` ${chosenText(shown, order)}` : "",
      ),
      optionsOf(shown, order, canChoose),
    ),
  );
  const className = `card ${isGlobal ? "global" : "inspector"}`;
  const features = isLeftOut(shown, index) ? "" : featuresOf(shown, entity);
  return [element("section", className, title, ...actions, features)];
}

/**
 * @param {Shown} shown
 * @param {Entity} entity
 */
function featuresOf({ game }, entity) {
  const type = game.types[entity.type];
  const rows = featureTexts(type, entity).map((text, feature) =>
    element("div", "", element("dt", "", type.features[feature]), element("dd", "", text)),
  );
  return element("dl", "features", ...rows);
}

/**
 * @param {Shown} shown
 * @param {Order} order
 * @param {boolean} canChoose
 */
function optionsOf(shown, order, canChoose) {
  const { space, choice } = order;
  const list = element("div", "options scrolls");
  if (space.kind === "continuous") {
    space.labels.forEach((label, dimension) => {
      const value = Array.isArray(choice) ? choice[dimension] : null;
      const share = value === null ? Number.NaN : shareOf(space, dimension, value);
      list.append(option("div", label, share, value === null ? "" : formatNumber(value)));
    });
    return list;
  }
  const count = space.kind === "select" ? order.actees.length : space.labels.length;
  for (let number = 0; number < count; number++) {
    const isMasked = order.allowed?.[number] === false;
    const probability = Number(order.probabilities?.[number]);
    // An agent that ignores the mask should be seen to.
    const notes = [
      isMasked ? "masked" : "",
      isMasked && !probability ? "" : formatPercent(probability),
    ];
    const name = choiceName(shown, order, number);
    const row = option(canChoose ? "button" : "div", name, probability, notes.join(" ").trim());
    row.classList.toggle("masked", isMasked);
    row.classList.toggle("chosen", choice === number);
    if (row instanceof HTMLButtonElement) {
      row.disabled = isMasked;
      Object.assign(row.dataset, { action: space.name, actor: order.actor, choice: number });
    }
    list.append(row);
  }
  return list;
}

/**
 * @param {"div" | "button"} tag
 * @param {string} name
 * @param {number} share How far the bar behind the row is filled, or NaN.
 * @param {string} note
 */
function option(tag, name, share, note) {
  const bar = element("progress");
  bar.value = Number.isFinite(share) ? share : 0;
  bar.ariaHidden = "true";
  return element(tag, "option", bar, element("span", "label", name), element("span", "note", note));
}
