// Operators against backends: the cases run, unsupported and failing, over all campaigns.
import { call } from "./api.js";
import {
  count, emptyState, fill, h, listUrl, muted, navigate, plural, setTitle, table,
} from "./dom.js";
import { command } from "./session.js";

const percent = (share) => (share < 0.001 ? "<0.1%" : `${(100 * share).toFixed(1)}%`);

function cells(tally) {
  if (!tally) return h("td", { class: "first muted", colspan: 3 }, "not tried");
  const { op, backend, cases, unsupported, blamed: failing } = tally;
  const run = cases - unsupported;
  const number = (value) => (value > 0 ? count(value) : muted("·"));
  const share = Math.min(failing / run, 1);
  const link = h("a", {
    href: listUrl({ blamed: op, on: backend }),
    "aria-label": `${count(failing)} failing: ${op} on ${backend}`,
  }, count(failing), h("small", {}, percent(share)));
  return [
    h("td", { class: "first" }, number(run)),
    h("td", { class: "muted" }, number(unsupported)),
    failing > 0
      ? h("td", { class: share >= 0.05 ? "failing often" : "failing" }, link)
      : h("td", {}, number(0)),
  ];
}

function matrix(tallies, query) {
  const backends = [...new Set(tallies.map(({ backend }) => backend))].sort();
  const search = (query.get("q") ?? "").trim().toLowerCase();
  const operators = [...Map.groupBy(tallies, ({ op }) => op)]
    .filter(([op]) => op.toLowerCase().includes(search))
    .filter(([, some]) => !query.has("failing") || some.some(({ blamed }) => blamed > 0))
    .sort(([a], [b]) => a.localeCompare(b));
  if (operators.length === 0) return emptyState("No operators match");
  const headings = backends.flatMap(() =>
    [h("th", { class: "first" }, "Run"), "Unsupported", "Failing"]);
  const result = table("matrix", [plural(operators.length, "operator"), ...headings],
    operators.map(([op, some]) => h("tr", {},
      h("th", { scope: "row" }, h("a", { href: listUrl({ op }) }, op)),
      backends.map((name) => cells(some.find(({ backend }) => backend === name))))));
  result.querySelector("thead").prepend(h("tr", {}, h("td"), backends.map((backend) =>
    h("th", { class: "first backend", colspan: 3, scope: "colgroup" }, backend))));
  return result;
}

export async function matrixPage() {
  const { tallies } = await call("GetMatrix");
  setTitle("Matrix");
  if (tallies.length === 0) {
    return { content: emptyState("No cases have run yet",
      h("p", {}, "A campaign records how each backend does on each operator:"),
      h("pre", {}, command("fuzz", "--time 1m"))) };
  }
  const search = h("input", {
    name: "q", type: "search", placeholder: "Operator", "aria-label": "Operator",
    "aria-keyshortcuts": "/", autocomplete: "off",
  });
  const failing = h("input", { name: "failing", type: "checkbox" });
  const form = h("form", {
    class: "filters",
    onsubmit: (event) => event.preventDefault(),
    oninput: () => navigate(`?${new URLSearchParams(new FormData(form))}`, { replace: true }),
  }, search, h("label", {}, failing, " Only with failures"),
  muted("Cases over all campaigns. A graph is run for every operator in it, and fails only for those that triage blames."));
  const body = h("div");
  async function update() {
    const query = new URLSearchParams(location.search);
    search.value = query.get("q") ?? "";
    failing.checked = query.has("failing");
    fill(body, matrix(tallies, query));
  }
  await update();
  return { content: [h("h1", { class: "unseen" }, "Matrix"), form, body], update };
}
