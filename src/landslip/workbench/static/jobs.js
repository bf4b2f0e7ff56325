// Long work: ordering it, and showing how it goes and what came of it.

import { map, toLatLngs, view } from "./map.js";
import { area, byId, colourOf, describe, element, number, toast } from "./page.js";
import { facts, get, inTurn, post } from "./server.js";
import { correcting, store, watch } from "./store.js";

const NAMES = {
  learn: "Learning",
  tune: "Fine-tuning",
  sample: "Drawing a sample",
  finish: "Finishing",
  "take in": "Taking in edits",
};

export const running = () => (store.state.job?.state === "running" ? store.state.job : null);
export const previewing = () => Boolean(running()?.preview) && correcting();

/** Whether this tab waits for Finish. */
let finishing = false;

export function order(job, details) {
  finishing = job === "finish";
  return inTurn(() => post("start", { job, view: view(), ...details }));
}

function drawProgress() {
  const job = running();
  byId("job").hidden = !job;
  if (!job) return;
  byId("jobName").textContent = NAMES[job.name];
  byId("stage").textContent = job.stopping
    ? "Stopping"
    : job.stage === NAMES[job.name]
      ? ""
      : job.stage;
  if (job.share) byId("jobBar").value = job.share;
  else byId("jobBar").removeAttribute("value");
}

/** A heading and its reason. */
function verdictOn({ name, state, error, outcome }) {
  const { helped, iou_before: before, iou_after: after, reason } = outcome;
  if (state === "failed") return ["The draft is unchanged", error];
  if (state === "stopped") return ["Stopped", "The draft is unchanged."];
  if (name === "tune" && state === "done") {
    return [
      "The fine-tuned model has redrawn the map",
      `Its validation IoU is ${outcome.validation_iou.toFixed(2)}.`,
    ];
  }
  if (helped === undefined) return ["Learning from your decisions", "You can go on meanwhile."];
  const scores =
    after === null
      ? ""
      : `On checked ground held out, the IoU went from ${before.toFixed(2)} to ${after.toFixed(2)}.`;
  return [helped ? "Learning helped" : "The earlier draft is kept", `${scores} ${reason ?? ""}`];
}

function drawOutcome() {
  const { job } = store.state;
  if (!job) return;
  if (job.name === "learn" || job.name === "tune") {
    const [heading, reason] = verdictOn(job);
    byId("verdict").replaceChildren(element("b", heading), reason);
    byId("verdict").classList.toggle(
      "helped",
      Boolean(job.outcome.helped) && ["running", "done"].includes(job.state),
    );
  } else if (job.error) {
    toast(job.error, { error: true });
  } else if (job.name === "finish" && job.state === "done" && finishing) {
    const { count, area_m2, landslide_pixels: pixels } = job.outcome;
    describe(byId("totals"), {
      Landslides: number(count),
      "Their area": area({ area_m2, pixels }),
      "Still unchecked": number(store.state.counts.unchecked),
      "Ground checked": area(store.state.checked),
    });
    byId("folder").textContent = facts.folder;
    byId("finished").showModal();
  }
}

export function startJobs() {
  const look = { color: colourOf("proposed"), weight: 1.5, fillOpacity: 0.12, interactive: false };
  const preview = L.polygon([], look).addTo(map);
  watch(drawProgress);
  watch(drawOutcome, () =>
    JSON.stringify(["number", "state", "outcome"].map((key) => store.state.job?.[key])),
  );
  watch(async (on) => {
    const { polygons } = on ? await get("preview") : {};
    preview.setLatLngs(polygons && previewing() ? toLatLngs(polygons) : []).bringToFront();
  }, previewing);
}
