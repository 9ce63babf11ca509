// The forms: previews as they change, errors beside their fields, and choosing files.
import { follow, isLeaving, noteRevisions, saved, whenOutOfDate } from "./edits.js";
import { ask } from "./layers.js";
import { showMap } from "./map.js";
import { $, $$, complain } from "./page.js";

const form = $("#settings");
const preview = $("#preview");
const project = $("[data-project]")?.dataset.project;
const control = (name) => form?.elements[name];
const fieldOf = (setting) => $(`.field[data-setting="${CSS.escape(setting)}"]`);
const speciesKey = `species ${project}`;

// A click begins with a change of focus, which may be an edit. What is clicked must stay in place.
let released;
document.addEventListener("pointerdown", () => {
  released = new Promise((resolve) => {
    for (const kind of ["pointerup", "pointercancel"]) addEventListener(kind, () => setTimeout(resolve), { once: true });
    setTimeout(resolve, 1000); // the list of a select takes the pointer, and never gives it back
  });
});

let latest;
async function refreshPreview() {
  preview.ariaBusy = "true";
  latest?.abort();
  const { signal } = (latest = new AbortController());
  const body = new URLSearchParams({ shown: sessionStorage[speciesKey] ?? "" });
  const isSaved = await saved();
  const response = isSaved && (await ask(`${form.dataset.url}/preview`, signal, { method: "POST", body }));
  const html = response && (await response.text().catch(() => {}));
  await released;
  if (signal.aborted || isLeaving) return;
  if (html) {
    htmx.swap(preview, html, { swapStyle: "innerHTML" });
    noteRevisions(response.headers);
  }
  if (!isLeaving) preview.ariaBusy = "false";
}

// Only the settings that the chosen method reads are shown, with that method's own explanation.
function showWhatApplies() {
  for (const field of $$("[data-methods]")) {
    field.hidden = !field.dataset.methods.split(" ").includes(control(`${field.dataset.group}.method`).value);
  }
  const fitted = $$("[name=models]:checked, [name='ensemble.rules']:checked").map(({ value }) => value);
  for (const one of $$("[name='tuning.models'], [name=final_model] option")) {
    one.closest("label, option").hidden = !["", ...fitted].includes(one.value) && !one.matches(":checked");
  }
  for (const help of $$("[data-option]")) {
    help.hidden = help.dataset.option !== $("select", help.closest(".field")).value;
  }
}

function edit(values) {
  for (const [name, value] of Object.entries(values)) control(name).value = value;
  reveal(fieldOf(Object.keys(values)[0]));
  showWhatApplies();
  refreshPreview();
}

const listed = (name) => control(name).value.split(",").map((part) => part.trim()).filter(Boolean);

function review(verb, row) {
  const other = verb === "keep" ? "remove" : "keep";
  const [own, others] = [verb, other].map((name) => listed(`review.${name}`));
  // Reversing a decision takes it back, and leaves the record to the tests again.
  const added = others.includes(row) || own.includes(row) ? own : [...own, row];
  edit({ [`review.${verb}`]: added.join(", "), [`review.${other}`]: others.filter((one) => one !== row).join(", ") });
}

function reveal(field) {
  field?.closest("details")?.setAttribute("open", "");
}

function showError(message, setting = "") {
  for (const old of $$(".error")) old.hidden = true;
  for (const old of $$("[aria-invalid]")) old.ariaInvalid = null;
  if (!message) return;
  const field = fieldOf(setting);
  const beside = field && !field.hidden ? $(".error", field) : $("#general-error");
  Object.assign(beside, { textContent: message, hidden: false, role: "alert" });
  if (field) ($("select, textarea, input:not([type])", field) ?? field).ariaInvalid = "true";
  reveal(field);
  beside.scrollIntoView({ block: "nearest" });
}

function showState({ error, setting, file, drafted, stale, unapplied }) {
  showError(error, error && fieldOf(setting) ? setting : file);
  if (stale) $("#stale").hidden = stale === "0";
  if (unapplied !== undefined) {
    for (const link of $$("[data-step]")) $(".drafted", link).hidden = !unapplied.split(" ").includes(link.dataset.step);
  }
  if (!drafted) return;
  for (const part of $$("[data-if-drafted]")) part.hidden = drafted === "0";
  for (const part of $$("[data-unless-drafted]")) part.hidden = drafted === "1";
}

function goToSetting() {
  const field = fieldOf(decodeURIComponent(location.hash.slice(1)));
  reveal(field);
  if (field) $("select, textarea, input:not([hidden], [type=hidden]), button", field).focus();
}

function useFiles(field, paths) {
  const { kind, setting } = field.dataset;
  if (kind === "file" && paths.length > 1) return showError("Give one file, with any that belong to it.", setting);
  if (kind === "file" || $("[data-adding]:not(:checked)", field)) $(".files", field).replaceChildren();
  const prefix = kind === "named_files" ? `${$("[data-prefix]", field).value.trim()} = ` : "";
  for (const path of paths) {
    field.append(Object.assign(document.createElement("input"), { type: "hidden", name: setting, value: prefix + path }));
  }
  refreshPreview();
}

function isNamed(field) {
  const unnamed = $("[data-prefix]", field)?.value.trim() === "";
  if (unnamed) showError("Name the scenario first.", field.dataset.setting);
  return !unnamed;
}

