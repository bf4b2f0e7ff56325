// Selecting outlines, and deciding on them.

import { map, toLatLng } from "./map.js";
import { latest, patch } from "./outlines.js";
import { toast } from "./page.js";
import { asTargets, decide, inTurn, post } from "./server.js";
import { correcting, selection, store, update } from "./store.js";

export function select(outlines) {
  update({ selected: new Map(outlines.map((own) => [own.key, latest(own)])), proposal: null });
}

export function toggleSelected(outline) {
  const others = selection().filter(({ key }) => key !== outline.key);
  select(store.selected.has(outline.key) ? others : [...others, outline]);
}

export const withStatus = (...statuses) =>
  selection().filter((own) => statuses.includes(own.status));
export const landslides = () => withStatus("unchecked", "confirmed", "edited", "drawn");

/** Send a decision and show what came of it. */
export async function apply(what, outlines, details) {
  const answer = await decide(what, { targets: asTargets(outlines), ...details });
  patch(answer);
  return answer.outlines;
}

/** A new status shows before the server has answered. */
export async function setStatus(what, outlines, status) {
  patch({ outlines: outlines.map((own) => ({ ...own, status })) });
  try {
    await apply(what, outlines);
  } catch (refusal) {
    patch({ outlines });
    throw refusal;
  }
}

export const merge = async () => select(await apply("merge", landslides()));

/** Undo or redo, and show where. Returns its name and its outlines. */
export async function retrace(way) {
  const done = await inTurn(async () => {
    const step = store.state[way];
    return step && { name: step.name, ...(await post(way, { step: step.step })) };
  });
  if (!done) return;
  toast(`${way === "undo" ? "Undone" : "Redone"}: ${done.name}`);
  if (!correcting()) return;
  patch(done);
  select(done.outlines);
  const corners = done.outlines[0]?.polygons[0][0].map(toLatLng);
  const place = corners && L.latLngBounds(corners);
  if (place && !map.getBounds().intersects(place)) map.panTo(place.getCenter(), { animate: false });
  return done;
}
