// The landslides' fields, and how each is written. A row is a place in every column.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const unpacked = (Kind, base64) => new Kind(Uint8Array.from(atob(base64), (byte) => byte.charCodeAt(0)).buffer);
for (const each of data.columns) each.values = unpacked(Float64Array, each.values);
const column = (name) => data.columns.find((each) => each.name === name);

const HEMISPHERES = { latitude: "NS", longitude: "EW" };
const UNGROUPED = ["id", "x", "y"];

function shown({ name, values, decimals, labels }, row) {
  const value = values[row];
  if (Number.isNaN(value)) return "–";
  if (labels) return labels[value];
  if (name === "truncated") return value ? "yes" : "no";
  if (name in HEMISPHERES) return `${Math.abs(value).toFixed(decimals)}° ${HEMISPHERES[name][+(value < 0)]}`;
  const digits = { minimumFractionDigits: decimals, maximumFractionDigits: decimals };
  return value.toLocaleString("en", { ...digits, useGrouping: !UNGROUPED.includes(name) });
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}
