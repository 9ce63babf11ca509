// The interactive map: its legend, threshold slider, values on click, and drawing by hand.
import { ask, dotsLayer, followBorders, rgb, valuesLayer } from "./layers.js";
import { $, element } from "./page.js";
import { followTimelines } from "./timeline.js";

const GROUND = rgb("#ffffff");
const CUT = [[0, "unsuitable", "#dfe3e6"], [1, "suitable", "#0b7a5f"]];
const AREA = "#e8590c";
let map;
let last = {};

const swatch = (colour, shape = "") => element("i", { className: shape, style: `background:${colour}` });
const classKeys = (classes) => classes.map(([, name, colour]) => element("span", {}, swatch(colour), name));

export function showMap(atlas, actions) {
  if (map) Object.assign(last, { centre: map.getCenter(), zoom: map.getZoom() });
  map?.remove();
  map = null;
  if (!atlas) return;
  const scene = JSON.parse(atlas.dataset.scene);
  const options = { preferCanvas: true, maxZoom: 18, minZoom: 1, zoomSnap: 0.25, zoomAnimation: false, doubleClickZoom: !$("[data-draw]") };
  map = L.map($(".map", atlas), options);
  map.attributionControl.setPrefix("Leaflet").addAttribution("Natural Earth");
  map.createPane("dots").style.cssText = "z-index:450;pointer-events:none";
  // A new preview of the same place keeps the view, so that a change is easy to see.
  const box = L.latLngBounds(scene.box);
  if (last.box?.equals(box, 0.05 * (box.getEast() - box.getWest()))) map.setView(last.centre, last.zoom);
  else map.fitBounds(box, { maxZoom: 13, padding: [12, 12] });
  last.box = box;
  L.control.scale({ imperial: false }).addTo(map);
  followBorders(map, `${scene.url}/borders`);
  if (scene.ground) valuesLayer(`${scene.url}/overlays/${scene.overlays.length}`, () => GROUND, 1).addTo(map);

  const [legend, key] = [$(".legend", atlas), element("span", { className: "scale" })];
  legend.append(key);
  addDots(scene, legend);
  if (scene.outlines.length) {
    L.polyline(scene.outlines, { color: AREA, weight: 2, dashArray: "7 5", interactive: false }).addTo(map);
    legend.append(element("span", {}, swatch(AREA, "line"), "Calibration area"));
  }
  if (scene.ground && !scene.overlays.length) legend.append(element("span", {}, swatch("#fff"), "Covered by the layers"));
  const picker = $("#overlay");
  if (scene.overlays.length) {
    const show = overlays(atlas, scene, key, actions);
    if (picker) picker.value = Math.max(scene.overlays.indexOf(last.overlay), 0);
    picker?.addEventListener("change", show);
    if (picker) followTimelines($(".timeline", atlas), scene.timelines, picker);
    show();
  }
  $("[data-whole]", atlas).onclick = () => map.fitBounds(scene.whole);

  const drawing = $("[data-draw]") && drawingTool(actions.onPolygon);
  const pick = (place) => (drawing?.active ? drawing.add(place) : describe(scene, place, picker?.value ?? 0, actions));
  map.on("click", ({ latlng }) => pick(latlng));
  map.on("keypress", ({ originalEvent: { key, target } }) => key === "Enter" && target.matches(".map") && pick(map.getCenter()));
}

function addDots(scene, legend) {
  // A crowd of dots would hide the raster under it.
  for (const dots of scene.dots) dots.hidden = scene.overlays.length > 0 && dots.count > 1000 && !dots.faint;
  const layer = dotsLayer(`${scene.url}/dots`, scene.dots).addTo(map);
  for (const label of new Set(scene.dots.filter(({ count }) => count).map((dots) => dots.label))) {
    const alike = scene.dots.filter((dots) => dots.label === label);
    const onchange = ({ target }) => {
      for (const dots of alike) dots.hidden = !target.checked;
      layer.repaint();
    };
    const text = alike.length > 1 ? label : `${label} (${alike[0].count.toLocaleString("en")})`;
    const box = element("input", { type: "checkbox", checked: !alike[0].hidden, onchange });
    legend.append(element("label", {}, box, swatch(alike[0].colour, "dot"), text));
  }
}

