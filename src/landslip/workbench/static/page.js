// Small things that every part of the page uses. Text only ever enters it as text.

export const byId = (id) => document.getElementById(id);

export function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

/** Fill a description list from names and values. Empty values are left out. */
export function describe(list, facts) {
  const rows = Object.entries(facts).filter(([, value]) => value);
  list.replaceChildren(
    ...rows.map(([name, value]) => element("div", element("dt", name), element("dd", value))),
  );
}

const palette = getComputedStyle(document.documentElement);
export const colourOf = (name) => palette.getPropertyValue(`--${name.replace(" ", "-")}`).trim();

let fading;

export function toast(text, { error = false } = {}) {
  const shown = byId("toast");
  shown.textContent = text;
  shown.classList.toggle("error", error);
  shown.hidden = false;
  clearTimeout(fading);
  fading = setTimeout(() => (shown.hidden = true), 1500 + 50 * text.length);
}

export const number = (value, digits = 0) =>
  value.toLocaleString("en", { maximumFractionDigits: digits });

export const percent = (share) =>
  `${number(100 * share, share < 0.001 ? 2 : share < 0.1 ? 1 : 0)} %`;

export const capital = (text) => text[0].toUpperCase() + text.slice(1);

/** In pixels where their size is unknown. */
export function area({ area_m2: metres, pixels }) {
  if (metres == null) return `${number(pixels)} px`;
  return metres < 1e5
    ? `${number(metres)} m²`
    : `${number(metres / 1e6, metres < 1e7 ? 2 : 0)} km²`;
}
