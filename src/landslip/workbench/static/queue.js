// Going through a queue.

import { apply, select } from "./deciding.js";
import { map, show, toBounds, toggle } from "./map.js";
import { latest } from "./outlines.js";
import { propose } from "./proposal.js";
import { get, inTurn } from "./server.js";
import { correcting, queueItem, store, update, watch } from "./store.js";
import { useTool } from "./tools.js";

export const QUEUES = {
  largest: {
    label: "Largest",
    about: "A few large outlines hold most of the area.",
    empty: "Every landslide is decided.",
  },
  doubtful: {
    label: "Least certain",
    about: "The model is least sure of these.",
    empty: "Every landslide is decided.",
  },
  misses: {
    label: "Likely misses",
    about: "Ground that only just fell short of the threshold.",
    empty: "No likely miss is left.",
  },
  squares: {
    label: "Squares",
    about: "Put each right, then mark it complete. The model learns most from these.",
    empty: "All the ground is checked.",
  },
};

/** Without `go`, the view stays until the next item is asked for. */
export async function openQueue(name, { go = true } = {}) {
  const queue = { name, items: null, at: -1 };
  update({ queue });
  try {
    await inTurn(() => {}); // so that it holds nothing that was just decided
    queue.items = (await get(`queues/${name}`)).items;
  } finally {
    if (store.queue === queue) update({ queue: queue.items && queue });
  }
  if (go && store.queue === queue && queue.items.length && correcting()) await goTo(0);
}

export function step(by) {
  if (!store.queue) return openQueue("largest");
  const { name, items, at } = store.queue;
  if (!items) return;
  const settled = ({ outline }) => outline && latest(outline).status !== "unchecked";
  const next = by < 0 ? at - 1 : items.findIndex((item, index) => index > at && !settled(item));
  if (next >= 0) return goTo(next);
  return by > 0 && openQueue(name);
}

async function goTo(at) {
  store.queue.at = at;
  const { bounds, outline, point } = queueItem();
  useTool("select");
  show(bounds, outline || point ? 0.15 : 0.02);
  select(outline ? [outline] : []);
  if (point) await propose(point, { queued: true });
}

/** After a decision on the queue's own item, the next one comes by itself. */
export function moveOnFrom(outlines) {
  if (outlines.length === 1 && outlines[0].key === queueItem()?.outline?.key) return step(1);
}

/** Undo leads back to the item that it was about. */
export function returnTo({ name, outlines }) {
  const { items, at } = store.queue ?? {};
  if (name === "check") return store.queue?.name === "squares" && at > 0 && step(-1);
  const own = items?.findIndex(({ outline }) => outline && outline.key === outlines[0]?.key);
  return outlines.length === 1 && own >= 0 && own !== at && goTo(own);
}

/** The queue's square, while it is in sight. */
export function square() {
  const item = correcting() && store.queue?.name === "squares" && queueItem();
  return item && map.getBounds().intersects(toBounds(item.bounds)) ? item : null;
}

export function completeSquare() {
  const [left, top, right, bottom] = square().bounds;
  const ring = [
    [left, top],
    [right, top],
    [right, bottom],
    [left, bottom],
  ];
  return Promise.all([apply("check", [], { polygons: [[ring]] }), step(1)]);
}

/** All but the square is dimmed. */
function frameSquares() {
  const veil = L.polygon([], {
    pane: "ground",
    color: "#fff",
    weight: 1.5,
    fillColor: "#000",
    fillOpacity: 0.35,
    interactive: false,
  });
  const corners = (box) => [
    box.getNorthWest(),
    box.getNorthEast(),
    box.getSouthEast(),
    box.getSouthWest(),
  ];
  watch((item) => {
    const box = item && toBounds(item.bounds);
    toggle(veil.setLatLngs(box ? [corners(box.pad(1000)), corners(box)] : []), box);
  }, square);
}

export function startQueues() {
  frameSquares();
  map.on("moveend", () => update());
  // A new draft has other outlines. The squares stay worth checking.
  watch(
    () =>
      store.queue && store.queue.name !== "squares" && openQueue(store.queue.name, { go: false }),
    () => store.state.draft,
  );
}
