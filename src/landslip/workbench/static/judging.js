// Judging the accuracy sample. Nothing of the map is shown or asked for meanwhile.

import { map, toLatLng, toggle } from "./map.js";
import { area, byId, describe, number, percent } from "./page.js";
import { asTargets, decide, get, inTurn } from "./server.js";
import { correcting, store, update, watch } from "./store.js";
import { useTool } from "./tools.js";

const ZOOM = 2;

export const currentPoint = () =>
  correcting() ? undefined : store.sample?.points[store.sample.at];
const judgedCount = () =>
  store.sample?.points.filter(({ verdict }) => verdict !== null).length ?? 0;

export function startJudging() {
  useTool("select");
  map.setZoom(ZOOM, { animate: false });
  update({ mode: "judge", selected: new Map(), sample: null });
}

export async function stopJudging() {
  const judged = judgedCount();
  update({ mode: "correct" });
  if (judged) await showEstimate();
}

/** A change that is not this tab's own verdict, such as an undo, leads to the first open point. */
async function loadSample() {
  const { version } = store.state;
  const { points } = await get("sample");
  if (store.unsaved || version !== store.state.version) return;
  const verdicts = (own) => own?.map(({ stamp, verdict }) => stamp + verdict).join();
  if (verdicts(points) === verdicts(store.sample?.points)) return;
  const open = points.findIndex(({ verdict }) => verdict === null);
  update({ sample: { points, at: open < 0 ? points.length : open } });
}

export function moveBy(by) {
  const { points, at } = store.sample;
  update({ sample: { points, at: at + by } });
}

export async function judge(verdict) {
  const point = currentPoint();
  const { points, at } = store.sample;
  point.verdict = verdict;
  const open = points.findIndex((own, index) => index > at && own.verdict === null);
  moveBy((open < 0 ? points.length : open) - at);
  await decide("judge", { targets: asTargets([point]), verdict });
  if (open < 0) await showEstimate();
}

async function showEstimate() {
  await inTurn(() => {});
  const { estimate, withheld } = await get("estimate");
  const [middle, low, high] = ["area_m2", "low_m2", "high_m2"].map((name, at) =>
    estimate?.[name] == null
      ? estimate && percent(estimate.share[at])
      : area({ area_m2: estimate[name] }),
  );
  const figures = estimate && {
    "True landslide area": middle,
    "95 % interval": `${low} to ${high}`,
    Precision: estimate.precision?.toFixed(2),
    Recall: estimate.recall?.toFixed(2),
  };
  describe(byId("figures"), figures ?? {});
  byId("basis").textContent = estimate
    ? `From ${number(estimate.points)} points. Finish puts this at the head of the report.`
    : `There is no estimate yet. ${withheld}`;
  if (!byId("estimated").open) byId("estimated").showModal();
}

function drawPanel() {
  const total = store.sample?.points.length;
  byId("unsampled").hidden = total !== 0;
  byId("sampled").hidden = !total;
  byId("point").textContent = currentPoint() ? `Point ${number(currentPoint().key)}` : "";
  if (!total) return;
  byId("judged").textContent = `${number(judgedCount())} of ${number(total)}`;
  byId("judgedBar").value = judgedCount() / total;
}

export function startSample() {
  const icon = L.divIcon({ className: "sight", iconSize: [48, 48] });
  const sight = L.marker([0, 0], { icon, interactive: false, keyboard: false });
  watch(
    () => !correcting() && !store.unsaved && loadSample(),
    () => `${store.mode} ${store.state.version} ${!store.unsaved}`,
  );
  watch(drawPanel, () => store.sample);
  watch((current) => {
    if (current)
      map.setView(sight.setLatLng(toLatLng(current.point)).getLatLng(), map.getZoom(), {
        animate: false,
      });
    toggle(sight, current);
  }, currentPoint);
}
