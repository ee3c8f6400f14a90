// The JSON that `_describing.py` and `_scenes.py` write.

/** @typedef {number | "NaN" | "Infinity" | "-Infinity"} Num `Number` turns it into a number. */
/** @typedef {[number, number]} Pair */

/**
 * @typedef {object} Game
 * @property {EntityType[]} types
 * @property {ActionSpace[]} actions
 */

/**
 * @typedef {object} EntityType
 * @property {string} name
 * @property {string[]} features
 * @property {(string[] | null)[]} labels For each feature, its labels if it is a category.
 * @property {boolean} placed Its entities go on the board.
 * @property {boolean} global Its one entity has the global features and takes the global actions.
 */

/**
 * @typedef {object} ActionSpace
 * @property {string} name
 * @property {"categorical" | "select" | "continuous"} kind
 * @property {boolean} global
 * @property {string[]} labels Of the choices, or of the dimensions.
 * @property {Num[]} low
 * @property {Num[]} high
 */

/**
 * @typedef {object} Step
 * @property {Entity[]} entities A position in this list is an entity index.
 * @property {Board[]} boards The first has the entities.
 * @property {LegendGroup[]} legend
 * @property {Action[]} actions Those that have actors.
 * @property {Num | null} value The return that the agent predicts.
 */

/**
 * @typedef {object} Entity
 * @property {number} type An index into the game's types.
 * @property {number} row Its position among the entities of its type.
 * @property {Num[]} features
 * @property {Look | null} look Null for a global entity without features.
 * @property {Pair} [position]
 * @property {Pair} [extent] Half its width and height.
 * @property {number} [heading] In radians.
 * @property {true} [hidden] The policy does not see it.
 * @property {true} [hiddenPosition] It is hidden, or its anchor is.
 */

/** @typedef {{shape: string, colour: string, marks: string[], size: number}} Look */

/** @typedef {number | Num[]} Choice An index into the labels or the actees, or continuous values. */

/**
 * @typedef {object} Action
 * @property {string} name
 * @property {number[]} actors Entity indices.
 * @property {number[]} actees Entity indices. Only a select-entity action has any.
 * @property {boolean[][] | null} mask For each actor, the choices that are allowed.
 * @property {(Choice | null)[] | null} choices For each actor.
 * @property {Num[][] | null} probabilities For each actor and choice. NaN if it is not known.
 */

/** @typedef {{view: View, maps: GridMap[]}} Board */

/**
 * @typedef {object} View The outer edges of a board.
 * @property {number} left
 * @property {number} right
 * @property {number} low
 * @property {number} high
 * @property {boolean} yDown
 * @property {boolean} cells The board is made of unit cells, centred on whole coordinates.
 * @property {boolean} declared The edges are those of the world.
 */

/**
 * @typedef {object} GridMap
 * @property {string} name
 * @property {number} width
 * @property {number} height
 * @property {Layer[]} layers
 * @property {string | null} pixels If the map is an image, its RGB bytes in base64.
 * @property {boolean} coded The first layer holds codes, which show as digits.
 */

/**
 * @typedef {object} Layer
 * @property {"tile" | "block" | "mark" | "shade"} form
 * @property {number[]} cells Row by row, an index into the colours, or -1.
 * @property {string[]} colours
 */

/** @typedef {{title: string, keys: {label: string, colour: string, shape: string}[]}} LegendGroup */

/** @typedef {{waiting: number[], targets: number[]}} Marks */

/**
 * @typedef {object} Shown All that the parts of the viewer draw.
 * @property {Game} game
 * @property {Step} step
 * @property {Map<number, Order[]>} orders By the entity index of the actor.
 * @property {number | null} selected
 * @property {Set<number>} waiting
 * @property {Set<number>} targets
 * @property {boolean} showHidden
 */

/**
 * @typedef {object} Order What one action asks of one actor, and its answer.
 * @property {ActionSpace} space
 * @property {number} actor
 * @property {number[]} actees
 * @property {boolean[] | null} allowed
 * @property {Choice | null} choice
 * @property {Num[] | null} probabilities
 */

export {};
