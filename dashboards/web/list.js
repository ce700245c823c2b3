// The list of findings. All of its state is in the query of the address.
import { FAILURES, SEVERITIES, STATUSES, call, campaignId, verdictEnum } from "./api.js";
import { bulkControls } from "./bulk.js";
import { campaignName } from "./campaigns.js";
import {
  ago, code, count, emptyState, fill, findingLink, h, listUrl, muted, navigate, problem, setTitle,
  severityBadge, statusBadge, table, verdictBadge, words,
} from "./dom.js";
import { command } from "./session.js";

const PAGE_SIZE = 50;
const LISTED_CAMPAIGNS = 50;
const TYPING_PAUSE_MS = 120;
// With one of these, a row stands for one finding, so that the list has what its link has counted.
const UNGROUPED = ["group", "version", "change", "campaign", "blamed"];
const FILTERS = ["q", "op", "backend", "verdict", "status", "severity", "optimizer", ...UNGROUPED];
const KINDS = {
  defect: { label: "Defects", noun: "defects" },
  limit: {
    label: "Declared limits", noun: "declared limits",
    hint: "The backend says that it does not take these. They fail no job by default.",
  },
  disputed: {
    label: "Disputed", noun: "disputed",
    hint: "The specification can be read either way. These never fail a job.",
  },
};

const titleCell = (f, { grouped, blamed }) => [
  findingLink(f.id, f.title),
  f.id in blamed && h("span", { class: "aside" }, `${count(blamed[f.id])} of this cell`),
  f.regressedIn && h("span", { class: "aside" }, `regression in ${f.regressedIn}`),
  f.fixedIn && h("span", { class: "aside" }, `fixed in ${f.fixedIn}`),
  grouped && f.groupSize > 1 && h("a", { class: "aside", href: listUrl({ group: f.group }) },
    `+${count(f.groupSize - 1)} with this cause`),
];

// `descending` is the direction in which the server sorts the column unless it is reversed.
const COLUMNS = [
  { label: "Id", name: "id", cell: (f) => code(f.id) },
  { label: "Severity", name: "severity", sorts: true, descending: true, cell: severityBadge },
  { label: "Title", name: "title", sorts: true, cell: titleCell },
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
  const kind = query.verdict === "disputed" ? "disputed" : query.kind || "defect";
  if (!Object.hasOwn(KINDS, kind)) {
    throw new Error(`the kind is '${kind}'; expected one of ${Object.keys(KINDS).join(", ")}`);
  }
  const { q: search, op, backend, status, severity, version, change, group } = query;
  const filterOf = (one) => ({
    search, op, backend, status, severity, version, change, group, kind: one,
    campaignId: query.campaign ? campaignId(query.campaign) : 0,
    blamedOp: query.blamed, blamedBackend: query.on, needsOptimizer: !!query.optimizer,
    verdict: one !== "disputed" && FAILURES.includes(query.verdict)
      ? verdictEnum(query.verdict) : undefined,
  });
  const grouped = !UNGROUPED.some((name) => query[name]);
  const paging = { sort: query.sort, reverse: !!query.reverse, offset, limit: PAGE_SIZE };
  const lists = Object.fromEntries(await Promise.all(Object.keys(KINDS).map(async (one) => [one,
    await call("ListFindings", { ...filterOf(one), grouped, ...(one === kind ? paging : { limit: 1 }) }),
  ])));
  return { ...lists[kind], query, page, offset, kind, lists, grouped, filter: filterOf(kind) };
}

function kindUrl(kind) {
  const { verdict } = currentQuery();
  const kept = verdict === "disputed" ? "" : verdict;
  return changed({ kind: kind === "limit" ? kind : "", verdict: kind === "disputed" ? kind : kept });
}

function tabs({ kind, lists, query }) {
  return h("nav", { class: "tabs", "aria-label": "Kinds of finding" },
    Object.entries(KINDS).map(([one, { label }]) =>
      h("a", { id: `tab-${one}`, href: kindUrl(one), "aria-current": one === kind && "true" },
        label, " ", h("span", { class: "count" }, count(lists[one].total)))),
    query.group && muted("With the cause of ", findingLink(query.group), ". ",
      h("a", { href: changed({ group: "" }) }, "Show all")),
    query.blamed && muted(`Blamed on ${query.blamed} on ${query.on}. `,
      h("a", { href: changed({ blamed: "", on: "" }) }, "Show all")),
    KINDS[kind].hint && muted(KINDS[kind].hint));
}

