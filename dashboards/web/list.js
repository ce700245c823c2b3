// The list of findings. All of its state is in the query of the address.
import { FAILURES, STATUSES, call, verdictEnum } from "./api.js";
import {
  ago, code, count, emptyState, fill, findingLink, h, listUrl, muted, navigate, problem, setTitle,
  statusBadge, table, verdictBadge, words,
} from "./dom.js";

const PAGE_SIZE = 50;
const TYPING_PAUSE_MS = 120;
const FILTERS = ["q", "op", "backend", "verdict", "status"];

// `descending` is the direction in which the server sorts the column unless it is reversed.
const COLUMNS = [
  { label: "Id", name: "id", cell: (f) => code(f.id) },
  { label: "Title", name: "title", sorts: true, cell: (f) => findingLink(f.id, f.title) },
  { label: "Backend", name: "backend", sorts: true, cell: (f) => f.backend },
  { label: "Verdict", name: "verdict", sorts: true, cell: (f) => verdictBadge(f.verdict) },
  { label: "Status", name: "status", sorts: true, cell: (f) => statusBadge(f.status) },
  { label: "Hits", name: "hits", sorts: true, descending: true, cell: (f) => count(f.hits) },
  { label: "First seen", name: "first_seen", sorts: true, descending: true,
    cell: (f) => ago(f.firstSeen) },
  { label: "Last seen", name: "last_seen", sorts: true, descending: true,
    cell: (f) => ago(f.lastSeen) },
];

const currentQuery = () => Object.fromEntries(new URLSearchParams(location.search));

/** The address of this list after a change, which leads back to its first page. */
const changed = (change) => listUrl({ ...currentQuery(), page: "", ...change });

async function load(query) {
  const verdicts = [...FAILURES, "disputed"];
  if (query.verdict && !verdicts.includes(query.verdict)) {
    throw new Error(`the verdict is '${query.verdict}'; expected one of ${verdicts.join(", ")}`);
  }
  const page = Math.min(Math.max(parseInt(query.page) || 1, 1), 1e6);
  const offset = (page - 1) * PAGE_SIZE;
  const ask = (verdict, rest) => call("ListFindings", {
    search: query.q, op: query.op, backend: query.backend, status: query.status,
    verdict: verdict ? verdictEnum(verdict) : undefined, limit: 1, ...rest,
  });
  const showsDisputed = query.verdict === "disputed";
  const [shown, other] = await Promise.all([
    ask(query.verdict, { sort: query.sort, reverse: !!query.reverse, offset, limit: PAGE_SIZE }),
    ask(showsDisputed ? "" : "disputed"),
  ]);
  // Without a verdict the server counts the disputed findings in, and puts them last.
  const [rest, { total: disputed }] = showsDisputed ? [other, shown] : [shown, other];
  const defects = rest.total - (FAILURES.includes(query.verdict) ? 0 : disputed);
  const total = showsDisputed ? disputed : defects;
  const findings = shown.findings.slice(0, Math.max(total - offset, 0));
  const { backends } = shown;
  return { query, page, offset, total, findings, defects, disputed, showsDisputed, backends };
}

function tabs({ defects, disputed, showsDisputed }) {
  const tab = (label, number, verdict, selected) =>
    h("a", { id: `tab-${label}`, href: changed({ verdict }), "aria-current": selected && "true" },
      label, " ", h("span", { class: "count" }, count(number)));
  return h("nav", { class: "tabs", "aria-label": "Kinds of finding" },
    tab("Defects", defects, "", !showsDisputed),
    tab("Disputed", disputed, "disputed", showsDisputed),
    showsDisputed && muted("The specification can be read either way. These never fail a job."));
}

function heading(column, query) {
  if (!column.sorts) return h("th", {}, column.label);
  const active = (query.sort || "hits") === column.name;
  const direction = !!column.descending === !query.reverse ? "descending" : "ascending";
  const href = changed({ sort: column.name, reverse: active && !query.reverse ? "1" : "" });
  return h("th", { class: `${column.name}-column`, "aria-sort": active && direction },
    h("a", { id: `sort-${column.name}`, href }, column.label));
}

