// The map and its rasters. Zoom 0 shows a pixel of the result as a pixel of the screen.

import { byId, number } from "./page.js";
import { facts } from "./server.js";
import { correcting, store, watch } from "./store.js";

const { width, height, southUp, tileSide } = facts;

const upright = (y) => (southUp ? height - y : y);
export const toLatLng = ([x, y]) => L.latLng(upright(y), x);
export const toPoint = ({ lat, lng }) => [lng, upright(lat)];
export const toLatLngs = (polygons) => polygons.map((rings) => rings.map((r) => r.map(toLatLng)));
export const toBounds = ([left, top, right, bottom]) =>
  L.latLngBounds(toLatLng([left, top]), toLatLng([right, bottom]));

const whole = toBounds([0, 0, width, height]);
const coarsest = Math.max(0, Math.ceil(Math.log2(Math.max(width, height) / tileSide)));

L.PM.setOptIn(true);

export const map = L.map("map", {
  crs: L.extend({}, L.CRS.Simple, { transformation: new L.Transformation(1, 0, 1, 0) }),
  renderer: L.canvas({ padding: 0.25, tolerance: 3 }),
  minZoom: -coarsest - 1,
  maxZoom: 5,
  zoomSnap: 0.1,
  wheelPxPerZoomLevel: 90,
  fadeAnimation: false,
  keyboard: false,
  boxZoom: false,
  doubleClickZoom: false,
  zoomControl: false,
  attributionControl: false,
  pmIgnore: false,
});
map.createPane("imagery").style.zIndex = 100;

/** Room for what floats over the map's top and bottom. */
const CLEAR = { paddingTopLeft: [60, 70], paddingBottomRight: [60, 110], animate: false };

export const showWhole = () => map.fitBounds(whole, { padding: [12, 12], animate: false });

/** With enough of its surroundings to judge it by. */
export const show = (bounds, margin) =>
  map.fitBounds(toBounds(bounds).pad(margin), { ...CLEAR, maxZoom: 2.2 });

/** What is on the screen, and a margin, as the server takes it. */
export function view(margin = 0) {
  const bounds = map.getBounds().pad(margin);
  const [top, bottom] = [bounds.getSouth(), bounds.getNorth()].map(upright).sort((a, b) => a - b);
  return {
    left: bounds.getWest(),
    top,
    right: bounds.getEast(),
    bottom,
    pixel: 2 ** -map.getZoom(),
  };
}

const Tiles = L.TileLayer.extend({
  getTileUrl({ x, y, z }) {
    return `tiles/${this._url}/${-z}/${x}/${y}`;
  },
});

function tiles(layer, options) {
  const zooms = {
    minZoom: -Infinity,
    maxZoom: Infinity,
    minNativeZoom: -coarsest,
    maxNativeZoom: 0,
  };
  return new Tiles(layer, { tileSize: tileSide, bounds: whole, ...zooms, ...options });
}

export const toggle = (layer, on) => (on ? layer.addTo(map) : layer.remove());

function addRasters() {
  const probability = tiles("probability", { opacity: 0.8 });
  const earlier = tiles("earlier", { pane: "imagery", opacity: 0 });
  const later = tiles("later", { pane: "imagery" });
  toggle(later, facts.imagery);
  toggle(earlier, facts.earlier); // always loaded, so that a flip is instant
  watch(
    (on) => (earlier.setOpacity(+on), later.setOpacity(+!on)),
    () => store.shown.earlier,
  );
  watch(
    (on) => toggle(probability, on),
    () => store.shown.probability && correcting(),
  );
  watch(
    () => toggle(probability.remove(), store.shown.probability && correcting()),
    () => store.state?.draft,
  );
  watch(
    (value) => byId("map").style.setProperty("--brightness", value),
    () => store.brightness,
  );
}

function drawScale() {
  const perPixel = (facts.pixelSize ?? 1) * view().pixel;
  const power = 10 ** Math.floor(Math.log10(120 * perPixel));
  const length = [5, 2, 1].map((step) => step * power).find((own) => own <= 120 * perPixel);
  const [value, unit] = !facts.pixelSize
    ? [length, "px"]
    : length < 1000
      ? [length, "m"]
      : [length / 1000, "km"];
  byId("scale").style.width = `${length / perPixel}px`;
  byId("scale").textContent = `${number(value, 2)} ${unit}`;
}

/** The address holds the view, so a reload keeps it. */
function rememberView() {
  const place = [map.getZoom(), ...toPoint(map.getCenter()).map(Math.round)];
  history.replaceState(null, "", `#${place.join("/")}`);
}

export function startMap() {
  const [zoom, ...centre] = location.hash.slice(1).split("/").map(Number);
  map.on("moveend", drawScale).on("moveend", rememberView);
  if (centre.length === 2 && [zoom, ...centre].every(Number.isFinite))
    map.setView(toLatLng(centre), zoom);
  else showWhole();
  addRasters();
}
