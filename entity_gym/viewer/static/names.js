// Entities, numbers and choices in words.

/** @import {Entity, EntityType, Game, Num, Order, Shown} from "./types.js" */

/** @param {Num} value */
export function formatNumber(value) {
  const number = Number(value);
  if (Math.abs(number) === Infinity) return number > 0 ? "∞" : "-∞";
  if (Number.isSafeInteger(number)) return String(number);
  return String(Number(number.toPrecision(Math.abs(number) < 1e4 ? 4 : 6)));
}

/** @param {Num} probability */
export function formatPercent(probability) {
  const percent = 100 * Number(probability);
  if (Number.isNaN(percent)) return "";
  // Rounding must not make a choice look impossible, or certain.
  if (percent > 0 && percent < 0.1) return "<0.1%";
  if (percent > 99.9 && percent < 100) return ">99.9%";
  return `${percent.toFixed(1)}%`;
}

/**
 * @param {Game} game
 * @param {Entity} entity
 */
export function entityName(game, entity) {
  const type = game.types[entity.type];
  return type.global ? "Global" : `${type.name} ${entity.row}`;
}

/**
 * While hidden entities are left out, a name would give away their type.
 * @param {Shown} shown
 * @param {number} index
 */
export function shownName(shown, index) {
  if (isLeftOut(shown, index)) return "Hidden entity";
  return entityName(shown.game, shown.step.entities[index]);
}

/**
 * @param {Shown} shown
 * @param {number} index
 */
export function isLeftOut({ step, showHidden }, index) {
  return !showHidden && step.entities[index].hidden === true;
}

/**
 * A category shows as its label, unless its value is out of range.
 * @param {EntityType} type
 * @param {Entity} entity
 */
export function featureTexts(type, entity) {
  return entity.features.map(
    (value, feature) => type.labels[feature]?.[Number(value)] ?? formatNumber(value),
  );
}

/**
 * @param {Shown} shown
 * @param {Order} order
 * @param {number} choice
 */
export function choiceName(shown, { space, actees }, choice) {
  return space.kind === "select" ? shownName(shown, actees[choice]) : space.labels[choice];
}

/**
 * @param {Shown} shown
 * @param {Order} order
 */
export function chosenText(shown, order) {
  const { choice, space } = order;
  if (choice === null) return "";
  if (Array.isArray(choice)) return choice.map(formatNumber).join(", ");
  return `${space.kind === "select" ? "→ " : ""}${choiceName(shown, order, choice)}`;
}
