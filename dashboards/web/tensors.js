// Draws tensors: small ones as numbers, larger ones as heat maps too.
import { code, count, disclosure, h, muted, plural, svg, table, verdictBadge } from "./dom.js";

// Up to this many elements, a table shows them all.
const SMALL = 24;
const SHADES = 7;
const MAP_WIDTH = 200;
const MAP_COLUMNS = 64;

const indices = (length) => Array.from({ length }, (_, i) => i);

/** "[0,2,1]" for element `i` of a flattened tensor. */
function coordinates(dims, i) {
  const place = [];
  for (const dim of dims.toReversed()) {
    place.unshift(i % dim);
    i = Math.floor(i / dim);
  }
  return `[${place}]`;
}

const toNumber = (text) => ({ true: 1, false: 0 })[text] ?? Number(text);

/** The least and the greatest finite value. */
function extent(tensors) {
  const finite = tensors.flatMap(({ values }) => values.map(toNumber)).filter(Number.isFinite);
  return [finite.reduce((a, b) => Math.min(a, b), Infinity),
          finite.reduce((a, b) => Math.max(a, b), -Infinity)];
}

/** Rows follow the last axis where that gives a picture of a useful form. */
function columnCount({ dims, values }) {
  const last = dims.at(-1);
  return last <= MAP_COLUMNS && values.length / last <= Math.min(MAP_COLUMNS, 4 * last)
    ? last
    : Math.ceil(Math.sqrt(values.length));
}

function heatMap(title, tensor, [low, high], wrong = new Set()) {
  const columns = columnCount(tensor);
  const rows = Math.ceil(tensor.values.length / columns);
  const size = Math.max(5, Math.min(18, Math.floor(MAP_WIDTH / Math.max(columns, rows))));
  const corner = (i) => `M${(i % columns) * size},${Math.floor(i / columns) * size}`;
  const shade = (text) => {
    const value = toNumber(text);
    if (!Number.isFinite(value)) return "special";
    const share = high > low ? (value / 2 - low / 2) / (high / 2 - low / 2) : 0;
    return `shade-${Math.round(Math.min(Math.max(share, 0), 1) * (SHADES - 1))}`;
  };
  const side = size - 1;
  const cells = Map.groupBy(indices(tensor.values.length), (i) => shade(tensor.values[i]));
  const outline = (some) => some.map((i) => `${corner(i)}h${side}v${side}h-${side}z`).join("");
  const crosses = [...wrong]
    .map((i) => `${corner(i)}m1,1l${side - 2},${side - 2}m0,${2 - side}l${2 - side},${side - 2}`);
  const readout = h("div", { class: "readout" });
  const picture = svg("svg", {
    width: columns * size, height: rows * size, role: "img", "aria-label": `Heat map: ${title}`,
    onpointerleave: () => (readout.textContent = ""),
    onpointermove(event) {
      const box = picture.getBoundingClientRect();
      const i = Math.floor((event.clientY - box.top) / size) * columns +
        Math.floor((event.clientX - box.left) / size);
      readout.textContent =
        i in tensor.values ? `${coordinates(tensor.dims, i)} = ${tensor.values[i]}` : "";
    },
  }, [...cells].map(([name, some]) => svg("path", { class: name, d: outline(some) })),
  wrong.size > 0 && [svg("path", { class: "wrong-cells", d: outline([...wrong]) }),
                     svg("path", { class: "crosses", d: crosses.join("") })]);
  return h("figure", { class: "heat" }, h("figcaption", {}, title), picture, readout);
}

function legend(tensors, [low, high], hasWrong) {
  const swatch = (name) => h("i", { class: name });
  const short = (value) => String(Number(value.toPrecision(4)));
  const special = tensors.some(({ values }) => !values.map(toNumber).every(Number.isFinite));
  return h("p", { class: "legend" },
    low <= high && h("span", {},
      `${short(low)} `, indices(SHADES).map((i) => swatch(`shade-${i}`)), ` ${short(high)}`),
    special && h("span", {}, swatch("special"), " NaN or infinite"),
    hasWrong && h("span", {}, h("i", { class: "wrong-cells" }, "✕"), " wrong"));
}