function heading(column, query) {
  if (!column.sorts) return h("th", {}, column.label);
  const active = (query.sort || "severity") === column.name;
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

function nothing({ query, total, kind, lists, backends }) {
  if (total > 0) {
    return emptyState("This page is past the end", h("a", { href: changed({}) }, "First page"));
  }
  if (backends.length === 0) {
    return emptyState("No findings yet",
      h("p", {}, "Run a campaign, then reload:"),
      h("pre", {}, command("fuzz", "--time 1m")),
      h("p", {}, "Or drop a model or a test file on this page to ",
        h("a", { href: "/submit" }, "submit"), " it."));
  }
  const other = Object.keys(KINDS).find((one) => lists[one].total > 0);
  if (kind === "defect" && other && !(other === "disputed" && query.verdict)) {
    return emptyState("No defects here",
      h("a", { href: kindUrl(other) }, `Show ${count(lists[other].total)} ${KINDS[other].noun}`));
  }
  const filtered = FILTERS.some((name) => query[name] && query[name] !== "disputed");
  return filtered
    ? emptyState("No findings match", h("a", { href: "/" }, "Clear the search and filters"))
    : emptyState(kind === "disputed" ? "No disputed findings" : `No ${KINDS[kind].noun}`);
}

function results(list, refresh) {
  if (list.findings.length === 0) return [list.backends.length > 0 && tabs(list), nothing(list)];
  const bulk = bulkControls(list, refresh);
  const rows = list.findings.map((finding, i) => h("tr", { "data-status": finding.status },
    h("td", {}, bulk.boxes[i]),
    COLUMNS.map(({ name, cell }) =>
      h("td", { class: name === "title" ? name : `${name}-column` }, cell(finding, list)))));
  const headings = COLUMNS.map((column) => heading(column, list.query));
  return [tabs(list), table("findings", [bulk.all, ...headings], rows), bulk.form, pager(list)];
}

function filterForm() {
  let timer;
  const apply = (replace) => {
    clearTimeout(timer);
    const url = changed({ optimizer: "", ...Object.fromEntries(new FormData(form)) });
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
    select("backend", "Backend"), select("verdict", "Verdict"), select("status", "Status"),
    select("severity", "Severity"), text("version", "Fails on version"), select("change", "Change"),
    select("campaign", "Campaign"),
    h("label", {}, h("input", { type: "checkbox", name: "optimizer", value: "1", onchange: () => apply(false) }),
      " Needs the optimiser"));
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
  const { campaigns } = await call("ListCampaigns", { finished: LISTED_CAMPAIGNS });
  const names = new Map(campaigns.map((one) => [String(one.id), campaignName(one)]));
  let latest = 0;

  async function update(notice) {
    const turn = ++latest;
    const query = currentQuery();
    const { q, op, backend, verdict, status, severity, version, change, campaign, optimizer } = form.elements;
    for (const input of [q, op, version]) {
      if (input.value !== (query[input.name] ?? "")) input.value = query[input.name] ?? "";
    }
    setOptions(verdict, [...FAILURES, "disputed"], query.verdict);
    setOptions(status, ["open", ...STATUSES, "regressed"], query.status);
    setOptions(campaign, names.keys(), query.campaign, (id) => names.get(id) ?? `Campaign ${id}`);
    optimizer.checked = !!query.optimizer;
    setOptions(severity, SEVERITIES, query.severity);
    setOptions(change, ["regression", "fix"], query.change);
    const list = await load(query).catch((error) => {
      // Only a mistake in the query is for the filters to mend.
      if (error.status === 0 || error.status === 401 || error.status >= 500) throw error;
      return { error, backends: [] };
    });
    if (turn !== latest) return;
    setOptions(backend, list.backends, query.backend, String);
    const focused = body.contains(document.activeElement) && document.activeElement.id;
    if (notice && list.page > 1 && list.findings.length === 0) {
      history.replaceState(null, "", changed({}));
      return update(notice);
    }
    fill(body, list.error ? problem(list.error.message) : results(list, update),
      notice && h("p", { class: "outcome bulk", "aria-live": "polite" }, notice));
    if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  }

  setTitle("Findings");
  await update();
  return { content: [h("h1", { class: "unseen" }, "Findings"), form, body], update };
}