function upload(field, files) {
  const { setting } = field.dataset;
  const { uploadLimit, tooLarge } = document.body.dataset;
  if (!files.length || !isNamed(field)) return;
  if (files.reduce((bytes, file) => bytes + file.size + 1000, 0) > uploadLimit) return showError(tooLarge, setting);
  const [body, request, bar] = [new FormData(), new XMLHttpRequest(), $("progress", field)];
  for (const file of files) body.append("files", file);
  Object.assign(bar, { hidden: false, value: 0 });
  request.upload.onprogress = ({ loaded, total }) => (bar.value = loaded / total);
  request.onloadend = () => {
    bar.hidden = true;
    if (request.status === 200) useFiles(field, JSON.parse(request.responseText));
    else showError(request.responseText || "The upload did not arrive. Try again, or use Browse.", setting);
  };
  request.open("POST", `${project}/uploads/${setting}`);
  request.setRequestHeader("HX-Request", "true");
  request.send(body);
}

let browsingFor;
function browse(path) {
  const folders = browsingFor.dataset.browse === "folder";
  htmx.ajax("GET", `/browse?${new URLSearchParams({ path, folders })}`, "#listing").then(() => {
    sessionStorage.folder = $("#listing input").value;
    $("#listing li button, #listing .primary").focus();
  });
}

function chosen(path) {
  const field = browsingFor.closest(".field");
  $("#browser").close();
  if (browsingFor.dataset.browse === "folder") $("input", field).value = path;
  else useFiles(field, [path]);
}

document.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  const [data, field] = [button?.dataset ?? {}, button?.closest(".field")];
  if ("upload" in data && isNamed(field)) $("[type=file]", field).click();
  if ("forget" in data) (button.closest("li").remove(), refreshPreview());
  if (data.review) review(data.review, data.row);
  if ("acceptFixes" in data) {
    control("cleaning.accept_fixes").checked = true;
    htmx.ajax("POST", `${form.dataset.url}/apply`, { source: form, target: "#state" });
  }
  if (data.folder) browse(data.folder);
  if (data.choose) chosen(data.choose);
  if (data.browse && isNamed(field)) {
    browsingFor = button;
    $("#browser").showModal();
    browse(sessionStorage.folder ?? "");
  }
});

document.addEventListener("change", ({ target }) => {
  if (target.type === "file") {
    upload(target.closest(".field"), [...target.files]);
    target.value = "";
  } else if (target.id === "shown") {
    sessionStorage[speciesKey] = target.value;
    refreshPreview();
  } else if (target.name && form?.contains(target)) {
    showWhatApplies();
    refreshPreview();
  }
});

// Text is previewed after a pause, so that a reload in mid-sentence loses nothing either.
let typing;
form?.addEventListener("input", ({ target }) => {
  clearTimeout(typing);
  if (target.name && target.matches("textarea, input:not([type])")) typing = setTimeout(refreshPreview, 900);
});
form?.addEventListener("change", () => clearTimeout(typing));

document.addEventListener("submit", (event) => {
  if ("go" in event.target.dataset) browse(event.target.elements.path.value);
  if ("go" in event.target.dataset || event.target === form) event.preventDefault();
});

for (const kind of ["dragover", "drop"]) {
  document.addEventListener(kind, (event) => {
    const field = event.target.closest?.(".field:has([type=file])");
    if (event.dataTransfer.types.includes("Files")) event.preventDefault();
    if (field && kind === "drop") upload(field, [...event.dataTransfer.files]);
  });
}

document.addEventListener("htmx:afterSwap", ({ target }) => {
  const state = $(":scope > template.state", target);
  if (state) showState(state.dataset);
  if (target !== preview) return;
  showMap($(".atlas"), {
    canReview: Boolean(control("review.keep")),
    onPolygon: (wkt) => edit({ "area.method": "polygon", "area.polygon": wkt }),
    onThreshold: (value) => edit({ "maps.thresholds": [...new Set([...listed("maps.thresholds"), value])].join(", ") }),
  });
});

// The report is first brought up to date with what the page shows.
document.addEventListener("click", async (event) => {
  const link = event.target.closest("a[data-of-report]");
  if (!link) return;
  event.preventDefault();
  if (!(await saved()) || !(await ask(`${project}/report/update`, null, { method: "POST" }))) return;
  follow(link);
  htmx.ajax("GET", `${project}/job?watched=1&step=${form.dataset.url.split("/").at(-1)}`, "#job");
  refreshPreview();
});

if (form) {
  document.addEventListener("jobEnded", refreshPreview);
  whenOutOfDate(refreshPreview);
}

for (const kind of ["htmx:responseError", "htmx:sendError"]) {
  document.addEventListener(kind, ({ detail }) => complain(detail.xhr.responseText));
}

// Applying reloads the page, which should look as it was left.
for (const block of $$("details[id]")) {
  const key = `${location.pathname} ${block.id}`;
  block.open = sessionStorage[key] === "true";
  block.addEventListener("toggle", () => (sessionStorage[key] = block.open));
}
addEventListener("hashchange", goToSetting);
// htmx wires up the page on this event too, and has asked first.
document.addEventListener("DOMContentLoaded", () => {
  document.body.classList.remove("loading");
  if (form) (showWhatApplies(), refreshPreview(), goToSetting());
});
