// The map and the table of report.html, tied to each other.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const column = (name) => data.columns.find((each) => each.name === name);
const ROWS = 15;

// The map's unit is the metre, or the pixel where its size is unknown.
const [height, width] = data.shape;
const [down, across] = data.pixel ?? [1, 1];
const place = (x, y) => L.latLng((data.southUp ? y : height - y) * down, x * across);
const whole = L.latLngBounds(place(0, 0), place(width, height));
const pixelZoom = -Math.log2(Math.min(down, across));

// Outlines are left as SVG, since Chromium prints a canvas opaque.
const map = L.map("map", {
  crs: L.CRS.Simple,
  attributionControl: false,
  scrollWheelZoom: false,
  zoomSnap: 0,
  minZoom: pixelZoom - 14,
  maxZoom: pixelZoom + 4,
  maxBounds: whole.pad(0.5),
}).fitBounds(whole);
map.setMinZoom(map.getZoom() - 2);
// The wheel scrolls the page until the map is clicked.
map.on("focus", () => map.scrollWheelZoom.enable()).on("blur", () => map.scrollWheelZoom.disable());

map.createPane("pictures").style.zIndex = 300;
const picture = (source, bounds, zIndex) => L.imageOverlay(source, bounds, { pane: "pictures", zIndex });
picture(byId("picture").src, whole, 1).addTo(map);
for (const link of document.querySelectorAll("[data-box]")) {
  const [top, left, bottom, right] = JSON.parse(link.dataset.box);
  picture(link.querySelector("img").src, [place(left, top), place(right, bottom)], 2).addTo(map);
  link.onclick = () => select(column("id").values.indexOf(Number(link.dataset.id)), true);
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

function* polygons({ counts, sizes, steps }) {
  let [x, y, at, ring] = [0, 0, 0, 0];
  const point = () => place((x += steps[at++]) / 2, (y += steps[at++]) / 2);
  for (const count of counts) {
    yield Array.from({ length: count }, () => Array.from({ length: sizes[ring++] }, point));
  }
}

const PLAIN = { weight: 1.5, fillOpacity: 0.08 };
const CHOSEN = { weight: 4, fillOpacity: 0 };
const outlines = Array.from(polygons(data.rings), (rings, row) => {
  const color = `#${data.colours[row]}`;
  return L.polygon(rings, { color, smoothFactor: 0.5, ...PLAIN }).on("click", () => select(row, false));
});

const layers = {
  outlines: L.layerGroup(outlines),
  probability: picture(byId("heat").src, whole, 3),
};
for (const [name, layer] of Object.entries(layers)) {
  byId(name).onchange = () => (byId(name).checked ? layer.addTo(map) : layer.remove());
  byId(name).onchange();
}
byId("all").onclick = () => map.closePopup().fitBounds(whole);

const table = { sorted: column("area_m2") ?? column("pixels"), sign: -1, first: 0, chosen: null };

function shown({ name, values, decimals }, row) {
  if (values[row] === null) return "–";
  if (name === "truncated") return values[row] ? "yes" : "no";
  const digits = { minimumFractionDigits: decimals, useGrouping: name !== "id" };
  return values[row].toLocaleString("en", digits);
}

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

function listed() {
  const { values } = table.sorted;
  const view = byId("visible").checked ? map.getBounds() : whole;
  const missing = (row) => values[row] === null;
  return [...outlines.keys()]
    .filter((row) => view.intersects(outlines[row].getBounds()))
    .sort((a, b) => missing(a) - missing(b) || table.sign * (values[a] - values[b]));
}

function heading(each) {
  const button = element("button", each.heading);
  button.onclick = () => {
    Object.assign(table, { sorted: each, sign: each === table.sorted ? -table.sign : -1, first: 0 });
    fillTable();
  };
  return Object.assign(element("th", button), { scope: "col" });
}

const headings = data.columns.map(heading);

function fillTable() {
  const rows = listed();
  const page = rows.slice(table.first, table.first + ROWS);
  const order = table.sign > 0 ? "ascending" : "descending";
  headings.forEach((th, at) => th.setAttribute("aria-sort", data.columns[at] === table.sorted ? order : "none"));
  byId("rows").replaceChildren(
    ...page.map((row) => {
      const line = element("tr", ...data.columns.map((each) => element("td", shown(each, row))));
      line.className = row === table.chosen ? "chosen" : "";
      line.tabIndex = 0;
      line.onclick = () => select(row, true);
      line.onkeydown = (event) => event.key === "Enter" && line.click();
      return line;
    }),
  );
  const span = `${table.first + Math.sign(page.length)} to ${table.first + page.length}`;
  byId("page").textContent = `${span} of ${rows.length.toLocaleString("en")}`;
  byId("back").disabled = table.first === 0;
  byId("on").disabled = table.first + ROWS >= rows.length;
}

function turnTo(first) {
  table.first = first;
  fillTable();
}

function select(row, travel) {
  outlines[table.chosen]?.setStyle(PLAIN);
  table.chosen = row;
  const bounds = outlines[row].setStyle(CHOSEN).getBounds();
  if (travel) {
    map.closePopup().fitBounds(bounds.pad(0.6), { maxZoom: pixelZoom + 2, animate: false });
    byId("map").scrollIntoView({ block: "nearest" });
  } else {
    const facts = data.columns.flatMap((each) => [element("dt", each.heading), element("dd", shown(each, row))]);
    const list = Object.assign(element("dl", ...facts), { className: "run" });
    map.openPopup(list, [bounds.getNorth(), bounds.getCenter().lng], { maxHeight: map.getSize().y - 90, minWidth: 170 });
  }
  turnTo(ROWS * Math.floor(Math.max(listed().indexOf(row), 0) / ROWS));
}

if (outlines.length) {
  byId("headings").append(...headings);
  byId("back").onclick = () => turnTo(table.first - ROWS);
  byId("on").onclick = () => turnTo(table.first + ROWS);
  byId("visible").onchange = () => turnTo(0);
  map.on("moveend", () => byId("visible").checked && turnTo(0));
  fillTable();
}

// Paper has another width. The map takes its size now, since a page is not laid out for it until later.
let view;
function refit(printing) {
  if (printing) view = map.getBounds();
  byId("frame").classList.toggle("printing", printing);
  map.invalidateSize({ animate: false }).fitBounds(view, { animate: false });
}
addEventListener("beforeprint", () => refit(true));
addEventListener("afterprint", () => refit(false));