function overlays(atlas, scene, scale, { onThreshold }) {
  const [own, tool] = [map, $(".threshold", atlas)];
  const [cut, slider] = [$("[type=checkbox]", tool), $("[type=range]", tool)];
  const cutColours = CUT.map(([, , colour]) => rgb(colour));
  let layer, key, colourOf, threshold;

  function recolour() {
    const hasThreshold = "threshold" in key;
    if (hasThreshold) {
      const origin = threshold === key.threshold ? " (the model's)" : "";
      const km2 = key.km2 && Number(key.km2[Math.round(1000 * threshold)].toPrecision(2)).toLocaleString("en");
      const area = km2 ? `about ${km2} km² suitable ${key.where}` : "no area, as the model does not beat chance";
      $("output", tool).value = `${threshold.toFixed(3)}${origin}: ${area}`;
    }
    const query = hasThreshold && cut.checked ? `?threshold=${threshold}` : "";
    Object.assign($(".file", atlas), { href: key.file ? key.file + query : "", hidden: !key.file });
    if (hasThreshold && cut.checked) {
      colourOf = (value) => cutColours[Number(value >= threshold)];
      scale.replaceChildren(...classKeys(CUT));
    } else if (key.classes) {
      const colours = new Map(key.classes.map(([code, , colour]) => [code, rgb(colour)]));
      colourOf = (value) => colours.get(value);
      scale.replaceChildren(...classKeys(key.classes));
    } else {
      const [{ ramp }, [low, high]] = [key, key.limits];
      colourOf = (value) => ramp[Math.max(0, Math.min(255, Math.round((255 * (value - low)) / (high - low || 1))))];
      const stops = ramp.filter((_, at) => at % 17 === 0).map((colour) => `rgb(${colour})`);
      scale.replaceChildren(element("span", {}, key.ticks[0], swatch(`linear-gradient(90deg,${stops})`, "ramp"), key.ticks[1]));
    }
    layer?.repaint();
  }

  cut.onchange = recolour;
  slider.oninput = () => {
    [cut.checked, threshold] = [true, slider.valueAsNumber];
    last.slid = { file: key.file, threshold };
    recolour();
  };
  $("button", tool).onclick = () => onThreshold(key.kept_as + slider.value);
  return async () => {
    const picked = () => $("#overlay")?.value ?? 0;
    const index = picked();
    const url = `${scene.url}/overlays/${index}`;
    const found = await (await ask(url))?.json();
    if (!found || own !== map || index !== picked()) return;
    layer?.remove();
    // A new preview of the same map, as after Keep it, leaves the slider where it was.
    const slid = found.file && last.slid?.file === found.file ? last.slid : null;
    [key, threshold, last.overlay, scene.whole] = [found, slid?.threshold ?? found.threshold, scene.overlays[index], found.box];
    if (!layer) cut.checked = Boolean(slid);
    [tool.hidden, slider.value, $(".note", atlas).textContent] = [!("threshold" in key), threshold, key.note];
    recolour();
    layer = valuesLayer(url, (value) => colourOf(value), 2).addTo(map);
  };
}

async function describe(scene, place, overlay, { canReview }) {
  const own = map;
  const query = new URLSearchParams({ longitude: place.lng, latitude: place.lat, overlay });
  const found = await (await ask(`${scene.url}/at/${Math.round(map.getZoom())}?${query}`))?.json();
  if (!found || own !== map) return;
  const where = `Longitude ${place.wrap().lng.toFixed(4)}, latitude ${place.lat.toFixed(4)}`;
  const rows = found.values.map(([title, value]) => element("tr", {}, element("td", {}, title), element("td", { className: "n" }, value)));
  const records = found.records.map(({ Row, Species, Fate, Why, Decide: verb }) => {
    const button = element("button", { ariaLabel: `${verb} row ${Row}` }, verb);
    Object.assign(button.dataset, { review: verb?.toLowerCase(), row: Row });
    const text = element("span", {}, element("b", {}, `Row ${Row}`), ` ${Species ?? ""}: ${Fate}${Why ? `; ${Why}` : ""}`);
    return element("div", { className: "record" }, text, canReview && verb ? button : "");
  });
  const content = element("div", {}, element("b", {}, where), element("table", {}, ...rows), ...records);
  L.popup({ maxHeight: 240, maxWidth: 340, autoPanPadding: [50, 10] }).setLatLng(place).setContent(content).openOn(map);
}

function drawingTool(onPolygon) {
  const [button, hint] = [$("[data-draw]"), $(".hint")];
  const sketch = L.polygon([], { color: "#0072b2", weight: 2, interactive: false }).addTo(map);
  const marks = L.layerGroup().addTo(map);
  // An unfinished drawing outlasts the map, which each preview makes anew.
  const tool = (last.drawing ??= { active: false, corners: [] });
  function update() {
    sketch.setLatLngs(tool.corners);
    marks.clearLayers();
    for (const place of tool.corners) L.circleMarker(place, { radius: 4, color: "#0072b2", interactive: false }).addTo(marks);
    button.textContent = !tool.active ? "Draw an area" : tool.corners.length < 3 ? "Cancel drawing" : "Finish the area";
    button.className = tool.corners.length < 3 ? "" : "primary";
    hint.textContent = tool.active ? "Click the map at each corner." : "";
    map.getContainer().classList.toggle("drawing", tool.active);
  }
  tool.add = (place) => {
    tool.corners.push(place);
    update();
  };
  button.onclick = () => {
    const ring = [...tool.corners, tool.corners[0]];
    if (tool.corners.length >= 3) onPolygon(`POLYGON((${ring.map(({ lng, lat }) => `${lng.toFixed(5)} ${lat.toFixed(5)}`).join(", ")}))`);
    Object.assign(tool, { active: !tool.active, corners: [] });
    update();
  };
  update();
  return tool;
}
