// Numbers on the map. Each touches its outline, where it can without covering another number.
const NUMBER_HEIGHT = 14;

function number(rows, chosen) {
  const [taken, screen] = [[], L.bounds([0, 0], map.getSize())];
  numbers.clearLayers();
  for (const row of new Set(chosen === null ? rows : [chosen, ...rows])) {
    const text = `${row === chosen ? "No. " : ""}${shown(column("id"), row)}`;
    const size = L.point(7.5 * text.length + 5, NUMBER_HEIGHT);
    const spots = spotsBeside(outlines[row], size);
    const inView = spots.filter(({ box }) => screen.contains(box));
    const spot = inView.find(({ box }) => !taken.some((other) => other.overlaps(box))) ?? inView[0] ?? spots[0];
    taken.push(spot.box);
    const className = row === chosen ? "number chosen" : "number";
    const icon = L.divIcon({ html: text, className, iconSize: size, iconAnchor: spot.anchor });
    numbers.addLayer(L.marker(spot.point, { icon, interactive: false, keyboard: false }));
  }
}

// Over, under, right and left of an outline; and then on it, for one that overflows the view.
function spotsBeside(outline, size) {
  const points = outline.getLatLngs().flat();
  const extreme = (measure) => points.reduce((best, point) => (measure(point) > measure(best) ? point : best));
  const middle = map.getCenter();
  return [
    [extreme(({ lat }) => lat), size.x / 2, size.y + 2],
    [extreme(({ lat }) => -lat), size.x / 2, -2],
    [extreme(({ lng }) => lng), -2, size.y / 2],
    [extreme(({ lng }) => -lng), size.x + 2, size.y / 2],
    [extreme((point) => -map.distance(point, middle)), size.x / 2, size.y / 2],
  ].map(([point, ...anchor]) => {
    const corner = map.latLngToContainerPoint(point).subtract(anchor);
    return { point, anchor, box: L.bounds(corner, corner.add(size)) };
  });
}
