// The words and figures around the map.

import { apply } from "./deciding.js";
import { previewing, running } from "./jobs.js";
import { currentPoint } from "./judging.js";
import { area, byId, capital, colourOf, describe, element, number, percent } from "./page.js";
import { proposed } from "./proposal.js";
import { QUEUES, square } from "./queue.js";
import { facts } from "./server.js";
import { correcting, selection, store, watch } from "./store.js";
import { TOOLS } from "./tools.js";

function keyed(made, name) {
  made.className = "status";
  made.style.setProperty("--colour", colourOf(name));
  return made;
}

function drawProgress({ counts, checked, mapped, decidedShare }) {
  byId("checked").textContent = `${area(checked)} of ${area(mapped)}`;
  byId("checkedBar").value = checked.pixels / (mapped.pixels || 1);
  byId("decided").textContent = percent(decidedShare);
  byId("decidedBar").value = decidedShare;
  const row = ([status, count]) =>
    keyed(element("li", capital(status), element("b", number(count))), status);
  const hatched = facts.unseen.map((state) => keyed(element("li", capital(state)), state));
  hatched.forEach((own) => own.classList.add("unseen"));
  byId("counts").replaceChildren(...Object.entries(counts).map(row), ...hatched);
}

function drawQueue() {
  const { name, items, at } = store.queue ?? {};
  const { about, empty } = QUEUES[name] ?? { about: "Choose where to spend the next minutes." };
  byId("about").textContent = name && !items ? "Looking…" : items?.length === 0 ? empty : about;
  byId("place").textContent = at >= 0 ? `${at + 1} of ${items.length}` : "";
}

/** The outline whose note is in the field. */
let noted = null;

function drawSelection() {
  const outlines = selection();
  const one = outlines.length === 1 ? outlines[0] : null;
  const sum = (name) => outlines.reduce((total, own) => total + own[name], 0);
  const size = area({
    area_m2: sum("area_m2") || (facts.pixelSize && sum("pixels") * facts.pixelSize ** 2),
    pixels: sum("pixels"),
  });
  byId("selection").hidden = !outlines.length;
  byId("noting").hidden = byId("status").hidden = !one;
  byId("name").textContent = !one
    ? `${number(outlines.length)} selected`
    : one.key > 0
      ? `Landslide ${one.key}`
      : "Outline";
  describe(byId("measures"), {
    Area: size,
    Size: one?.length_m && `${number(one.length_m)} × ${number(one.width_m ?? 0)} m`,
    Confidence: one?.confidence?.toFixed(2),
    Slope: one?.slope_deg && `${number(one.slope_deg)}°`,
  });
  if (one?.key !== noted?.key) byId("note").blur();
  noted = one;
  if (!one) return;
  keyed(byId("status"), one.status).textContent = capital(one.status || "new");
  if (document.activeElement !== byId("note")) byId("note").value = one.note;
}

function startNotes() {
  const field = byId("note");
  field.addEventListener(
    "change",
    () => noted && field.value !== noted.note && apply("note", [noted], { text: field.value }),
  );
  field.addEventListener("keydown", ({ key }) => {
    if (key === "Escape") field.value = noted.note;
    if (key === "Escape" || key === "Enter") field.blur();
  });
}

function hint() {
  if (!correcting()) {
    const { verdict } = currentPoint() ?? {};
    if (verdict === undefined) return store.sample?.points.length ? "That was the last point" : "";
    return verdict === null
      ? "Is the middle of the ring on a landslide?"
      : `You judged this as ${verdict ? "a" : "no"} landslide`;
  }
  if (store.tool !== "select") return TOOLS[store.tool].hint;
  if (store.proposal) return proposed() ? "A proposed outline" : "Tracing…";
  if (store.selected.size) return "";
  return square()
    ? "Click on what is wrong or missing in the square"
    : "Click on an outline, or on a scar that was missed";
}

function notice() {
  if (store.shown.earlier) return "This is the earlier image";
  if (running()?.stage === "Waits for a pause")
    return "The rest of the work is done when you pause for a moment";
  if (previewing()) return "Yellow is the new draft. The rest of the map is being redrawn";
  if (facts.imagery === "whole") return "";
  return `The imagery is gone or has changed${facts.imagery ? ", so this is the report’s smaller picture" : ""}`;
}

function drawMessages() {
  document.body.dataset.mode = store.mode;
  byId("hint").textContent = hint();
  byId("notice").hidden = !(byId("notice").textContent = notice());
  byId("saved").textContent = store.unsaved ? "Saving" : "Saved";
  byId("saved").classList.toggle("waiting", store.unsaved > 0);
}

export function startPanel() {
  document.title = `${facts.title} · Landslip review`;
  byId("title").textContent = facts.title;
  byId("date").textContent = facts.date ?? "";
  watch(drawProgress, () => store.state);
  watch(drawSelection, () => store.selected);
  watch(drawQueue);
  watch(drawMessages);
  startNotes();
}
