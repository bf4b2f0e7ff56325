// What the pointer does on the map.

import { apply, landslides, select, toggleSelected } from "./deciding.js";
import { map, toLatLngs, toPoint } from "./map.js";
import { colourOf } from "./page.js";
import { propose } from "./proposal.js";
import { get, post } from "./server.js";
import { addCorner, endSketch, finishSketch, sketch, sketching } from "./sketch.js";
import { correcting, store, update } from "./store.js";

/** A change to the one selected landslide. If it is refused, the tool stays for another try. */
const change = (what, details) => async (points) => {
  const outlines = await apply(what, landslides(), details(points));
  useTool("select");
  select(outlines);
};
const asRing = (points) => ({ polygons: [[points]] });

export const TOOLS = {
  select: {},
  lasso: {
    hint: "Drag around the landslides to select",
    form: "ring",
    async done(ring) {
      const { outlines } = await post("lasso", { ring });
      useTool("select");
      select(outlines);
    },
  },
  draw: {
    hint: "Drag around a scar, or click its corners",
    form: "ring",
    done: (points) => apply("draw", [], asRing(points)),
  },
  check: {
    hint: "Drag over ground on which every landslide is mapped. Double-click checked ground to unmark it",
    form: "box",
    done: (points) =>
      points.length > 1 ? apply("check", [], asRing(points)) : apply("uncheck", [], { points }),
  },
  extend: { hint: "Drag around the ground to add", form: "ring", done: change("extend", asRing) },
  trim: { hint: "Drag around the part to cut away", form: "ring", done: change("trim", asRing) },
  split: {
    hint: "Draw a line right across it",
    form: "line",
    done: change("split", (points) => ({ points })),
  },
  reshape: { hint: "Drag a corner. Right-click removes one" },
};

const ON_SELECTION = ["reshape", "extend", "trim", "split"];

/** The polygon whose corners are being dragged. */
let editable = null;

export async function useTool(tool) {
  endSketch();
  editable?.pm.disable();
  editable?.remove();
  editable = null;
  const selected = tool === "select" || ON_SELECTION.includes(tool) ? store.selected : new Map();
  update({ tool, selected, proposal: null });
  if (TOOLS[tool].form) sketch(TOOLS[tool].form, TOOLS[tool].done);
  if (tool === "reshape") await dragCorners(landslides()[0]);
}

async function dragCorners({ key }) {
  const outline = await get(`outlines/${key}`);
  if (store.tool !== "reshape" || editable) return;
  update({ selected: new Map([[key, outline]]) });
  const look = { color: colourOf("proposed"), weight: 2, fillOpacity: 0, pmIgnore: false };
  editable = L.polygon(toLatLngs(outline.polygons), look).addTo(map);
  editable.on("pm:edit", ({ layer }) => (layer.changed = true));
  editable.pm.enable({
    snappable: false,
    limitMarkersToCount: 160,
    removeLayerBelowMinVertexCount: false,
  });
}

export function finishTool() {
  if (sketching()) return finishSketch();
  if (!editable?.changed) return useTool("select");
  const polygons = editable.getLatLngs().map((rings) => rings.map((ring) => ring.map(toPoint)));
  return change("reshape", () => ({ polygons }))();
}

/** For those who use no mouse. */
export function clickAtMiddle(shiftKey) {
  if (sketching()) return addCorner(map.getCenter());
  const { left, top, width, height } = map.getContainer().getBoundingClientRect();
  const [clientX, clientY] = [left + width / 2, top + height / 2];
  const click = new MouseEvent("click", { clientX, clientY, shiftKey, bubbles: true });
  document.elementFromPoint(clientX, clientY).dispatchEvent(click);
}

map.on("click", ({ latlng, originalEvent: { outline, shiftKey } }) => {
  if (store.tool !== "select" || !correcting()) return;
  if (outline) return shiftKey ? toggleSelected(outline) : select([outline]);
  if (shiftKey) return;
  // From afar a scar is a dot, and a click means to look closer.
  return map.getZoom() < -1.5 ? map.setView(latlng, 0) : propose(toPoint(latlng));
});
