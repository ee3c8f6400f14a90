import { BoardCanvas } from "./board.js";
import { actorCards, globalCards, legendOf, selectedCards } from "./details.js";
import { element, update } from "./dom.js";
import { tablesOf } from "./tables.js";

/** @import {Game, Marks, Order, Shown, Step} from "./types.js" */

/**
 * @typedef {object} Options
 * @property {boolean} [showHidden] The first state of the switch. Hidden entities then show dimmed.
 * @property {(entity: number | null) => void} [onClick] Called instead of selecting the entity.
 * @property {(choice: {action: string, actor: number, choice: number}) => void} [onChoose] With
 *   it, the allowed choices of the selected entity and of the global entity are buttons.
 */

/** Shows one step of any game. Entities are named by their entity index. */
export class Viewer extends HTMLElement {
  /** The top of the side column, for the page's own controls. */
  panel = element("div", "panel");
  /** Holds the boards and the tables. */
  stage = element("div", "stage");

  #options;
  /** @type {Shown} */
  #shown;
  /** @type {BoardCanvas[]} */
  #boards = [];
  #canvases = element("div", "boards");
  #legend = element("div", "legend");
  #tables = element("div", "tables");
  #cards = element("div", "cards");
  #hiddenSwitch = checkbox("Hidden entities", () => this.#draw());
  #tablesSwitch = checkbox("Tables", () => this.#draw());

  /**
   * @param {Element} parent
   * @param {Game} game
   * @param {Options} options
   */
  constructor(parent, game, options = {}) {
    super();
    const { showHidden = true } = options;
    const step = { entities: [], boards: [], legend: [], actions: [], value: null };
    const marks = { waiting: new Set(), targets: new Set() };
    this.#shown = { game, step, orders: new Map(), selected: null, showHidden, ...marks };
    this.#options = options;
    this.#hiddenSwitch.input.checked = showHidden;
    // It appears with the first hidden entity.
    this.#hiddenSwitch.label.hidden = true;
    this.#tablesSwitch.label.hidden = !game.types.some((type) => type.placed && !type.global);
    const switches = element("div", "switches", this.#hiddenSwitch.label, this.#tablesSwitch.label);
    const caption = element("div", "caption", this.#legend, switches);
    this.stage.append(this.#canvases, caption, this.#tables);
    this.append(this.stage, element("aside", "side", this.panel, this.#cards));
    this.addEventListener("click", (event) => this.#onClick(event));
    parent.append(this);
    new ResizeObserver(() => this.#drawBoards()).observe(this.#canvases);
  }

  get selected() {
    return this.#shown.selected;
  }

  /**
   * The selection moves to the entity of the same type and row. Marks are cleared.
   * @param {Step} step
   */
  show(step) {
    const shown = this.#shown;
    const was = shown.selected === null ? null : shown.step.entities[shown.selected];
    const now = step.entities.findIndex(({ type, row }) => type === was?.type && row === was.row);
    shown.step = step;
    shown.selected = now < 0 ? null : now;
    shown.orders = ordersOf(shown.game, step);
    shown.waiting = new Set();
    shown.targets = new Set();
    if (step.entities.some((entity) => entity.hidden)) this.#hiddenSwitch.label.hidden = false;
    this.#draw();
  }

  /** @param {number | null} index */
  select(index) {
    this.#shown.selected = index;
    this.#draw();
  }

  /**
   * Single out the actors that still need an order, and the entities that may be selected.
   * @param {Partial<Marks>} marks
   */
  mark({ waiting = [], targets = [] }) {
    this.#shown.waiting = new Set(waiting);
    this.#shown.targets = new Set(targets);
    this.#draw();
  }

  /**
   * Where an entity is on the board, in the coordinates of the window.
   * @param {number} index
   */
  pointOf(index) {
    return this.#boards[0]?.pointOf(index) ?? null;
  }

  #draw() {
    const shown = this.#shown;
    const { game, step } = shown;
    shown.showHidden = this.#hiddenSwitch.input.checked;
    const canChoose = this.#options.onChoose !== undefined;
    const tables = tablesOf(shown, this.#tablesSwitch.input.checked);
    const globals = globalCards(shown, canChoose);
    // A game with nothing but global features has them on the stage, which would else be empty.
    const isBare = !step.boards.length && !tables.length;
    update(this.#tables, isBare ? globals : tables);
    update(this.#cards, [
      ...selectedCards(shown, canChoose),
      ...(isBare ? [] : globals),
      ...actorCards(shown),
    ]);
    this.#canvases.classList.toggle(
      "above-tables",
      game.types.some((type) => !type.placed && !type.global),
    );
    update(this.#legend, step.boards.length ? legendOf(step.legend) : []);
    this.#drawBoards();
  }

  #drawBoards() {
    const { boards } = this.#shown.step;
    if (this.#boards.length !== boards.length) {
      this.#boards = boards.map(() => new BoardCanvas());
      this.#canvases.replaceChildren(...this.#boards.map(({ canvas }) => canvas));
    }
    boards.forEach((board, number) => {
      this.#boards[number].draw(board, number === 0 ? this.#shown : null);
    });
  }

  /** @param {MouseEvent} event */
  #onClick(event) {
    const { target } = event;
    if (!(target instanceof Element) || this.panel.contains(target)) return;
    const { onChoose, onClick = (entity) => this.select(entity) } = this.#options;
    const source = target.closest("[data-entity], [data-choice]");
    if (source instanceof HTMLElement) {
      const { entity, action = "", actor, choice } = source.dataset;
      if (entity !== undefined) onClick(Number(entity));
      else onChoose?.({ action, actor: Number(actor), choice: Number(choice) });
    } else if (target === this.#boards[0]?.canvas) {
      onClick(this.#meant(this.#boards[0].hit(event)));
    }
  }

  /**
   * Of the entities under a click, marked ones come first. Clicking again gives the next one.
   * @param {number[]} hits
   */
  #meant(hits) {
    const { targets, waiting, selected } = this.#shown;
    const marked = [targets, waiting].map((marks) => hits.filter((index) => marks.has(index)));
    const candidates = marked.find((each) => each.length) ?? hits;
    return candidates[(candidates.indexOf(selected ?? -1) + 1) % candidates.length] ?? null;
  }
}

customElements.define("entity-viewer", Viewer);

/**
 * @param {string} text
 * @param {() => void} onChange
 */
function checkbox(text, onChange) {
  const input = element("input");
  input.type = "checkbox";
  input.addEventListener("change", onChange);
  return { input, label: element("label", "switch", input, text) };
}

/**
 * @param {Game} game
 * @param {Step} step
 */
function ordersOf(game, step) {
  /** @type {Map<number, Order[]>} */
  const orders = new Map();
  for (const space of game.actions) {
    const action = step.actions.find(({ name }) => name === space.name);
    action?.actors.forEach((actor, row) => {
      const order = {
        space,
        actor,
        actees: action.actees,
        allowed: action.mask?.[row] ?? null,
        choice: action.choices?.[row] ?? null,
        probabilities: action.probabilities?.[row] ?? null,
      };
      orders.set(actor, [...(orders.get(actor) ?? []), order]);
    });
  }
  return orders;
}
