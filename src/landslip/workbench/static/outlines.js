// The vectors on the map: outlines by status, checked ground, and ground that was not seen.

import { map, toLatLng, toLatLngs, toggle, view } from "./map.js";
import { colourOf } from "./page.js";
import { get } from "./server.js";
import { correcting, store, update, watch } from "./store.js";

/** For each key, its outline and its layer. */
const drawn = new Map();
const [polygons, dots, checked, unseen] = [0, 0, 0, 0].map(() => L.layerGroup());

map.createPane("ground").style.zIndex = 350;
const below = { renderer: L.canvas({ pane: "ground", padding: 0.25 }), interactive: false };

function styleOf({ key, status }) {
  const selected = store.selected.has(key);
  const hidden = selected && store.tool === "reshape";
  return {
    color: colourOf(status || "unchecked"),
    weight: selected ? 1.8 : 1.3,
    opacity: hidden ? 0 : 1,
    dashArray: status === "rejected" ? "4 4" : null,
    fillOpacity: 0,
  };
}

/** A pale rim around the selection, which leaves the ground inside in plain sight. */
const halo = L.polygon([], { ...below, color: "#fff", weight: 4, opacity: 1, fill: false });

function restyle() {
  for (const { outline, layer } of drawn.values()) {
    const style = styleOf(outline);
    if (Object.keys(style).some((name) => layer.options[name] !== style[name]))
      layer.setStyle(style);
  }
  const rimmed = store.tool === "reshape" ? [] : [...store.selected.values()];
  halo.setLatLngs(rimmed.flatMap((outline) => toLatLngs(outline.polygons)));
}

function draw(outline) {
  const known = drawn.get(outline.key);
  const layer = known?.layer ?? L.polygon([]).addTo(polygons);
  if (!known)
    layer.on("click", (event) => (event.originalEvent.outline = drawn.get(outline.key).outline));
  layer.setLatLngs(toLatLngs(outline.polygons)).setStyle(styleOf(outline));
  drawn.set(outline.key, { outline, layer });
  if (store.selected.has(outline.key)) store.selected.set(outline.key, outline);
}

function erase(key) {
  if (drawn.has(key)) polygons.removeLayer(drawn.get(key).layer);
  drawn.delete(key);
}

export const latest = (outline) => drawn.get(outline.key)?.outline ?? outline;

/** Show a change at once. The next view confirms it, or corrects it. */
export function patch({ outlines, gone = [] }) {
  outlines.forEach(draw);
  gone.forEach((key) => (erase(key), store.selected.delete(key)));
  update({ selected: new Map(store.selected) });
}

function hatching(state) {
  const tile = Object.assign(document.createElement("canvas"), { width: 10, height: 10 });
  const pen = tile.getContext("2d");
  pen.fillStyle = "#0c0f1340";
  pen.fillRect(0, 0, 10, 10);
  pen.strokeStyle = colourOf(state);
  pen.stroke(new Path2D(state === "cloud" ? "M-1 11L11-1" : "M-1-1L11 11"));
  return pen.createPattern(tile, "repeat");
}

function drawGround(ground) {
  checked.clearLayers();
  unseen.clearLayers();
  for (const [state, shapes] of Object.entries(ground)) {
    const look =
      state === "checked"
        ? { color: colourOf("confirmed"), opacity: 0.7, fillOpacity: 0.07 }
        : { color: colourOf(state), opacity: 0.7, fillColor: hatching(state), fillOpacity: 0.8 };
    L.polygon(toLatLngs(shapes), { ...below, weight: 1, ...look }).addTo(
      state === "checked" ? checked : unseen,
    );
  }
}

/** Thousands of them are one layer for each status. */
const Dots = L.Polyline.extend({
  _updatePath() {
    if (!this._renderer._drawing) return;
    const pen = this._renderer._ctx;
    pen.globalAlpha = 0.55;
    pen.fillStyle = this.options.color;
    for (const { x, y } of this._rings[0] ?? []) pen.fillRect(x - 1, y - 1, 2, 2);
  },
  _update() {
    this._updatePath();
  },
});

function drawDots(byStatus) {
  dots.clearLayers();
  for (const [status, points] of Object.entries(byStatus)) {
    new Dots(points.map(toLatLng), {
      color: colourOf(status || "unchecked"),
      interactive: false,
    }).addTo(dots);
  }
}

let [loading, wanted] = [false, false];

/** One request at a time. An answer from before a change is not shown. */
export async function refresh() {
  wanted = true;
  if (loading || store.unsaved || !correcting()) return;
  [loading, wanted] = [true, false];
  try {
    const seen = await get("view", view(0.25));
    if (store.unsaved || seen.version < store.state.version) wanted = true;
    else drawView(seen);
  } finally {
    loading = false;
  }
  if (wanted) refresh();
}

function drawView(seen) {
  const keys = new Set(seen.outlines.map(({ key }) => key));
  [...drawn.keys()].filter((key) => !keys.has(key)).forEach(erase);
  drawGround(seen.ground);
  drawDots(seen.dots);
  // An outline that is being worked on stays the one that the person began with.
  const held = store.tool !== "select" && new Map(store.selected);
  patch(seen);
  if (held) update({ selected: held });
}

export function startOutlines() {
  watch(
    (on) => [polygons, dots, checked, halo].forEach((own) => toggle(own, on)),
    () => store.shown.outlines && correcting(),
  );
  watch(
    (on) => toggle(unseen, on),
    () => store.shown.coverage && correcting(),
  );
  watch(
    () => store.tool === "select" && update({ selected: new Map() }),
    () => store.state.draft,
  );
  watch(restyle, () => store.selected);
  watch(restyle, () => store.tool);
  watch(refresh, () => `${store.state.version} ${store.mode} ${!store.unsaved}`);
  map.on("moveend", refresh);
}
