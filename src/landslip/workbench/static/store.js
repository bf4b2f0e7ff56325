// What the page knows. Whoever changes it calls `update`, and all that shows it is drawn again.

export const store = {
  /** The server's counts, steps and job. */
  state: null,
  /** Changes that are not stored yet. */
  unsaved: 0,
  mode: "correct",
  /** select, lasso, draw, check, reshape, extend, trim or split. */
  tool: "select",
  /** Outlines by key. */
  selected: new Map(),
  /** Outlines of several sizes for a missed scar, and `at`, the one that is shown. */
  proposal: null,
  /** Its name, its items, and `at`, the one that is shown. */
  queue: null,
  /** The sample's points, and `at`. */
  sample: null,
  shown: { outlines: true, probability: false, coverage: true, earlier: false },
  brightness: 1,
};

const watchers = [];

export function update(changes = {}) {
  Object.assign(store, changes);
  for (const watcher of watchers) watcher();
}

/** Call `react` after every update, or after those that change what `read` gives. */
export function watch(react, read = () => ({})) {
  let last;
  watchers.push(() => {
    const now = read();
    if (now === last) return;
    last = now;
    react(now);
  });
}

export const correcting = () => store.mode === "correct";
export const selection = () => [...store.selected.values()];
export const queueItem = () => store.queue?.items?.[store.queue.at];
