// One series over time. The caption reads out the last point, or the one under the pointer.
import { fill, h, svg } from "./dom.js";

const [WIDTH, HEIGHT, LEFT, TOP, BOTTOM] = [320, 150, 44, 10, 20];
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

/** The least of 2, 4, 6, 8 and 10 times a power of ten that holds the value. Half of it is round. */
function ceiling(value) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return [1, 2, 4, 6, 8, 10].map((step) => step * unit).find((top) => top >= Math.max(value, 2));
}

function clock(time, span) {
  const parts = span > 86400e3 ? { month: "short", day: "numeric" } : span < 600e3 && { second: "2-digit" };
  return new Date(time).toLocaleString("en-GB", { hour: "2-digit", minute: "2-digit", ...parts });
}

/** `points` are [milliseconds, value], oldest first; the value null leaves a gap. `share` shows values from 0 to 1 in percent. */
export function chart(title, series, { share = false } = {}) {
  const points = series.filter(([, value]) => value !== null);
  const readout = h("output", { "aria-live": "off" }, "no data yet");
  const caption = h("figcaption", {}, title, readout);
  if (points.length === 0) return h("figure", { class: "chart" }, caption);

  const [start, end] = [series[0][0], series.at(-1)[0]];
  const top = share ? 1 : ceiling(Math.max(...points.map(([, value]) => value)));
  const x = (time) => LEFT + ((WIDTH - LEFT) * (time - start)) / (end - start || 1);
  const y = (value) => TOP + (HEIGHT - TOP - BOTTOM) * (1 - value / top);
  const exact = (value) => (share ? `${(100 * value).toFixed(1)}%` : Math.round(value).toLocaleString("en"));
  const marker = svg("circle", { r: 3 });
  function show([time, value]) {
    marker.setAttribute("cx", x(time));
    marker.setAttribute("cy", y(value));
    fill(readout, `${exact(value)} at ${clock(time, end - start)}`);
  }
  function onpointermove({ clientX, currentTarget }) {
    const box = currentTarget.getBoundingClientRect();
    const distance = ([time]) => Math.abs(x(time) - ((clientX - box.left) * WIDTH) / box.width);
    show(points.reduce((best, point) => (distance(point) < distance(best) ? point : best)));
  }
  show(points.at(-1));
  return h("figure", { class: "chart" }, caption,
    svg("svg", {
      viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": `${title} over time`,
      onpointermove, onpointerleave: () => show(points.at(-1)),
    },
    [0, top / 2, top].map((level) => [
      svg("line", { x1: LEFT, x2: WIDTH, y1: y(level), y2: y(level) }),
      svg("text", { x: LEFT - 6, y: y(level) + 4, "text-anchor": "end" },
        share ? `${100 * level}%` : COMPACT.format(level)),
    ]),
    svg("text", { x: LEFT, y: HEIGHT - 4 }, clock(start, end - start)),
    svg("text", { x: WIDTH, y: HEIGHT - 4, "text-anchor": "end" }, clock(end, end - start)),
    series.map(([time, value]) => (value === null ? ";" : `${x(time)},${y(value)}`)).join(" ")
      .split(";").map((line) => line.trim() && svg("polyline", { points: line.trim() })),
    marker));
}