function pager({ page, offset, total, findings }) {
  const last = Math.ceil(total / PAGE_SIZE);
  const step = (label, to) => to < 1 || to > last || to === page
    ? h("span", { class: "button", "aria-disabled": "true" }, label)
    : h("a", { class: "button", id: `page-${label}`, href: changed({ page: to }) }, label);
  return h("nav", { class: "pager", "aria-label": "Pages of findings" },
    h("span", { role: "status" },
      `${count(offset + 1)}–${count(offset + findings.length)} of ${count(total)}`),
    last > 1 &&
      [step("First", 1), step("Previous", page - 1), step("Next", page + 1), step("Last", last)],
    h("span", { class: "keys" }, h("kbd", {}, "/"), " search ", h("kbd", {}, "j"),
      h("kbd", {}, "k"), " move ", h("kbd", {}, "Enter"), " open"));
}

function nothing({ query, total, disputed, showsDisputed, backends }) {
  if (total > 0) {
    return emptyState("This page is past the end", h("a", { href: changed({}) }, "First page"));
  }
  if (backends.length === 0) {
    return emptyState("No findings yet",
      h("p", {}, "Run a campaign on this server's state folder, then reload:"),
      h("pre", {}, "opdiff fuzz --time 1m"),
      h("p", {}, "Or drop a model or a test file on this page to ",
        h("a", { href: "/submit" }, "submit"), " it."));
  }
  if (!showsDisputed && disputed > 0) {
    return emptyState("No defects here",
      h("a", { href: changed({ verdict: "disputed" }) }, `Show ${count(disputed)} disputed`));
  }
  const filtered = FILTERS.some((name) => query[name] && query[name] !== "disputed");
  return filtered
    ? emptyState("No findings match", h("a", { href: "/" }, "Clear the search and filters"))
    : emptyState("No disputed findings");
}

function results(list) {
  if (list.findings.length === 0) return [list.backends.length > 0 && tabs(list), nothing(list)];
  const rows = list.findings.map((finding) => h("tr", { "data-status": finding.status },
    COLUMNS.map(({ name, cell }) =>
      h("td", { class: name === "title" ? name : `${name}-column` }, cell(finding)))));
  const headings = COLUMNS.map((column) => heading(column, list.query));
  return [tabs(list), table("findings", headings, rows), pager(list)];
}

function filterForm() {
  let timer;
  const apply = (replace) => {
    clearTimeout(timer);
    const url = changed(Object.fromEntries(new FormData(form)));
    if (form.isConnected && url !== location.pathname + location.search) navigate(url, { replace });
  };
  const text = (name, label, attributes) => h("input", {
    name, type: "search", placeholder: label, "aria-label": label, autocomplete: "off",
    spellcheck: "false", ...attributes,
    oninput() {
      clearTimeout(timer);
      timer = setTimeout(() => apply(!!currentQuery()[name]), TYPING_PAUSE_MS);
    },
    onkeydown: (event) => event.key === "Enter" && apply(false),
  });
  const select = (name, label) =>
    h("select", { name, "aria-label": label, onchange: () => apply(false) });
  const form = h("form", { class: "filters", role: "search" },
    text("q", "Search titles, operators and ids", { "aria-keyshortcuts": "/" }),
    text("op", "Operator"),
    select("backend", "Backend"), select("verdict", "Verdict"), select("status", "Status"));
  return form;
}

function setOptions(select, values, chosen = "", label = words) {
  const all = [...new Set([...values, chosen])].filter(Boolean);
  fill(select, h("option", { value: "" }, `Any ${select.name}`),
    all.map((value) => h("option", { value }, label(value))));
  select.value = chosen;
}

export async function listPage() {
  const form = filterForm();
  const body = h("div");
  let latest = 0;

  async function update() {
    const turn = ++latest;
    const query = currentQuery();
    const { q, op, backend, verdict, status } = form.elements;
    for (const input of [q, op]) {
      if (input.value !== (query[input.name] ?? "")) input.value = query[input.name] ?? "";
    }
    setOptions(verdict, [...FAILURES, "disputed"], query.verdict);
    setOptions(status, [...STATUSES, "regressed"], query.status);
    const list = await load(query).catch((error) => ({ error, backends: [] }));
    if (turn !== latest) return;
    setOptions(backend, list.backends, query.backend, String);
    const focused = body.contains(document.activeElement) && document.activeElement.id;
    fill(body, list.error ? problem(list.error.message) : results(list));
    if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }

  setTitle("Findings");
  await update();
  return { content: [h("h1", { class: "unseen" }, "Findings"), form, body], update };
}
