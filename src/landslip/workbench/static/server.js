// Talking to the server. Changes go one after another, in the order in which they were made.

import { byId, toast } from "./page.js";
import { store, update } from "./store.js";

const [IDLE, BUSY] = [1000, 200]; // milliseconds between looks at the server's state

class Refusal extends Error {}

async function request(path, options) {
  const response = await fetch(path, options).catch(() => null);
  if (!response || response.status === 403) throw lose(options?.method === "POST");
  const answer = await response.json().catch(() => ({}));
  if (!response.ok)
    throw new Refusal(answer.error ?? "Landslip met a fault. Its terminal says more.");
  if (answer.state) takeState(answer.state);
  return answer;
}

export const get = (path, query) => request(query ? `${path}?${new URLSearchParams(query)}` : path);

export const post = (path, body = {}) =>
  request(path, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  });

export const facts = await get("facts");

let line = Promise.resolve();

/** Run `send` once all earlier changes are answered. */
export function inTurn(send) {
  update({ unsaved: store.unsaved + 1 });
  const answer = line.then(send).finally(() => update({ unsaved: store.unsaved - 1 }));
  line = answer.catch(() => {});
  return answer;
}

export const decide = (what, details) =>
  inTurn(() => post("decide", { do: what, frame: facts.frame, ...details }));

export const asTargets = (outlines) => outlines.map(({ key, stamp }) => ({ key, stamp }));

function takeState(state) {
  if (state.frame !== facts.frame) location.reload();
  else if (!store.state || state.version >= store.state.version) update({ state });
}

let unstored = false;

function lose(changing) {
  unstored ||= changing;
  byId("loss").textContent = unstored
    ? "The last thing that you did may not have been stored. All before it is."
    : "All your decisions are stored.";
  if (!byId("lost").open) byId("lost").showModal();
  return new Refusal("");
}

/** Other tabs, a GIS and long work all change the state. */
export async function keepUp() {
  try {
    takeState(await get("state"));
    byId("lost").close();
  } finally {
    setTimeout(keepUp, store.state?.job?.state === "running" ? BUSY : IDLE);
  }
}

addEventListener("unhandledrejection", (event) => {
  if (!(event.reason instanceof Refusal)) return;
  event.preventDefault();
  if (event.reason.message) toast(event.reason.message, { error: true });
});

addEventListener("beforeunload", (event) => store.unsaved && event.preventDefault());
