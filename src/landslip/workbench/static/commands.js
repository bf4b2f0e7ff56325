// All that a person can do. Keys, buttons and the help are made from this table.
//
// A command has a `label`, `keys` and `run`. It is offered `when` that holds, is greyed out
// without what it `needs`, and shows as pressed while it is `on`. Of two with one key, the first counts.

import { landslides, merge, retrace, select, setStatus, withStatus } from "./deciding.js";
import { order, running } from "./jobs.js";
import { currentPoint, judge, moveBy, startJudging, stopJudging } from "./judging.js";
import { map, showWhole } from "./map.js";
import { byId } from "./page.js";
import { canResize, proposed, resize, settle } from "./proposal.js";
import { QUEUES, completeSquare, moveOnFrom, openQueue, returnTo, square, step } from "./queue.js";
import { facts, post } from "./server.js";
import { removeCorner, sketching } from "./sketch.js";
import { correcting, store, update } from "./store.js";
import { finishTool, useTool } from "./tools.js";

const selecting = () => correcting() && store.tool === "select";
const single = () => selecting() && store.selected.size === 1 && landslides().length === 1;
const idle = () => !running();

const verdict = (what, status, outlines) => ({
  when: () => selecting() && outlines().length > 0,
  run(chosen = outlines()) {
    return Promise.all([setStatus(what, chosen, status), moveOnFrom(chosen)]);
  },
});

function settleProposal(what) {
  const { queued } = store.proposal;
  return Promise.all([settle(what), queued && step(1)]);
}

function cancel() {
  if (store.tool !== "select") useTool("select");
  else select([]);
}

const tool = (name) => ({
  when: correcting,
  on: () => store.tool === name,
  run: () => useTool(name),
});
const edit = (name) => ({ when: single, run: () => useTool(name) });

const layer = (name, when) => ({
  when,
  on: () => store.shown[name],
  run: () => update({ shown: { ...store.shown, [name]: !store.shown[name] } }),
});

const brighten = (factor) => () =>
  update({ brightness: Math.min(4, Math.max(0.4, store.brightness * factor)) });

const queues = Object.entries(QUEUES).map(([name, { label }], at) => [
  name,
  {
    label,
    keys: [`${at + 1}`],
    when: correcting,
    on: () => store.queue?.name === name,
    run: () => (store.queue?.name === name ? update({ queue: null }) : openQueue(name)),
  },
]);

