// Settings that are tables. What a row shows is kept as a JSON pair in its hidden input.
import { $, $$ } from "./page.js";

function store(row) {
  const [name, value] = $$("[data-part]", row);
  const kept = $("[type=hidden]", row);
  value.placeholder = name.selectedOptions[0]?.dataset.example || value.ariaLabel;
  kept.value = name.value || value.value ? JSON.stringify([name.value, value.value]) : "";
  return kept;
}

const announce = (input) => input.dispatchEvent(new Event("change", { bubbles: true }));

// Only the parameters of the ticked models are offered.
function offerWhatApplies() {
  const models = $$("[name=models]:checked").map(({ value }) => value);
  for (const option of $$(".by-model option[data-example]")) {
    option.hidden = option.disabled = !option.selected && !models.includes(option.value.split(".")[0]);
  }
}

document.addEventListener("input", ({ target }) => "part" in target.dataset && store(target.closest(".pair")));

document.addEventListener("change", ({ target }) => {
  if (target.name === "models") offerWhatApplies();
  if (!("part" in target.dataset)) return;
  const row = target.closest(".pair");
  const kept = store(row);
  // A row that has only just been named is not yet a mistake.
  if (target === $("[data-part]", row) && !$$("[data-part]", row)[1].value) return;
  announce(kept);
});

document.addEventListener("click", ({ target }) => {
  if ("addPair" in target.dataset) {
    target.before($("template", target.parentElement).content.cloneNode(true));
    offerWhatApplies();
    $("select", target.previousElementSibling).focus();
  } else if ("dropPair" in target.dataset) {
    const row = target.closest(".pair");
    const kept = Object.assign($("[type=hidden]", row), { value: "" });
    row.replaceWith(kept);
    announce(kept);
  }
});

offerWhatApplies();
