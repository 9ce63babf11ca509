export const $ = (selector, within = document) => within.querySelector(selector);
export const $$ = (selector, within = document) => [...within.querySelectorAll(selector)];

// Children that are text stay text.
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function complain(message) {
  const textContent = message || "nichecraft has stopped. Start it again and open the address that it prints; your work is saved.";
  Object.assign($("#toast"), { textContent, hidden: false, onclick: () => ($("#toast").hidden = true) });
}
