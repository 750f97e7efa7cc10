// Key names, and the groups of keys that several modes bind.

export const ARROW_DIRECTIONS = { arrowleft: [-1, 0], arrowright: [1, 0], arrowup: [0, -1], arrowdown: [0, 1] };
export const RESIZE_STEPS = { "+": 1, "=": 1, "-": -1 };
export const UNDO_KEYS = ["z", "ctrl+z"];
export const REDO_KEYS = ["y", "ctrl+y", "shift+z", "ctrl+shift+z"];

/** Return a keymap with `createHandler(value)` for each key of `valuesByKey`. */
export const mapKeys = (valuesByKey, createHandler) =>
  Object.fromEntries(Object.entries(valuesByKey).map(([key, value]) => [key, createHandler(value)]));

/** Return a keymap that binds each of `keys` to `handler`. */
export const bindKeys = (keys, handler) => Object.fromEntries(keys.map((key) => [key, handler]));

/** Return a name such as "ctrl+shift+z". Shift counts only with letters and AltGr never, since layouts differ. */
export function getKeyName(event) {
  const key = event.key.toLowerCase();
  if (event.getModifierState("AltGraph")) return key;
  const modifiers = [
    event.altKey && "alt",
    (event.ctrlKey || event.metaKey) && "ctrl",
    event.shiftKey && /^[a-z]$/.test(key) && "shift",
  ];
  return [...modifiers.filter(Boolean), key].join("+");
}
