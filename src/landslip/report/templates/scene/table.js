// The table: its order, its filter and its pages. `view` holds the filter still while printing.
const ROWS = 15;
const table = {
  sorted: column("area_m2") ?? column("pixels") ?? column("id"),
  sign: -1,
  first: 0,
  length: ROWS,
  chosen: null,
  view: null,
};

function listed() {
  const { values } = table.sorted;
  const view = byId("visible").checked && (table.view ?? map.getBounds());
  const missing = (row) => Number.isNaN(values[row]);
  return [...outlines.keys()]
    .filter((row) => !view || view.intersects(outlines[row].getBounds()))
    .sort((a, b) => missing(a) - missing(b) || table.sign * (values[a] - values[b]) || a - b);
}

const classOf = ({ name, labels }) => (labels ? `text ${name}` : "");

const headings = data.columns.map((each) => {
  const onclick = () => {
    const sign = each === table.sorted ? -table.sign : each.labels || each.name === "id" ? 1 : -1;
    Object.assign(table, { sorted: each, sign });
    turnTo(0);
  };
  return element("th", { scope: "col", className: classOf(each) }, element("button", { onclick }, each.heading));
});

function lineOf(row) {
  const cells = data.columns.map((each) => element("td", { className: classOf(each) }, shown(each, row)));
  const line = element("tr", { tabIndex: 0, className: row === table.chosen ? "chosen" : "" }, ...cells);
  const scene = line.querySelector(".scene");
  if (scene) {
    scene.title = scene.textContent;
    scene.dataset.number = data.scenes.indexOf(scene.textContent) + 1 || "–";
  }
  line.dataset.row = row;
  line.style.setProperty("--colour", colourOf(row));
  return line;
}

function caption(page, rows) {
  const [first, last, among, all] = [table.first + 1, table.first + page.length, rows.length, data.count].map(
    (count) => count.toLocaleString("en"),
  );
  const filter = byId("visible").checked ? ` in the map's view, out of ${all} in all` : among === all ? "" : ` listed, out of ${all} in all`;
  if (!page.length) return `None${filter}.`;
  const order = table.sign > 0 ? "ascending" : "descending";
  return `Rows ${first} to ${last} of ${among}${filter}. Sorted by “${table.sorted.heading}”, ${order}.`;
}

function turnTo(first, rows = listed()) {
  table.first = first;
  const page = rows.slice(first, first + table.length);
  const order = table.sign > 0 ? "ascending" : "descending";
  headings.forEach((th, at) => th.setAttribute("aria-sort", data.columns[at] === table.sorted ? order : "none"));
  const focused = document.activeElement?.closest("#rows tr")?.dataset.row;
  byId("rows").replaceChildren(...page.map(lineOf));
  byId("rows").querySelector(`[data-row="${focused}"]`)?.focus({ preventScroll: true });
  byId("page").textContent = caption(page, rows);
  byId("back").disabled = first === 0;
  byId("on").disabled = first + table.length >= rows.length;
  number(page, table.chosen);
}

function turnToChosen() {
  const rows = listed();
  turnTo(ROWS * Math.floor(Math.max(rows.indexOf(table.chosen), 0) / ROWS), rows);
}

if (outlines.length) {
  byId("headings").append(...headings);
  byId("back").onclick = () => turnTo(table.first - ROWS);
  byId("on").onclick = () => turnTo(table.first + ROWS);
  byId("visible").onchange = turnToChosen;
  byId("colouring").addEventListener("change", () => turnTo(table.first));
  map.on("moveend", () => (byId("visible").checked && !table.view ? turnToChosen() : turnTo(table.first)));
  turnTo(0);
}
