// Draws the page that the address names, and handles what all pages share: links, keys and drops.
import { campaignPage } from "./campaign.js";
import { campaignsPage } from "./campaigns.js";
import { emptyState, fill, h, navigate, problem, setTitle } from "./dom.js";
import { findingPage } from "./finding.js";
import { listPage } from "./list.js";
import { matrixPage } from "./matrix.js";
import { loadSession, signInPage } from "./session.js";
import { submitFiles, submitPage } from "./submit.js";

const main = document.querySelector("main");
const PAGES = {
  "": listPage,
  campaign: campaignPage,
  campaigns: campaignsPage,
  finding: findingPage,
  matrix: matrixPage,
  submit: submitPage,
};

// A page is a function of the rest of the path. It resolves to its content and, if it can follow
// a change of the query without being drawn anew, a function `update`.
let current = {};

async function route() {
  const path = location.pathname;
  if (path === current.path && current.update) return current.update();
  const visit = (current = { path });
  const [, name, rest] = path.split("/");
  const page = await loadSession()
    .then(() => (PAGES[name] ?? listPage)(decodeURIComponent(rest ?? "")))
    .catch((error) => {
      if (error.status === 401) return signInPage();
      setTitle("Error");
      const back = h("a", { href: "/" }, "All findings");
      return { content: emptyState("This page cannot be shown", problem(error.message), back) };
    });
  if (visit !== current) return;
  visit.update = page.update;
  for (const link of document.querySelectorAll("header a")) {
    link.ariaCurrent = link.pathname === path ? "page" : null;
  }
  const first = !main.dataset.page;
  main.dataset.page = name || "list";
  fill(main, page.content);
  scrollTo(0, 0);
  if (!first) main.focus({ preventScroll: true });
}

addEventListener("popstate", route);

addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='/']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  navigate(link.href);
});

// A control names its own shortcut. J and K walk through the rows of the list.
addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("input:not([type=file]), select, textarea")) {
    if (event.key === "Escape") main.focus({ preventScroll: true });
    return;
  }
  const rows = [...main.querySelectorAll("td.title a:first-child")];
  const step = { j: 1, k: -1 }[event.key];
  const target = step
    ? rows[rows.indexOf(document.activeElement) + step]
    : main.querySelector(`[aria-keyshortcuts="${CSS.escape(event.key)}"]`);
  if (!target) return;
  event.preventDefault();
  target.focus();
});

const overlay = document.querySelector("#drop");
const carriesFiles = (event) => event.dataTransfer.types.includes("Files");

addEventListener("dragover", (event) => {
  if (!carriesFiles(event)) return;
  event.preventDefault();
  overlay.hidden = false;
});
overlay.addEventListener("dragleave", () => (overlay.hidden = true));
addEventListener("drop", (event) => {
  if (!carriesFiles(event)) return;
  event.preventDefault();
  overlay.hidden = true;
  if (location.pathname !== "/submit") navigate("/submit");
  const items = [...event.dataTransfer.items].filter((item) => item.kind === "file");
  submitFiles(items.map((item) => ({
    file: item.getAsFile(),
    isFolder: item.webkitGetAsEntry()?.isDirectory,
  })));
});

route();
