// The map takes the paper's width now, since the page is not laid out for paper until later.
const PRINTED_ROWS = 40;
const TALLEST = 1.25;
let onScreen;

addEventListener("beforeprint", () => {
  if (table.view) return;
  onScreen = { centre: map.getCenter(), zoom: map.getZoom(), first: table.first };
  Object.assign(table, { view: map.getBounds(), length: PRINTED_ROWS });
  const shown = table.view.overlaps(home) ? common(table.view, home) : table.view;
  const tallness = (shown.getNorth() - shown.getSouth()) / (shown.getEast() - shown.getWest());
  byId("frame").classList.add("printing");
  byId("map").style.height = `${byId("frame").clientWidth * Math.min(Math.max(tallness, 0.25), TALLEST)}px`;
  map.invalidateSize({ animate: false }).fitBounds(shown, { animate: false });
  if (outlines.length) turnTo(table.first);
});

addEventListener("afterprint", () => {
  if (!table.view) return;
  byId("frame").classList.remove("printing");
  byId("map").style.height = "";
  map.invalidateSize({ animate: false }).setView(onScreen.centre, onScreen.zoom, { animate: false });
  Object.assign(table, { view: null, length: ROWS });
  if (outlines.length) turnTo(onScreen.first);
});

function common(one, other) {
  return L.latLngBounds(
    [Math.max(one.getSouth(), other.getSouth()), Math.max(one.getWest(), other.getWest())],
    [Math.min(one.getNorth(), other.getNorth()), Math.min(one.getEast(), other.getEast())],
  );
}
