// Long tables: a page at a time, filtered. Each keeps its place while previews come and go.
import { $, $$ } from "./page.js";

const keyOf = (listing) => `${location.pathname} ${listing.dataset.caption}`;

function show(listing, page) {
  const view = { group: $("select", listing)?.value ?? "", find: $("input", listing).value, page };
  sessionStorage[keyOf(listing)] = JSON.stringify(view);
  htmx.ajax("GET", `${listing.dataset.url}?${new URLSearchParams(view)}`, { source: listing, target: $(".rows", listing) });
}

let typing;
document.addEventListener("input", ({ target }) => {
  const listing = target.closest(".listing");
  if (!listing) return;
  clearTimeout(typing);
  typing = setTimeout(show, target.matches("select") ? 0 : 250, listing, 0);
});

document.addEventListener("click", ({ target }) => {
  if (target.dataset.page) show(target.closest(".listing"), target.dataset.page);
});

document.addEventListener("htmx:afterSwap", ({ target }) => {
  for (const listing of $$(".listing:has(input)", target)) {
    const view = JSON.parse(sessionStorage[keyOf(listing)] ?? "null");
    if (!view) continue;
    $("input", listing).value = view.find;
    for (const option of $$("option", listing)) if (option.value === view.group) option.selected = true;
    show(listing, view.page);
  }
});
