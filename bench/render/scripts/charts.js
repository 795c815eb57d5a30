// Every chart is drawn through here, so that each follows the theme and says if it is simulated.

const redraws = new Map(); // figure -> what draws it again

const CHARACTER_PIXELS = 6.6;
const LEGEND_ROW_PIXELS = 20;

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

/** An axis of names, from the top down. Rows are numbered, since names may repeat. */
function rowAxis(names, settings = {}) {
  return axis("", {
    tickvals: names.map((_, row) => row),
    ticktext: names.map((name) => literal(elide(name, 64))),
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

/** Ticks at round values for a logarithmic axis, whose own would be bare digits. */
function logTicks(least, most, format) {
  const decades = Math.log10(most / least);
  const [, digits] = TICK_DIGITS.find(([fewest]) => decades >= fewest) ?? TICK_DIGITS.at(-1);
  const values = [];
  for (let power = Math.floor(Math.log10(least)); power <= Math.log10(most) + 1; power++) {
    values.push(...digits.map((digit) => Number((digit * 10 ** power).toPrecision(2))));
  }
  return { type: "log", tickvals: values, ticktext: values.map(format) };
}

function simulatedMark() {
  return {
    text: "<b>SIMULATED</b>",
    name: "simulated",
    xref: "paper",
    yref: "paper",
    x: 1,
    y: 0,
    xanchor: "right",
    yanchor: "top",
    yshift: -24, // level with the axis's title, where no legend reaches
    showarrow: false,
    font: { size: 11, color: colour("warning") },
  };
}

const ruler = document.createElement("canvas").getContext("2d");
ruler.font = `12px ${getComputedStyle(document.body).fontFamily}`;

/** Of a label that has been through `literal`. */
function labelPixels(label) {
  const lines = label.replace(/&#\d+;/g, "W").split("<br>");
  return largestOf(lines.map((line) => ruler.measureText(line).width));
}

/** How many rows a legend takes. Once it wraps, Plotly makes every entry as wide as the widest. */
function legendRows(names, pixels) {
  const widths = names.map((name) => labelPixels(name) + 48);
  if (widths.reduce((sum, width) => sum + width, 0) <= pixels) return 1;
  return Math.ceil(names.length / Math.max(1, Math.floor(pixels / largestOf(widths))));
}

const chartPixels = (figure) => Math.max(640, figure.clientWidth - 32);

/** Plotly could find these itself, but only by drawing each chart twice. */
function margins(figure, traces, layout) {
  const names = layout.yaxis.title.text ? [] : layout.yaxis.ticktext;
  const l = Math.max(72, 20 + largestOf(names.map(labelPixels)));
  const legend = traces.filter((trace) => trace.showlegend !== false).map((trace) => trace.name);
  const rows = layout.showlegend ? legendRows(legend, chartPixels(figure) - l - (layout.margin?.r ?? 16)) : 0;
  return { l, r: 16, t: 10 + LEGEND_ROW_PIXELS * rows, b: 48, autoexpand: false };
}

/**
 * Draws what `describe` returns: {traces, layout, remark}. With no traces, only the remark shows.
 * It is called again when the theme changes. Returns the chart's element.
 */
function draw(id, describe) {
  const figure = byId(id);
  const chart = figure.querySelector(".chart");
  redraws.set(figure, () => draw(id, describe));
  const { traces = [], layout = {}, remark = "" } = describe();
  figure.querySelector(".remark").textContent = remark;
  figure.classList.toggle("empty", traces.length === 0);
  if (traces.length === 0) return chart;

  chart.style.height = `${layout.height}px`;
  const themed = {
    paper_bgcolor: colour("card"),
    plot_bgcolor: colour("card"),
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: colour("text") },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal" },
    hoverlabel: { bgcolor: colour("card"), bordercolor: colour("line"), align: "left" },
    hovermode: "closest",
    modebar: { bgcolor: colour("card"), color: colour("muted"), activecolor: colour("text") },
    ...layout,
    margin: { ...margins(figure, traces, layout), ...layout.margin },
    annotations: [...(layout.annotations ?? []), ...(DATA.simulated ? [simulatedMark()] : [])],
  };
  themed.hoverlabel.font = { color: colour("text") };
  delete themed.height; // It follows the element's, so that a resized window keeps it.
  const resized = chart.dataset.height !== String(layout.height);
  chart.dataset.height = layout.height;
  if (resized) listenAgain(chart, () => Plotly.newPlot(chart, traces, themed, PLOT_CONFIG));
  else Plotly.react(chart, traces, themed, PLOT_CONFIG);
  return chart;
}

const listeners = new Map(); // chart -> {event: listener}

/** Listens to one of Plotly's events, whether or not the chart has been drawn yet. */
function listen(id, event, listener) {
  const chart = byId(id).querySelector(".chart");
  listeners.set(chart, { ...listeners.get(chart), [event]: listener });
  chart.on?.(event, listener);
}

/** A new plot forgets its listeners. */
function listenAgain(chart, replot) {
  replot();
  for (const [event, listener] of Object.entries(listeners.get(chart) ?? {})) {
    chart.on(event, listener);
  }
}

/** Scales the x axis about its middle, and shifts it by a share of its length. */
function moveView(chart, scale, shift) {
  const [from, to] = chart.layout.xaxis.range;
  const middle = (from + to) / 2 + shift * (to - from);
  const half = (scale * (to - from)) / 2;
  Plotly.relayout(chart, { "xaxis.range": [middle - half, middle + half] });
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
  chart.addEventListener("keydown", (event) => {
    const move = VIEW_KEYS[event.key];
    const plain = !(event.ctrlKey || event.metaKey || event.altKey);
    if (move && plain && chart.layout && !chart.layout.xaxis.fixedrange) {
      event.preventDefault();
      move(chart);
    }
  });
}

/** Each page calls this last. It records, in ms, when its charts were on the screen. */
function markDrawn() {
  const record = () => (document.documentElement.dataset.drawn = Math.round(performance.now()));
  requestAnimationFrame(() => setTimeout(record));
}
