// Keeping the page and the project in step. Edits are sent in order, and nothing overtakes them.
import { $, complain } from "./page.js";

const form = $("#settings");
const project = $("[data-project]")?.dataset.project;

function entries() {
  const data = new FormData(form ?? undefined);
  return Object.fromEntries([...data.keys()].map((name) => [name, data.getAll(name)]));
}

let sent = entries();
// Those of the form and of the whole project, as this page shows them.
const revisions = { revision: form?.dataset.revision, "project-revision": $("[data-project]")?.dataset.revision };
let typedIn;
let queue = Promise.resolve(true);
let waiting = 0;
export let isLeaving = false;

function reload(notice = "") {
  sessionStorage.news = notice;
  isLeaving = true;
  location.reload();
}

function edited(now) {
  const names = new Set([...Object.keys(sent), ...Object.keys(now)]);
  return [...names].filter((name) => JSON.stringify(sent[name]) !== JSON.stringify(now[name]));
}

// Whether the page still shows what counts, once what was edited has arrived.
async function send() {
  const [before, now] = [sent, entries()];
  const names = edited(now);
  if (!names.length) return !isLeaving;
  const part = (values) => Object.fromEntries(names.map((name) => [name, values[name] ?? []]));
  const body = JSON.stringify({ before: part(before), after: part(now), goes_on: names[0] === typedIn });
  const headers = { "Content-Type": "application/json", "HX-Request": "true", ...revisions };
  [sent, typedIn] = [now, document.activeElement?.matches("textarea, input:not([type])") && document.activeElement.name];
  try {
    // Browsers finish a small request even if the page closes.
    const response = await fetch(`${form.dataset.url}/edit`, { method: "POST", headers, body, keepalive: body.length < 20_000 });
    if (!response.ok) throw new Error(await response.text(), { cause: response });
    const answer = await response.json();
    Object.assign(revisions, answer.revisions);
    if ("notice" in answer && !isLeaving) reload(answer.notice);
    return !isLeaving;
  } catch (error) {
    sent = before;
    if (!isLeaving) complain(error.cause && error.message);
    return false;
  }
}

export function saved() {
  waiting++;
  queue = queue.then(send).finally(() => waiting--);
  return queue;
}

const isSaved = () => !waiting && !edited(entries()).length;

// A preview says what the project is now. If the form is not that, it was changed elsewhere.
export function noteRevisions(headers) {
  revisions["project-revision"] = headers.get("project-revision");
  if (headers.get("revision") === revisions.revision || waiting) return;
  isLeaving = true;
  saved().then(() => reload());
}

// On coming back from another tab, or from editing a file.
export function whenOutOfDate(catchUp) {
  async function check() {
    if (document.hidden || waiting) return;
    const response = await fetch(`${project}/revision`).catch(() => {});
    if (response?.ok && (await response.json()) !== revisions["project-revision"]) catchUp();
  }
  addEventListener("focus", check);
  document.addEventListener("visibilitychange", check);
}

document.addEventListener("htmx:confirm", (event) => {
  if (event.detail.verb !== "post" || isSaved()) return;
  event.preventDefault();
  saved().then((isShown) => isShown && event.detail.issueRequest(true));
});
document.addEventListener("htmx:configRequest", ({ detail }) => Object.assign(detail.headers, revisions));
document.addEventListener("htmx:beforeOnLoad", ({ detail: { xhr } }) => {
  if (xhr.getResponseHeader("HX-Refresh")) sessionStorage.news = xhr.getResponseHeader("Notice");
});

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href]:not([data-of-report])");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || isSaved()) return;
  event.preventDefault();
  saved().then((isShown) => isShown && follow(link));
});

// By a copy, since a new preview may have replaced the link.
export const follow = (link) => link.cloneNode().click();

addEventListener("beforeunload", () => form && send());

if (sessionStorage.news && $("#news")) Object.assign($("#news"), { textContent: sessionStorage.news, hidden: false });
sessionStorage.news = "";
