// The map. Its unit is the metre, or the pixel where its size is unknown.
const [height, width] = data.shape;
const [down, across] = data.pixel ?? [1, 1];
const place = (x, y) => L.latLng((data.southUp ? y : height - y) * down, x * across);
const boundsOf = ([top, left, bottom, right]) => L.latLngBounds(place(left, top), place(right, bottom));
const whole = boundsOf([0, 0, height, width]);
const home = boundsOf(data.view);
const pixelZoom = -Math.log2(Math.min(down, across));

// Outlines are left as SVG, since Chromium prints a canvas opaque.
const map = L.map("map", {
  crs: L.CRS.Simple,
  attributionControl: false,
  scrollWheelZoom: false,
  zoomSnap: 0,
  minZoom: pixelZoom - 14,
  maxZoom: pixelZoom + 4,
}).fitBounds(home);
map.setMinZoom(map.getBoundsZoom(whole.pad(0.25)) - 2);
// The wheel scrolls the page until the map is clicked.
map.on("focus", () => map.scrollWheelZoom.enable()).on("blur", () => map.scrollWheelZoom.disable());

map.createPane("pictures").style.zIndex = 300;
map.createPane("shades").style.zIndex = 350;
const picture = (source, bounds, zIndex) => L.imageOverlay(source, bounds, { pane: "pictures", zIndex });
picture(byId("picture").src, whole, 1).addTo(map);
const closeUps = document.querySelectorAll("[data-box]");
for (const link of closeUps) {
  picture(link.querySelector("img").src, boundsOf(JSON.parse(link.dataset.box)), 2).addTo(map);
}

const Scale = L.Control.Scale.extend({
  _updateMetric(most) {
    const unit = 10 ** Math.floor(Math.log10(most));
    const length = unit * [5, 2, 1].find((step) => step * unit <= most);
    const text = !data.pixel ? `${length} px` : length < 1000 ? `${length} m` : `${length / 1000} km`;
    this._updateScale(this._mScale, text, length / most);
  },
});
new Scale({ imperial: false, maxWidth: 140 }).addTo(map);

function* polygons({ counts, sizes, steps, leaps }) {
  const bytes = unpacked(Int8Array, steps);
  let [x, y, at, leap, ring] = [0, 0, 0, 0, 0];
  const step = () => (bytes[at++] === -128 ? leaps[leap++] : bytes[at - 1]);
  const point = () => place((x += step()) / 2, (y += step()) / 2);
  for (const count of counts) {
    yield Array.from({ length: count }, () => Array.from({ length: sizes[ring++] }, point));
  }
}

const shades = Object.entries(data.shades).map(([state, rings]) => {
  const name = state.replace(" ", "-");
  const look = { className: `shade ${name}`, stroke: false, fillColor: `url(#${name})`, fillOpacity: 1 };
  return L.polygon([...polygons(rings)][0], { pane: "shades", interactive: false, ...look });
});

const PLAIN = { weight: 1.5, fillOpacity: 0.08 };
const CHOSEN = { weight: 3.5, fillOpacity: 0 };
const outlines = Array.from(polygons(data.rings), (rings) => L.polygon(rings, { smoothFactor: 0.5, ...PLAIN }));
const numbers = L.layerGroup();

function colourOf(row) {
  const { colours, kinds } = data.colourings[byId("colouring").selectedIndex];
  return colours[kinds[row]];
}

function recolour() {
  outlines.forEach((outline, row) => outline.setStyle({ color: colourOf(row) }));
  for (const link of closeUps) link.querySelector("path").setAttribute("stroke", colourOf(link.dataset.row));
  document.querySelectorAll(".colouring").forEach((key, at) => (key.hidden = at !== byId("colouring").selectedIndex));
}
byId("colouring").addEventListener("change", recolour);
recolour();

const layers = {
  outlines: L.layerGroup([...outlines, numbers]),
  shading: L.layerGroup(shades),
  probability: picture(byId("heat").src, whole, 3),
};
function showLayers() {
  for (const [name, layer] of Object.entries(layers)) byId(name).checked ? layer.addTo(map) : layer.remove();
  byId("heat-key").hidden = !byId("probability").checked;
}
for (const name in layers) byId(name).onchange = showLayers;
showLayers();
byId("all").onclick = () => map.fitBounds(home);
