// Every chart is drawn through here, so that each follows the theme and says if it is simulated.

const redraws = new Map(); // figure -> what draws it again

const CHARACTER_PIXELS = 6.6;
const LEGEND_ROW_PIXELS = 20;
const LEAST_PIXELS = 240;
const NARROW_PIXELS = 600; // A chart that has less than this is laid out for a phone.

const PLOT_CONFIG = {
  responsive: true,
  displaylogo: false,
  showTips: false,
  doubleClick: "autosize",
  modeBarButtons: [["toImage"]],
};

function axis(title, settings = {}) {
  return {
    title: { text: title, standoff: 10, font: { size: 12, color: colour("muted") } },
    gridcolor: colour("grid"),
    linecolor: colour("line"),
    zeroline: false,
    exponentformat: "none",
    separatethousands: true,
    ...settings,
  };
}

/** Returns an axis of names, from the top down. Rows are numbered, since names may repeat. */
function rowAxis(names, settings = {}) {
  return axis("", {
    tickvals: names.map((_, row) => row),
    ticktext: names.map((name) => literal(elideMiddle(name, 80))),
    ticklabelstandoff: 6,
    range: [names.length - 0.5, -0.5],
    showgrid: false,
    fixedrange: true,
    ...settings,
  });
}

// The leading digits of ticks, by how many decades an axis spans.
const TICK_DIGITS = [
  [2.2, [1]],
  [0.9, [1, 2, 5]],
  [0.55, [1, 1.5, 2, 3, 4, 5, 7]],
  [0, [1, 1.1, 1.2, 1.4, 1.6, 1.8, 2, 2.5, 3, 3.5, 4, 4.5, 5, 6, 7, 8, 9]],
];

/** Returns ticks at round values for a logarithmic axis, whose own would be bare digits. */
function logTicks(least, most, format) {
  const decades = Math.log10(most / least);
  const [, digits] = TICK_DIGITS.find(([fewest]) => decades >= fewest) ?? TICK_DIGITS.at(-1);
  const values = [];
  for (let power = Math.floor(Math.log10(least)); power <= Math.log10(most) + 1; power++) {
    values.push(...digits.map((digit) => Number((digit * 10 ** power).toPrecision(2))));
  }
  return { type: "log", tickvals: values, ticktext: values.map(format) };
}

/** Returns the mark of a simulated chart, which is level with the axis's title or a line `below`. */
function simulatedMark(below) {
  return {
    text: "<b>SIMULATED</b>",
    name: "simulated",
    xref: "paper",
    yref: "paper",
    x: 1,
    y: 0,
    xanchor: "right",
    yanchor: "top",
    yshift: below ? -46 : -24,
    showarrow: false,
    font: { size: 11, color: colour("warning") },
  };
}

const ruler = document.createElement("canvas").getContext("2d");
ruler.font = `12px ${getComputedStyle(document.body).fontFamily}`;

