// Map layers whose tiles are numbers. They are coloured here, so a new colouring needs no request.
import { complain, element } from "./page.js";

const SIDE = 256;
const FEW = 400;
const MANY = 5000;

export async function ask(url, signal, options) {
  try {
    const response = await fetch(url, { signal, headers: { "HX-Request": "true" }, ...options });
    if (response.ok) return response;
    complain(await response.text());
  } catch (error) {
    if (error.name !== "AbortError" && !leaving) complain();
  }
}
let leaving = false;
addEventListener("beforeunload", () => {
  leaving = true;
  setTimeout(() => (leaving = false), 5000);
});

const Tiles = L.GridLayer.extend({
  initialize(url, paint, options) {
    Object.assign(this, { url, paint, canvases: new Set() });
    L.setOptions(this, { updateWhenZooming: false, ...options });
    this.on("tileunload", ({ tile }) => (tile.request.abort(), this.canvases.delete(tile)));
  },
  createTile({ x, y, z }, done) {
    const side = SIDE * (this.options.sharp ? Math.ceil(devicePixelRatio) : 1);
    const canvas = element("canvas", { width: side, height: side, request: new AbortController() });
    ask(`${this.url}/${z}/${x}/${y}`, canvas.request.signal)
      .then((response) => response?.arrayBuffer())
      .then((bytes) => {
        if (!bytes) return;
        canvas.bytes = bytes;
        this.canvases.add(canvas);
        this.paint(canvas);
        done(null, canvas);
      }, () => {});
    return canvas;
  },
  repaint() {
    this.canvases.forEach(this.paint);
  },
});

export const rgb = (hex) => [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));

export function valuesLayer(url, colourOf, zIndex) {
  return new Tiles(url, (canvas) => {
    const [values, image] = [new Float32Array(canvas.bytes), new ImageData(SIDE, SIDE)];
    const { data } = image;
    for (let at = 0; at < values.length; at++) {
      const colour = Number.isNaN(values[at]) ? null : colourOf(values[at]);
      if (!colour) continue;
      data[4 * at] = colour[0];
      data[4 * at + 1] = colour[1];
      data[4 * at + 2] = colour[2];
      data[4 * at + 3] = 255;
    }
    canvas.getContext("2d").putImageData(image, 0, 0);
  }, { zIndex });
}

export function dotsLayer(url, kinds) {
  const total = kinds.reduce((sum, { count, faint }) => sum + (faint ? 0 : count), 0);
  return new Tiles(url, (canvas) => {
    const [rows, pen, scale] = [new Int16Array(canvas.bytes), canvas.getContext("2d"), canvas.width / SIDE];
    const counts = kinds.map(() => 0);
    for (let at = 2; at < rows.length; at += 3) counts[rows[at]]++;
    pen.setTransform(scale, 0, 0, scale, 0, 0);
    pen.clearRect(0, 0, SIDE, SIDE);
    Object.assign(pen, { strokeStyle: "#1c2127", lineWidth: 0.8 });
    let start = 0;
    kinds.forEach(({ colour, faint, hidden, count }, kind) => {
      const end = start + 3 * counts[kind];
      const speck = faint || (count > MANY && counts[kind] > FEW);
      const radius = count > 30 && total > FEW ? 2.8 : 4.2;
      Object.assign(pen, { fillStyle: colour, globalAlpha: faint ? 0.5 : 1 });
      for (let at = start; at < end && !hidden; at += 3) {
        if (speck) {
          pen.fillRect(rows[at] - 1, rows[at + 1] - 1, 3, 3);
          continue;
        }
        pen.beginPath();
        pen.arc(rows[at] + 0.5, rows[at + 1] + 0.5, radius, 0, 2 * Math.PI);
        pen.fill();
        pen.stroke();
      }
      start = end;
    });
  }, { pane: "dots", sharp: true });
}

// Coasts and borders, fetched for the view at the detail that it can show.
export function followBorders(map, url) {
  const lines = L.polyline([], { color: "#6b7682", weight: 0.8, interactive: false }).addTo(map);
  let request;
  async function update() {
    request?.abort();
    request = new AbortController();
    const view = map.getBounds().pad(0.3);
    const box = { west: view.getWest(), south: view.getSouth(), east: view.getEast(), north: view.getNorth() };
    const response = await ask(`${url}/${Math.round(map.getZoom())}?${new URLSearchParams(box)}`, request.signal);
    const bytes = await response?.arrayBuffer().catch(() => {});
    if (!bytes) return;
    const [numbers, parts] = [new Float64Array(bytes), []];
    for (let at = 0; at < numbers.length - 2; at += 2) {
      if (Number.isNaN(numbers[at])) parts.push([]);
      else parts.at(-1).push([numbers[at], numbers[at + 1]]);
    }
    lines.setLatLngs(parts);
  }
  map.on({ moveend: update, unload: () => request.abort() });
  update();
}
