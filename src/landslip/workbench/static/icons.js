// Line drawings on a grid of 24.

const SUN = "M12 8.5a3.5 3.5 0 1 0 0 7 3.5 3.5 0 0 0 0-7z";
const SCAR = "M7 4l8 1 5 6-3 8-9 1-4-8z";

const PATHS = {
  tick: "M4.5 12.5l5 5 10-11",
  cross: "M6 6l12 12M18 6L6 18",
  plus: "M12 5v14M5 12h14",
  minus: "M5 12h14",
  left: "M14.5 6l-6 6 6 6",
  right: "M9.5 6l6 6-6 6",
  undo: "M9 5L4 10l5 5M4 10h10.5a5 5 0 0 1 0 10H11",
  redo: "M15 5l5 5-5 5M20 10H9.5a5 5 0 0 0 0 10H13",
  help: "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18zM9.4 9.4a2.7 2.7 0 1 1 3.9 2.4c-.8.5-1.3 1-1.3 1.9M12 17v.1",
  pointer: "M5 4l6 16 2.5-6.5L20 11z",
  lasso:
    "M7 15.5C4.5 14.5 3 12.7 3 10.5 3 7 7 4.5 12 4.5s9 2.5 9 6-4 6-9 6c-2.5 0-5-2.5-5.5 0-.3 1.5 1.5 2 1 4",
  pen: "M4 20l1-4.5L16.5 4 20 7.5 8.5 19zM14 6.5l3.5 3.5",
  square: "M4 4h16v16H4zM8.5 12.3l2.5 2.5 4.7-5.3",
  corners: "M4 4h4v4H4zM16 7h4v4h-4zM7 16h4v4H7zM8 6.5l8 2M16.5 11L11 16.5M6.3 8l2 8",
  extend: `${SCAR}M12 9v6M9 12h6`,
  trim: `${SCAR}M9 12h6`,
  split: "M9 5H6l-3 7 3 7h1M17 5h1l3 7-3 7h-3M13.5 3l-3 18",
  merge: "M4 4h11v5h5v11H9v-5H4z",
  outline: SCAR,
  heat: "M5 20v-5M12 20V10M19 20V4",
  cloud: "M7 18.5a4 4 0 0 1-.5-8 5.7 5.7 0 0 1 11-1 4.5 4.5 0 0 1-.5 9z",
  clock: "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18zM12 7v5l-3.5 2",
  dim: `${SUN}M12 4.5v.1M12 19.4v.1M4.5 12h.1M19.4 12h.1M6.7 6.7v.1M17.3 17.3v.1M6.7 17.3v.1M17.3 6.7v.1`,
  bright: `${SUN}M12 2v3M12 19v3M2 12h3M19 12h3M5 5l2 2M17 17l2 2M5 19l2-2M17 7l2-2`,
  frame: "M4 9V4h5M15 4h5v5M20 15v5h-5M9 20H4v-5",
  rise: "M3 17l6-6 4 4 8-8M15 7h6v6",
};

export function icon(name) {
  const [svg, path] = ["svg", "path"].map((tag) =>
    document.createElementNS("http://www.w3.org/2000/svg", tag),
  );
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("aria-hidden", "true");
  path.setAttribute("d", PATHS[name]);
  svg.append(path);
  return svg;
}
