// The report reads fine without this. It adds sorting, finding a species, and saving a figure.
const reveal = () => {
  const target = document.getElementById(location.hash.slice(1));
  if (target?.matches("details")) target.open = true;
};
addEventListener("hashchange", reveal);
reveal();

// Paper cannot be unfolded. A finding's words show while its figure is folded.
const unfolded = [];
addEventListener("beforeprint", () => {
  unfolded.push(...document.querySelectorAll("details:not([open], #settings, .finding)"));
  unfolded.forEach((part) => (part.open = true));
});
addEventListener("afterprint", () => unfolded.splice(0).forEach((part) => (part.open = false)));

const button = (text, action) => Object.assign(document.createElement("button"), { textContent: text, onclick: action });

for (const caption of document.querySelectorAll("figure > figcaption")) {
  caption.append(button("Save as SVG", () => {
    const text = new XMLSerializer().serializeToString(caption.previousElementSibling);
    const href = URL.createObjectURL(new Blob([text], { type: "image/svg+xml" }));
    Object.assign(document.createElement("a"), { href, download: "figure.svg" }).click();
  }));
}

const overview = document.querySelector("#overview");
if (overview) {
  const rows = [...overview.tBodies[0].rows];
  const headings = [...overview.tHead.rows[0].cells];
  headings.forEach((heading, column) => heading.replaceChildren(button(heading.textContent, () => {
    const sign = heading.ariaSort === "ascending" ? -1 : 1;
    headings.forEach((other) => (other.ariaSort = null));
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    const text = (row) => (row.cells[column]?.textContent ?? "").replaceAll(",", "");
    const order = (a, b) => (heading.matches(".n") ? (parseFloat(a) || 0) - (parseFloat(b) || 0) : a.localeCompare(b));
    overview.tBodies[0].append(...rows.sort((a, b) => sign * order(text(a), text(b))));
  })));
  document.querySelector("#find")?.addEventListener("input", ({ target }) => {
    for (const part of document.querySelectorAll("[data-species]")) {
      part.hidden = !part.dataset.species.toLowerCase().includes(target.value.toLowerCase());
    }
  });
}