export const GROUPS = {
  Decide: {
    confirm: {
      label: "Confirm",
      icon: "tick",
      keys: ["C"],
      ...verdict("confirm", "confirmed", () => withStatus("unchecked")),
    },
    reject: {
      label: "Reject",
      icon: "cross",
      keys: ["X", "Delete"],
      ...verdict("reject", "rejected", landslides),
    },
    restore: {
      label: "Restore",
      icon: "undo",
      keys: ["R"],
      ...verdict("restore", "confirmed", () => withStatus("rejected")),
    },
    note: {
      label: "Write a note",
      keys: ["I"],
      when: () => selecting() && store.selected.size === 1,
      run: () => byId("note").focus(),
    },
    undo: {
      label: "Undo",
      icon: "undo",
      keys: ["Z", "Ctrl+Z"],
      repeats: true,
      needs: () => store.state.undo || store.unsaved,
      run: () => retrace("undo").then((done) => done && returnTo(done)),
    },
    redo: {
      label: "Redo",
      icon: "redo",
      keys: ["Shift+Z", "Ctrl+Shift+Z", "Ctrl+Y"],
      repeats: true,
      needs: () => store.state.redo || store.unsaved,
      run: () => retrace("redo"),
    },
  },
  Correct: {
    reshape: { label: "Reshape", icon: "corners", keys: ["E"], ...edit("reshape") },
    extend: { label: "Extend", icon: "extend", keys: ["G"], ...edit("extend") },
    trim: { label: "Trim", icon: "trim", keys: ["T"], ...edit("trim") },
    split: { label: "Split", icon: "split", keys: ["S"], ...edit("split") },
    merge: {
      label: "Merge",
      icon: "merge",
      keys: ["M"],
      when: () => selecting() && landslides().length > 1,
      run: merge,
    },
    apply: {
      label: "Done",
      icon: "tick",
      keys: ["Enter"],
      when: () => store.tool !== "select",
      run: finishTool,
    },
    corner: {
      label: "Take back a corner",
      keys: ["Backspace"],
      when: sketching,
      run: removeCorner,
    },
    cancel: {
      label: "Cancel",
      keys: ["Escape"],
      when: () => store.tool !== "select" || store.proposal,
      run: cancel,
    },
    deselect: { label: "Deselect", keys: ["Escape"], when: correcting, run: cancel },
  },
  Tools: {
    select: { label: "Select", icon: "pointer", keys: ["V"], ...tool("select") },
    lasso: { label: "Lasso", icon: "lasso", keys: ["L"], ...tool("lasso") },
    draw: { label: "Draw", icon: "pen", keys: ["D"], ...tool("draw") },
    check: { label: "Check area", icon: "square", keys: ["A"], ...tool("check") },
  },
  "A proposed outline": {
    accept: {
      label: "Add",
      icon: "tick",
      keys: ["C", "Enter"],
      when: proposed,
      run: () => settleProposal("draw"),
    },
    dismiss: {
      label: "No landslide",
      icon: "cross",
      keys: ["X"],
      when: proposed,
      run: () => settleProposal("dismiss"),
    },
    smaller: {
      label: "Smaller",
      icon: "minus",
      keys: ["Q", "["],
      repeats: true,
      when: proposed,
      needs: () => canResize(-1),
      run: () => resize(-1),
    },
    larger: {
      label: "Larger",
      icon: "plus",
      keys: ["W", "]"],
      repeats: true,
      when: proposed,
      needs: () => canResize(1),
      run: () => resize(1),
    },
  },
  Queues: {
    ...Object.fromEntries(queues),
    next: { label: "Next", keys: ["N"], repeats: true, when: correcting, run: () => step(1) },
    previous: {
      label: "Previous",
      keys: ["P"],
      repeats: true,
      when: correcting,
      needs: () => store.queue?.at > 0,
      run: () => step(-1),
    },
    complete: {
      label: "Square is complete",
      icon: "square",
      keys: ["Enter"],
      when: () => selecting() && square() && !store.proposal,
      run: completeSquare,
    },
  },
  View: {
    outlines: { label: "Outlines", icon: "outline", keys: ["O"], ...layer("outlines", correcting) },
    probability: {
      label: "Probability",
      icon: "heat",
      keys: ["H"],
      ...layer("probability", () => correcting() && facts.probability),
    },
    coverage: {
      label: "Unseen",
      icon: "cloud",
      keys: ["U"],
      ...layer("coverage", () => correcting() && facts.unseen.length),
    },
    earlier: {
      label: "Earlier",
      icon: "clock",
      keys: ["B"],
      ...layer("earlier", () => facts.earlier),
    },
    darker: { label: "Darker", icon: "dim", keys: [","], repeats: true, run: brighten(1 / 1.15) },
    brighter: {
      label: "Brighter",
      icon: "bright",
      keys: ["."],
      repeats: true,
      run: brighten(1.15),
    },
    zoomIn: { label: "Zoom in", icon: "plus", keys: ["+", "="], run: () => map.zoomIn() },
    zoomOut: { label: "Zoom out", icon: "minus", keys: ["-"], run: () => map.zoomOut() },
    whole: { label: "Whole scene", icon: "frame", keys: ["F"], run: showWhole },
  },
  Accuracy: {
    correct: {
      label: "Correct",
      keys: [],
      on: correcting,
      run: () => correcting() || stopJudging(),
    },
    judge: {
      label: "Judge accuracy",
      keys: ["J"],
      on: () => !correcting(),
      run: () => (correcting() ? startJudging() : stopJudging()),
    },
    sample: {
      label: "Draw sample",
      keys: ["Enter"],
      when: () => !correcting() && store.sample?.points.length === 0,
      needs: idle,
      run: () => order("sample", { points: Number(byId("points").value) }),
    },
    yes: {
      label: "Landslide",
      icon: "tick",
      keys: ["C", "Y", "1"],
      when: currentPoint,
      run: () => judge(1),
    },
    no: {
      label: "No landslide",
      icon: "cross",
      keys: ["X", "0"],
      when: currentPoint,
      run: () => judge(0),
    },
    back: {
      label: "Back",
      icon: "left",
      keys: ["P", "Backspace"],
      when: () => !correcting() && store.sample?.points.length,
      needs: () => store.sample.at > 0,
      run: () => moveBy(-1),
    },
    skip: { label: "Skip", icon: "right", keys: ["S"], when: currentPoint, run: () => moveBy(1) },
  },
  "Model and result": {
    learn: {
      label: "Learn",
      icon: "rise",
      keys: ["K"],
      when: correcting,
      needs: idle,
      run: () => order("learn"),
    },
    tune: {
      label: "Fine-tune",
      keys: ["Shift+K"],
      about: "Train the whole network with PyTorch, for two minutes",
      when: () => correcting() && facts.canTune,
      needs: idle,
      run: () => order("tune"),
    },
    stop: { label: "Stop", keys: ["Shift+S"], when: running, run: () => post("stop") },
    finish: {
      label: "Finish",
      keys: ["Shift+F"],
      about: "Bring mask, summary and report up to date",
      needs: idle,
      run: () => order("finish"),
    },
    help: { label: "Keys", icon: "help", keys: ["?"], run: () => byId("help").showModal() },
  },
};

export const COMMANDS = Object.assign({}, ...Object.values(GROUPS));
