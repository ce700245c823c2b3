// Draws a case from top to bottom, with the name and type of each value where its edges start.
import { h, muted, svg } from "./dom.js";

// In pixels. The text is monospaced, so its width follows from its length.
const CHARACTER = 7.25;
const LINE = 16;
const PADDING = 10;
const STEM = 12;
const GAP_X = 20;
const GAP_Y = 28;
const MAX_CHARACTERS = 34;
const MAX_NODES = 100;

const clip = (text) =>
  text.length > MAX_CHARACTERS ? `${text.slice(0, MAX_CHARACTERS - 1)}…` : text;
const textWidth = (text) => clip(text).length * CHARACTER;
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);

// A box of text. Below it hangs a label for each value that it produces, and edges leave from
// those. One with no lines is a waypoint, which keeps room for an edge that passes its layer.
function vertex(kind, lines, labels, sources = []) {
  const boxWidth = lines.length && Math.max(...lines.map(textWidth), 32) + 2 * PADDING;
  const boxHeight = lines.length && lines.length * LINE + PADDING;
  const slots = labels.map((label) => textWidth(label) + PADDING);
  const width = Math.max(boxWidth, sum(slots));
  const height = boxHeight + (labels.length && STEM + LINE);
  const ports = slots.map((slot, i) => sum(slots.slice(0, i)) + slot / 2 - sum(slots) / 2);
  const layer = Math.max(-1, ...sources.map((source) => source.from.layer)) + 1;
  return { kind, lines, labels, sources, boxWidth, boxHeight, width, height, ports, layer };
}

function vertices(c) {
  const all = [];
  const producers = new Map();
  const add = (v, names) => {
    all.push(v);
    names.forEach((name, port) => producers.set(name, { from: v, port }));
  };
  const sources = (names) => names.filter(Boolean).map((name) => ({ ...producers.get(name) }));
  for (const leaf of c.leaves) {
    const kind = leaf.constant ? "constant" : "input";
    const values = leaf.size > 0 && leaf.size <= 8 ? [leaf.values.join(", ")] : [];
    add(vertex(kind, [`${kind} ${leaf.name}`, ...values], [leaf.type]), [leaf.name]);
  }
  for (const node of c.nodes) {
    const lines = [node.op, ...node.attributes.map(({ name, value }) => `${name}=${value}`)];
    const labels = node.outputs.map(({ name, type }) => type || name);
    add(vertex("node", lines, labels, sources(node.inputs)), node.outputs.map(({ name }) => name));
  }
  for (const name of c.outputs) add(vertex("output", [`output ${name}`], [], sources([name])), []);
  // What has no inputs sits just above its first consumer.
  for (const v of all.filter(({ sources }) => sources.length === 0)) {
    const users = all.filter((user) => user.sources.some(({ from }) => from === v));
    if (users.length > 0) v.layer = Math.min(...users.map(({ layer }) => layer)) - 1;
  }
  return all;
}

// Every edge of the result joins neighbouring layers.
function layers(all) {
  const result = [];
  for (const v of all) {
    (result[v.layer] ??= []).push(v);
    for (const source of v.sources) {
      while (source.from.layer < v.layer - 1) {
        const waypoint = vertex("waypoint", [], [], [{ ...source }]);
        (result[waypoint.layer] ??= []).push(waypoint);
        Object.assign(source, { from: waypoint, port: 0 });
      }
    }
  }
  return result.filter(Boolean);
}

const inlet = (v, i) => ((i + 1) / (v.sources.length + 1) - 0.5) * v.boxWidth;

// From the bottom up, each vertex goes above its consumers, as near as its neighbours allow.
function place(rows) {
  rows.toReversed().forEach((row, depth) => {
    const below = rows[rows.length - depth] ?? [];
    for (const v of row) {
      const wishes = below.flatMap((user) =>
        user.sources.flatMap(({ from }, i) => (from === v ? [user.x + inlet(user, i)] : [])));
      v.wish = wishes.length ? sum(wishes) / wishes.length : 0;
    }
    row.sort((a, b) => a.wish - b.wish);
    let free = -Infinity;
    for (const v of row) {
      v.x = Math.max(v.wish, free + v.width / 2);
      free = v.x + v.width / 2 + GAP_X;
    }
    const shift = sum(row.map((v) => v.x - v.wish)) / row.length;
    for (const v of row) v.x -= shift;
  });
  let y = 0;
  for (const row of rows) {
    const bottom = y + Math.max(...row.map((v) => v.height));
    for (const v of row) Object.assign(v, { y, bottom });
    y = bottom + GAP_Y;
  }
  return y - GAP_Y;
}

function drawEdge({ from, port }, to, i) {
  const [x1, x2] = [from.x + (from.ports[port] ?? 0), to.x + inlet(to, i)];
  const middle = (from.bottom + to.y) / 2;
  const curve = `V${from.bottom} C${x1},${middle} ${x2},${middle - 4} ${x2},${to.y - 5}`;
  return [
    svg("path", { class: "edge", d: `M${x1},${from.y + from.height} ${curve} V${to.y}` }),
    to.kind !== "waypoint" && svg("path", { class: "arrow", d: `M${x2},${to.y} l-3.5,-6 h7 z` }),
  ];
}

function drawVertex(v) {
  const text = (line, x, y, name) => svg("text", { x, y, class: name }, clip(line));
  return svg("g", { class: v.kind, transform: `translate(${v.x},${v.y})` },
    svg("title", {}, [...v.lines, ...v.labels].join("\n")),
    svg("rect", { x: -v.boxWidth / 2, width: v.boxWidth, height: v.boxHeight, rx: 5 }),
    v.lines.map((line, i) => text(line, 0, (i + 1) * LINE + 1, i === 0 && "name")),
    v.labels.map((label, i) => [
      svg("path", { class: "edge", d: `M${inlet({ ...v, sources: v.labels }, i)},${v.boxHeight}
        L${v.ports[i]},${v.boxHeight + STEM}` }),
      text(label, v.ports[i], v.height - 4, "type"),
    ]));
}

export function graph(c) {
  if (c.nodes.length > MAX_NODES) {
    return h("p", {}, muted(`${c.nodes.length} nodes are too many to draw; see the listing.`));
  }
  const rows = layers(vertices(c));
  const height = place(rows) + 2;
  const all = rows.flat();
  const left = all.reduce((least, v) => Math.min(least, v.x - v.width / 2), Infinity) - 1;
  const width = all.reduce((most, v) => Math.max(most, v.x + v.width / 2), -Infinity) + 1 - left;
  const label = `Graph: ${c.nodes.map((node) => node.op).join(", ")}`;
  const viewBox = `${left} -1 ${width} ${height}`;
  return h("div", { class: "graph scroll" },
    svg("svg", { width, height, viewBox, role: "img", "aria-label": label },
      all.map((v) => v.sources.map((source, i) => drawEdge(source, v, i))),
      all.filter((v) => v.kind !== "waypoint").map(drawVertex)));
}
