// An outline that the server proposes for a missed scar.

import { apply } from "./deciding.js";
import { map, toLatLngs } from "./map.js";
import { colourOf } from "./page.js";
import { get } from "./server.js";
import { store, update, watch } from "./store.js";

export async function propose([x, y], { queued = false } = {}) {
  const waiting = { sizes: null };
  update({ proposal: waiting, selected: new Map() });
  let found = null;
  try {
    found = await get("proposal", { x, y });
  } finally {
    if (store.proposal === waiting)
      update({ proposal: found && { sizes: found.sizes, at: found.best, queued } });
  }
}

export const proposed = () => store.proposal?.sizes?.[store.proposal.at];
export const canResize = (by) => Boolean(store.proposal?.sizes?.[store.proposal.at + by]);
export const resize = (by) =>
  update({ proposal: { ...store.proposal, at: store.proposal.at + by } });

/** `what` is "draw" or "dismiss". */
export function settle(what) {
  const { polygons } = proposed();
  update({ proposal: null });
  return apply(what, [], { polygons });
}

export function startProposals() {
  const look = {
    color: colourOf("proposed"),
    weight: 2,
    dashArray: "6 4",
    fill: false,
    interactive: false,
  };
  const layer = L.polygon([], look).addTo(map);
  watch((size) => layer.setLatLngs(toLatLngs(size?.polygons ?? [])), proposed);
}
