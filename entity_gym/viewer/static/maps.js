// Paint what lies beneath the entities: the board, its maps and its lines.

/** @import {Projection} from "./projection.js" */
/** @import {GridMap} from "./types.js" */

const BOARD = "#282c36";
const MOST_LINES = 40;

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Projection} projection
 * @param {GridMap[]} maps
 */
export function drawGround(pen, projection, maps) {
  const edge = new Path2D();
  edge.roundRect(projection.left, projection.top, projection.width, projection.height, 8);
  pen.save();
  pen.clip(edge);
  pen.fillStyle = BOARD;
  pen.fill(edge);
  for (const map of maps) {
    if (map.pixels === null) drawLayers(pen, projection, map);
    else drawImage(pen, projection, map, map.pixels);
  }
  if (maps.every((map) => map.pixels === null)) drawLines(pen, projection, maps.length > 0);
  for (const map of maps) if (map.coded && projection.scale >= 14) drawCodes(pen, projection, map);
  // Fog is as dark as the page, so the board needs an outline.
  pen.strokeStyle = "#ffffff20";
  pen.lineWidth = 2;
  pen.stroke(edge);
  pen.restore();
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Projection} projection
 * @param {GridMap} map
 */
function drawLayers(pen, projection, { width, height, layers }) {
  const { scale } = projection;
  // A block is smaller than what is beneath it, so that all show.
  const beneath = new Uint8Array(width * height);
  let marks = 0;
  for (const { form, cells, colours } of layers) {
    const corner = Math.PI * (1 / 4 + marks / 2 + Math.floor(marks / 4) / 4);
    if (form === "mark") marks++;
    // One path for each colour, so that no seams show between its cells.
    const paths = colours.map(() => new Path2D());
    cells.forEach((colour, cell) => {
      if (colour < 0) return;
      const x = projection.pixelX(cell % width);
      const y = projection.pixelY(Math.floor(cell / width));
      if (form === "mark") {
        const [dx, dy] = [0.4 * scale * Math.cos(corner), -0.4 * scale * Math.sin(corner)];
        paths[colour].roundRect(
          x + dx - scale / 9,
          y + dy - scale / 9,
          scale / 4.5,
          scale / 4.5,
          scale,
        );
      } else {
        const side = scale * (form === "shade" ? 1 : 0.62 ** beneath[cell]++);
        paths[colour].rect(x - side / 2, y - side / 2, side, side);
      }
    });
    pen.globalAlpha = form === "shade" ? 0.7 : 1;
    paths.forEach((path, colour) => {
      pen.fillStyle = colours[colour];
      pen.fill(path);
    });
  }
  pen.globalAlpha = 1;
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Projection} projection
 * @param {GridMap} map
 * @param {string} pixels
 */
function drawImage(pen, projection, { width, height }, pixels) {
  const rgb = atob(pixels);
  const image = new ImageData(width, height);
  for (let at = 0; at < image.data.length; at++) {
    image.data[at] = at % 4 === 3 ? 255 : rgb.charCodeAt(at - Math.floor(at / 4));
  }
  const source = new OffscreenCanvas(width, height);
  source.getContext("2d")?.putImageData(image, 0, 0);
  pen.save();
  pen.translate(projection.pixelX(-0.5), projection.pixelY(-0.5));
  pen.scale(projection.scale, projection.view.yDown ? projection.scale : -projection.scale);
  pen.imageSmoothingEnabled = false;
  pen.drawImage(source, 0, 0);
  pen.restore();
}

/**
 * The borders of cells. Without cells: whole coordinates if they are few, or else the axes.
 * @param {CanvasRenderingContext2D} pen
 * @param {Projection} projection
 * @param {boolean} hasMaps
 */
function drawLines(pen, projection, hasMaps) {
  const { view, scale, left, top, width, height } = projection;
  if (view.cells ? scale < 6 : hasMaps) return;
  const span = Math.max(width, height) / scale;
  const areFew = view.cells || (view.declared && span > 2 && span <= MOST_LINES);
  /** @type {(from: number, to: number) => number[]} */
  const between = (from, to) => {
    if (!areFew) return [0];
    const first = view.cells ? from : Math.ceil(from);
    return Array.from({ length: Math.ceil(to - first) }, (_, line) => first + line);
  };
  pen.fillStyle = hasMaps ? "#00000038" : "#ffffff14";
  for (const x of between(view.left, view.right)) {
    pen.fillRect(Math.round(projection.pixelX(x) - 0.5), top, 1, height);
  }
  for (const y of between(view.low, view.high)) {
    pen.fillRect(left, Math.round(projection.pixelY(y) - 0.5), width, 1);
  }
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Projection} projection
 * @param {GridMap} map
 */
function drawCodes(pen, projection, { width, layers }) {
  pen.font = `${projection.scale / 2.5}px system-ui, sans-serif`;
  pen.fillStyle = "#f0f0f0";
  layers[0].cells.forEach((code, cell) => {
    const y = projection.pixelY(Math.floor(cell / width));
    pen.fillText(String(code), projection.pixelX(cell % width), y);
  });
}