/** Returns the width of a label that has been through `literal`. */
function labelPixels(label) {
  const lines = label.replace(/&#\d+;/g, "W").split("<br>");
  return largestOf(lines.map((line) => ruler.measureText(line).width));
}

/** Counts a legend's rows. Once it wraps, Plotly makes every entry as wide as the widest. */
function legendRows(names, pixels) {
  const widths = names.map((name) => labelPixels(name) + 48);
  if (widths.reduce((sum, width) => sum + width, 0) <= pixels) return 1;
  return Math.ceil(names.length / Math.max(1, Math.floor(pixels / largestOf(widths))));
}

const chartPixels = (figure) => Math.max(LEAST_PIXELS, figure.querySelector("figcaption").clientWidth);
const isNarrow = (figure) => chartPixels(figure) < NARROW_PIXELS;

/** Returns a chart's margins. Plotly could find them itself, but only by drawing it twice. */
function margins(figure, traces, layout) {
  const names = layout.yaxis.title.text ? [] : layout.yaxis.ticktext;
  const l = layout.margin?.l ?? Math.max(72, 20 + largestOf(names.map(labelPixels)));
  const legend = traces.filter((trace) => trace.showlegend !== false).map((trace) => trace.name);
  const rows = layout.showlegend ? legendRows(legend, chartPixels(figure) - l - (layout.margin?.r ?? 16)) : 0;
  return { l, r: 16, t: 10 + LEGEND_ROW_PIXELS * rows, b: 48, autoexpand: false };
}

/** Returns a layout in which no axis can be moved beyond its first range, or its own bounds. */
function bounded(layout) {
  const axes = Object.entries(layout)
    .filter(([name, { range, fixedrange }]) => /^[xy]axis/.test(name) && range && !fixedrange)
    .map(([name, own]) => [name, { minallowed: own.range[0], maxallowed: own.range[1], ...own }]);
  return { ...layout, ...Object.fromEntries(axes) };
}

/**
 * Draws what `describe` returns: {traces, layout, remark}. With no traces, only the remark shows.
 * It is called again when the theme or the width changes. Returns the chart's element.
 */
function draw(id, describe) {
  const figure = byId(id);
  const chart = figure.querySelector(".chart");
  redraws.set(figure, () => draw(id, describe));
  const described = describe();
  figure.querySelector(".remark").textContent = described.remark ?? "";
  figure.classList.toggle("empty", !described.traces?.length);
  if (!described.traces?.length) return chart;

  const cramped = isNarrow(figure) || margins(figure, [], described.layout).l > 0.6 * chartPixels(figure);
  const { traces, layout, markBelow } = cramped ? narrowed(figure, described) : described;
  chart.style.height = `${layout.height}px`;
  const themed = {
    paper_bgcolor: colour("card"),
    plot_bgcolor: colour("card"),
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: colour("text") },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal" },
    hoverlabel: { bgcolor: colour("card"), bordercolor: colour("line"), align: "left" },
    hovermode: "closest",
    modebar: { bgcolor: colour("card"), color: colour("muted"), activecolor: colour("text") },
    ...bounded(layout),
    margin: { ...margins(figure, traces, layout), ...layout.margin },
    annotations: [...(layout.annotations ?? []), ...(DATA.simulated ? [simulatedMark(markBelow)] : [])],
  };
  themed.hoverlabel.font = { color: colour("text") };
  delete themed.height; // It follows the element's, so that a resized window keeps it.
  const size = `${chartPixels(figure)} by ${layout.height}`;
  const resized = chart.dataset.size !== size;
  chart.dataset.size = size;
  if (resized) listenAgain(chart, () => Plotly.newPlot(chart, traces, themed, PLOT_CONFIG));
  else Plotly.react(chart, traces, themed, PLOT_CONFIG);
  return chart;
}

function redrawAll() {
  for (const redraw of [...redraws.values()]) redraw();
}

let drawnWidth = innerWidth;
addEventListener("resize", () => {
  if (innerWidth === drawnWidth) return; // A phone's height changes as its address bar slides.
  drawnWidth = innerWidth;
  redrawAll();
});

const listeners = new Map(); // chart -> {event: listener}

/** Listens to one of Plotly's events, whether or not the chart has been drawn yet. */
function listen(id, event, listener) {
  const chart = byId(id).querySelector(".chart");
  listeners.set(chart, { ...listeners.get(chart), [event]: listener });
  chart.on?.(event, listener);
}

/** Plots a chart anew and gives it back its listeners, which a new plot forgets. */
function listenAgain(chart, replot) {
  replot();
  for (const [event, listener] of Object.entries(listeners.get(chart) ?? {})) {
    chart.on(event, listener);
  }
}

/** Returns a stretch that has been slid, and shortened if need be, to lie within bounds. */
function within([from, to], [least, most]) {
  const length = Math.min(to - from, most - least);
  const start = Math.max(least, Math.min(from, most - length));
  return [start, start + length];
}

/** Scales the x axis about its middle, and shifts it by a share of its length. */
function moveView(chart, scale, shift) {
  const { range: [from, to], minallowed, maxallowed } = chart.layout.xaxis;
  const middle = (from + to) / 2 + shift * (to - from);
  const half = (scale * (to - from)) / 2;
  Plotly.relayout(chart, { "xaxis.range": within([middle - half, middle + half], [minallowed, maxallowed]) });
}

const VIEW_KEYS = {
  "+": (chart) => moveView(chart, 0.5, 0),
  "=": (chart) => moveView(chart, 0.5, 0),
  "-": (chart) => moveView(chart, 2, 0),
  ArrowLeft: (chart) => moveView(chart, 1, -0.25),
  ArrowRight: (chart) => moveView(chart, 1, 0.25),
  0: (chart) => Plotly.relayout(chart, { "xaxis.autorange": true }),
};

for (const chart of document.querySelectorAll(".chart")) {
  // Plotly cancels the press that begins a drag, so the browser would not move the focus.
  chart.addEventListener("pointerdown", () => chart.focus({ preventScroll: true, focusVisible: false }));
  chart.addEventListener("keydown", (event) => {
    const move = VIEW_KEYS[event.key];
    const plain = !(event.ctrlKey || event.metaKey || event.altKey);
    if (move && plain && chart.layout && !chart.layout.xaxis.fixedrange) {
      event.preventDefault();
      move(chart);
    }
  });
}

/** Shows what the address asks for, and records in ms when that was drawn. Pages call it last. */
function finishPage() {
  restoreState();
  const record = () => (document.documentElement.dataset.drawn = Math.round(performance.now()));
  requestAnimationFrame(() => setTimeout(record));
}
