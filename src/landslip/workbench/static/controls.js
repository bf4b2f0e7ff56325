// Binding the commands to their buttons and keys, and listing them in the help.

import { COMMANDS, GROUPS } from "./commands.js";
import { icon } from "./icons.js";
import { map } from "./map.js";
import { byId, element } from "./page.js";
import { watch } from "./store.js";
import { clickAtMiddle } from "./tools.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const [PAN, FINE_PAN] = [80, 8]; // screen pixels

const offered = ({ when }) => !when || Boolean(when());
const enabled = (command) => offered(command) && (!command.needs || Boolean(command.needs()));
const keyCap = (key) => element("kbd", key.replace("Shift+", "⇧").replace("Escape", "Esc"));

function bindButton(button) {
  const command = COMMANDS[button.dataset.command];
  const { label, about, keys, on } = command;
  button.append(
    ...(command.icon ? [icon(command.icon)] : []),
    element("span", label),
    ...keys.slice(0, 1).map(keyCap),
  );
  button.title = keys.length ? `${about ?? label} (${keys[0]})` : label;
  button.ariaLabel = label;
  button.addEventListener("click", (event) => {
    if (event.detail) button.blur(); // else Enter and Space would press it again
    command.run();
  });
  watch(() => {
    button.hidden = !offered(command);
    button.disabled = !enabled(command);
    if (on) button.ariaPressed = on();
  });
}

/** As the commands name it. Shift is part of a symbol, such as "?". */
function keyOf({ key, code, ctrlKey, metaKey, shiftKey }) {
  // With a keyboard in another script, a letter is the one at that place on a Latin one.
  if (key > "\u036f" && code.startsWith("Key")) key = code.slice(3);
  const symbol = key.length === 1 && key.toUpperCase() === key.toLowerCase();
  const name = key.length === 1 ? key.toUpperCase() : key;
  return `${ctrlKey || metaKey ? "Ctrl+" : ""}${shiftKey && !symbol ? "Shift+" : ""}${name}`;
}

function onKey(event) {
  const { key, target, shiftKey } = event;
  const pressing = target.matches("button, a") && [" ", "Enter"].includes(key);
  if (pressing || event.altKey || target.matches("input") || document.querySelector("dialog[open]"))
    return;
  const command = Object.values(COMMANDS).find(
    (own) => own.keys.includes(keyOf(event)) && enabled(own),
  );
  if (!command && !ARROWS[key] && key !== " ") return;
  event.preventDefault();
  if (ARROWS[key]) {
    byId("aim").hidden = false;
    map.panBy(L.point(ARROWS[key]).multiplyBy(shiftKey ? FINE_PAN : PAN), { animate: false });
  } else if (!event.repeat || command?.repeats) {
    // A key that is held down must not decide on what nobody has seen.
    command ? command.run() : clickAtMiddle(shiftKey);
  }
}

function listKeys() {
  const row = ({ label, keys }) => element("p", label, keyCap(keys[0]));
  for (const [name, commands] of Object.entries(GROUPS)) {
    const keyed = Object.values(commands).filter(({ keys }) => keys.length);
    byId("keys").append(element("section", element("h3", name), ...keyed.map(row)));
  }
}

export function startControls() {
  document.querySelectorAll("[data-command]").forEach(bindButton);
  for (const button of document.querySelectorAll("[data-close]")) {
    button.addEventListener("click", () => button.closest("dialog").close());
  }
  addEventListener("keydown", onKey);
  byId("map").addEventListener("pointerdown", () => (byId("aim").hidden = true));
  listKeys();
}
