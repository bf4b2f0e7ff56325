// Choosing a landslide: by its outline, its row, its close-up, or its number beside an asset.
const COORDINATES = ["latitude", "longitude", "x", "y"];

function choose(row, travel) {
  outlines[table.chosen]?.setStyle(PLAIN);
  table.chosen = row;
  const bounds = outlines[row].setStyle(CHOSEN).getBounds();
  describe(row);
  if (travel) map.fitBounds(bounds.pad(0.6), { maxZoom: pixelZoom + 2, animate: false });
  turnToChosen();
  byId(travel ? "frame" : "card").scrollIntoView({ block: "nearest" });
}

function describe(row) {
  const coordinates = data.columns.filter(({ name }) => COORDINATES.includes(name));
  const facts = data.columns.filter((each) => each.name !== "id" && !coordinates.includes(each));
  byId("chosen").textContent = `Landslide no. ${shown(column("id"), row)}`;
  byId("position").textContent = coordinates.map((each) => shown(each, row)).join(", ");
  byId("copy").textContent = "Copy";
  byId("facts").replaceChildren(
    ...facts.map((each) => element("div", {}, element("dt", {}, each.heading), element("dd", {}, shown(each, row)))),
  );
  byId("card").hidden = false;
}

// A page opened from a file or a mail may not use the clipboard's own interface.
byId("copy").onclick = () => {
  getSelection().selectAllChildren(byId("position"));
  if (document.execCommand("copy")) byId("copy").textContent = "Copied";
};
byId("to-row").onclick = () => {
  if (!listed().includes(table.chosen)) byId("visible").checked = false;
  turnToChosen();
  byId("rows").querySelector(".chosen").focus();
};

outlines.forEach((outline, row) => outline.on("click", () => choose(row, false)));
for (const link of closeUps) link.onclick = () => choose(Number(link.dataset.row), true);
for (const link of document.querySelectorAll("[data-id]")) {
  const row = column("id").values.indexOf(Number(link.dataset.id));
  if (row < 0) link.replaceWith(link.textContent);
  link.onclick = (event) => {
    event.preventDefault();
    choose(row, true);
  };
}

byId("rows")?.addEventListener("click", ({ target }) => {
  const line = target.closest("tr");
  if (line) choose(Number(line.dataset.row), true);
});
byId("rows")?.addEventListener("keydown", (event) => {
  const line = event.target;
  const act = {
    Enter: () => line.click(),
    " ": () => line.click(),
    ArrowDown: () => line.nextElementSibling?.focus(),
    ArrowUp: () => line.previousElementSibling?.focus(),
  }[event.key];
  if (!act) return;
  event.preventDefault();
  act();
});