/** The values in the tensor's own rows. */
function numbers({ dims, values }) {
  const columns = Math.min(dims.at(-1) ?? 1, values.length);
  const rows = indices(Math.ceil(values.length / columns)).map((r) => h("tr", {},
    values.length > columns && h("th", { scope: "row" }, coordinates(dims.slice(0, -1), r)),
    values.slice(r * columns, (r + 1) * columns).map((value) => h("td", {}, value))));
  return h("div", { class: "scroll tall" }, h("table", { class: "numbers" }, h("tbody", {}, rows)));
}

const cutShort = ({ size, values }) =>
  size > values.length && muted(` first ${count(values.length)} of ${count(size)} elements`);

/** A disclosure whose content is built when it first opens. */
function lazy(summary, content) {
  const details = disclosure(summary);
  details.addEventListener("toggle", () => details.append(content()), { once: true });
  return details;
}

export function tensorView(tensor, name = tensor.name, remark = "") {
  const title = h("h3", {}, code(name), " ", muted(code(tensor.type), remark), cutShort(tensor));
  if (tensor.size === 0) return h("div", { class: "tensor" }, title, muted("no elements"));
  if (tensor.size <= SMALL) return h("div", { class: "tensor" }, title, numbers(tensor));
  const range = extent([tensor]);
  return h("div", { class: "tensor" }, title, heatMap("", tensor, range),
    legend([tensor], range), lazy("Values", () => numbers(tensor)));
}

function comparisonTable(expected, columns, elements) {
  const headings = ["Element", "Expected", ...columns.map(({ backend, verdict }) =>
    [backend, h("small", {}, verdictBadge(verdict))])];
  return table("comparison", headings, elements.map((i) => h("tr", {},
    h("th", { scope: "row" }, coordinates(expected.nominal.dims, i)),
    h("td", {}, expected.legal[i]),
    columns.map(({ tensor, wrong }) => wrong.has(i)
      ? h("td", { class: "wrong" }, h("span", { role: "img", "aria-label": "wrong" }, "✕ "),
          tensor.values[i])
      : h("td", {}, tensor.values[i])))));
}

/** Output number `index`: its legal values against those of each backend that returned it. */
export function comparison(name, index, expected, opinions) {
  const { nominal } = expected;
  const columns = [];
  const misfits = [];
  for (const { backend, verdict, outputs } of opinions) {
    const tensor = outputs[index];
    const wrong = expected.wrong.find((entry) => entry.backend === backend);
    if (tensor?.type === nominal.type) {
      columns.push({ backend, verdict, tensor, wrong: new Set(wrong?.elements) });
    } else if (tensor) {
      misfits.push(tensorView(tensor, backend,
        [" in place of ", code(nominal.type), " ", verdictBadge(verdict)]));
    }
  }
  const all = indices(expected.legal.length);
  const title = h("h3", {}, code(name), " ", muted(code(nominal.type)), cutShort(nominal));
  if (nominal.size === 0) return [title, h("p", {}, muted("no elements")), misfits];
  if (nominal.size <= SMALL) return [title, comparisonTable(expected, columns, all), misfits];

  const range = extent([nominal]);
  const wrong = all.filter((i) => columns.some((column) => column.wrong.has(i)));
  const first = wrong.slice(0, SMALL / 2);
  return [
    title,
    h("div", { class: "maps" }, heatMap("Expected", nominal, range),
      columns.map((column) => heatMap(column.backend, column.tensor, range, column.wrong))),
    legend([nominal, ...columns.map(({ tensor }) => tensor)], range, wrong.length > 0),
    wrong.length > 0 && [
      h("p", {}, muted(first.length < wrong.length ? `The first ${first.length} of ` : "",
        plural(wrong.length, "wrong element"))),
      comparisonTable(expected, columns, first),
    ],
    lazy(`All ${count(all.length)} elements`, () => comparisonTable(expected, columns, all)),
    misfits,
  ];
}
