// Drawing on the map: corners by clicking, or a stroke by dragging, which ends it at once.

import { map, toPoint } from "./map.js";
import { colourOf } from "./page.js";

const DRAG = 5; // screen pixels that tell a drag from a click

let active = null;
export const sketching = () => active;

/**
 * `form` is "ring", "line" or "box". `done` is given the points, and for a box that was only
 * clicked, the one point.
 */
export function sketch(form, done) {
  endSketch();
  const look = { color: colourOf("proposed"), weight: 2, fillOpacity: 0.08, interactive: false };
  const layer = (form === "line" ? L.polyline([], look) : L.polygon([], look)).addTo(map);
  active = { form, done, layer, corners: [], pressed: null, dragged: false };
  map.dragging.disable();
  map.getContainer().classList.add("sketching");
}

export function endSketch() {
  active?.layer.remove();
  active = null;
  map.dragging.enable();
  map.getContainer().classList.remove("sketching");
}

function shape(corners) {
  if (active.form !== "box" || corners.length < 2) return corners;
  const box = L.latLngBounds(corners[0], corners.at(-1));
  return [box.getNorthWest(), box.getNorthEast(), box.getSouthEast(), box.getSouthWest()];
}

const redraw = (...pointer) => active.layer.setLatLngs(shape([...active.corners, ...pointer]));

export function finishSketch() {
  const { form, done, corners } = active;
  if (corners.length < { ring: 3, line: 2, box: 1 }[form]) return;
  const points = shape(corners).map(toPoint);
  active.corners = [];
  redraw();
  done(points);
}

/** A corner on the last one, as in a double click, or on a ring's first, is the end. */
export function addCorner(place) {
  const { form, corners } = active;
  const at = (corner) => corner && map.project(corner).distanceTo(map.project(place)) < DRAG + 2;
  if (at(corners.at(-1)) || (form === "ring" && at(corners[0]))) return finishSketch();
  corners.push(place);
  redraw();
  if (form === "box" && corners.length === 2) finishSketch();
}

export function removeCorner() {
  active.corners.pop();
  redraw();
}

map.getContainer().addEventListener("pointerdown", (event) => {
  if (!active || event.button !== 0) return;
  event.currentTarget.setPointerCapture(event.pointerId);
  Object.assign(active, { pressed: event, dragged: false });
});

map.getContainer().addEventListener("pointermove", (event) => {
  if (!active) return;
  const { pressed } = active;
  if (pressed && !active.dragged && Math.hypot(event.x - pressed.x, event.y - pressed.y) > DRAG) {
    active.dragged = true;
    active.corners.push(map.mouseEventToLatLng(pressed));
  }
  if (pressed && active.dragged) active.corners.push(map.mouseEventToLatLng(event));
  redraw(map.mouseEventToLatLng(event));
});

map.getContainer().addEventListener("pointerup", (event) => {
  if (!active?.pressed) return;
  active.pressed = null;
  // The click that follows belongs to the sketch, even if that has ended by then.
  const swallow = (click) => click.stopPropagation();
  addEventListener("click", swallow, true);
  setTimeout(() => removeEventListener("click", swallow, true));
  if (active.dragged) finishSketch();
  else addCorner(map.mouseEventToLatLng(event));
});

map.on("move", () => active && redraw(map.getCenter()));
