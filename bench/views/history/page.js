// The history's page: one layer's cases over a board's runs, with the upgrades between them.

const MOST_LINES = 7; // as many as there are colours
const MOST_NAMED_RUNS = 8;
const MOST_NAMED_UPGRADES = 5;

const lineSets = (layer) => Math.ceil(layer.lines.length / MOST_LINES);
// What the menu offers: a layer with many cases is plotted a few at a time.
const plots = DATA.layers.flatMap((layer, key) =>
  Array.from({ length: lineSets(layer) }, (_, set) => ({ layer, key, first: set * MOST_LINES })),
);

function plotName({ layer, first }) {
  const board = DATA.boards.length > 1 ? ` on ${DATA.boards[layer.board].name}` : "";
  const last = Math.min(first + MOST_LINES, layer.lines.length);
  const part = lineSets(layer) > 1 ? `, cases ${first + 1}–${last} of ${layer.lines.length}` : "";
  return layer.name + board + part;
}

function stepText({ verdict, figure, ratio, note }) {
  return [ratio ? `${verdict}: ${figure} ${ratio.toFixed(2)}×` : verdict, note].filter(Boolean);
}

function stepRings(lines, unit) {
  const steps = lines.flatMap((line) =>
    // A case that stopped working has no time, so its ring is level with the last that it had.
    line.steps.map((step) => ({ ...step, time: line.times[step.run] ?? line.times[step.since] })),
  ).filter((step) => step.time);
  return {
    name: "step",
    x: steps.map((step) => step.run + 1),
    y: steps.map((step) => step.time / unit),
    mode: "markers+text",
    marker: { symbol: "circle-open", size: 17, color: colour("text") },
    text: steps.map((step) => (step.ratio ? `${step.ratio.toFixed(2)}×` : step.verdict)),
    textposition: "top right",
    textfont: { size: 11 },
    cliponaxis: false,
    hovertext: steps.map((step) => stepText(step).map(literal).join("<br>")),
    hoverinfo: "text",
    showlegend: false,
  };
}

function upgradeMarks(runs) {
  const upgrades = runs.flatMap(({ upgrade }, run) => (upgrade ? [{ upgrade, x: run + 0.5 }] : []));
  const named = upgrades.length <= MOST_NAMED_UPGRADES;
  const line = { color: colour("muted"), width: 1, dash: "dash" };
  return {
    shapes: upgrades.map(({ x }) => ({ type: "line", x0: x, x1: x, yref: "paper", y0: 0, y1: 1, line })),
    annotations: upgrades.map(({ upgrade, x }) => ({
      text: named ? upgrade.split(", ").slice(0, 3).map((part) => literal(elide(part, 32))).join("<br>") : "▼",
      hovertext: literal(upgrade),
      x,
      yref: "paper",
      y: 1,
      yanchor: "top",
      showarrow: false,
      bgcolor: colour("card"),
      font: { size: 11, color: colour("muted") },
    })),
  };
}

function overTimeChart(plot) {
  if (!plot) return { remark: "No case was timed." };
  const { runs } = DATA.boards[plot.layer.board];
  const lines = plot.layer.lines.slice(plot.first, plot.first + MOST_LINES);
  const times = lines.flatMap((line) => line.times).filter(Boolean);
  const [least, most] = [-largestOf(times.map((time) => -time)), largestOf(times)];
  const [unitName, unit] = unitFor(least, TIME_UNITS);
  const numbers = runs.map((_, run) => run + 1);
  const traces = lines.map((line, index) => {
    const style = seriesLook(index);
    return {
      name: literal(line.name + (line.figure === "stream" ? "" : ` (${line.figure})`)),
      x: numbers,
      y: line.times.map((time) => time && time / unit),
      mode: "lines+markers",
      line: { color: style.colour, width: 2, dash: style.dash },
      marker: { symbol: `${style.symbol}-open`, size: runs.length > 40 ? 4 : 9, line: { width: 2 } },
      hovertext: line.times.map((time, run) =>
        [line.name, `${runs[run].name} ${runs[run].date}`, formatTime(time)].map(literal).join("<br>"),
      ),
      hoverinfo: "text",
    };
  });
  const [low, high] = [Math.log10(least / unit), Math.log10(most / unit)];
  const span = Math.max(high - low, 0.2); // so that noise does not fill the plot
  const range = [low - 0.1 * span, low + 1.3 * span];
  const named = { tickvals: numbers, ticktext: runs.map((run, at) => `${at + 1}. ${literal(elide(run.name, 16))}`) };
  return {
    traces: [...traces, stepRings(lines, unit)],
    remark: lineSets(plot.layer) > 1 ? `${printable(plotName(plot))}; the menu has the others.` : "",
    layout: {
      height: 460,
      margin: { r: 40 },
      showlegend: true,
      ...upgradeMarks(runs),
      xaxis: axis("Run (number, in the order given)", {
        range: [0.5, runs.length + 0.5],
        showgrid: false,
        ...(runs.length <= MOST_NAMED_RUNS ? named : { tickformat: "d" }),
      }),
      yaxis: axis(`Time per iteration (${unitName}, logarithmic)`, {
        ...logTicks(10 ** range[0], 10 ** range[1], formatCount),
        range,
      }),
    },
  };
}

function showPlot(index) {
  byId("layer").value = index;
  markPicked("layers", plots[index]?.key);
  draw("over-time", () => overTimeChart(plots[index]));
}

byId("layer").addEventListener("change", (event) => showPlot(event.target.value));
onPick("layers", (key) => {
  showPlot(plots.findIndex((plot) => plot.key === key));
  byId("plot").scrollIntoView();
});
fillMenu(byId("layer"), plots.map((plot, index) => [index, plotName(plot)]));
showPlot(0);
markDrawn();
