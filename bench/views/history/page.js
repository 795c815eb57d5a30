// The history's page: one layer's cases over a board's runs, with the upgrades between them.

const MOST_LINES = 7; // as many as there are colours
const MOST_LISTED_RUNS = 12; // in the caption, when their names do not fit the axis
const MOST_NAMED_UPGRADES = 5;
const AXIS_MARGIN_PIXELS = 112;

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
  // Rings that nearly coincide share the first one's label. The tooltips tell them apart.
  const isFirst = (step) => step === steps.find(({ run, time }) => run === step.run && Math.abs(time / step.time - 1) < 0.015);
  const labelOf = (step) => (step.ratio ? `${step.ratio.toFixed(2)}×` : step.verdict);
  return {
    name: "step",
    x: steps.map((step) => step.run + 1),
    y: steps.map((step) => step.time / unit),
    mode: "markers+text",
    marker: { symbol: "circle-open", size: 17, color: colour("text") },
    text: steps.map((step) => (isFirst(step) || !step.ratio ? labelOf(step) : "")),
    textposition: "top right",
    textfont: { size: 11 },
    cliponaxis: false,
    hovertext: steps.map((step) => stepText(step).map(literal).join("<br>")),
    hoverinfo: "text",
    showlegend: false,
  };
}

/** Returns names without the words that all of them start or end with. */
function tellingParts(names) {
  const words = names.map((name) => name.split(/(?<=[-_/. ])|(?=[-_/. ])/));
  const fewest = -largestOf(words.map((each) => -each.length));
  const allShare = (at) => words.every((each) => each.at(at) === words[0].at(at));
  let [start, end] = [0, 0];
  while (start < fewest - 1 && allShare(start)) start++;
  while (start + end < fewest - 1 && allShare(-1 - end)) end++;
  return words.map((each) => (start ? "…" : "") + each.slice(start, each.length - end).join("") + (end ? "…" : ""));
}

/** Returns the runs' ticks, and a remark that names the runs if the ticks can only number them. */
function runTicks(runs, pixelsEach) {
  const names = runs.map((run) => run.name);
  const numbered = (some) => some.map((name, at) => `${at + 1}. ${name}`);
  const tickvals = runs.map((_, at) => at + 1);
  const ticktext = [names, tellingParts(names)]
    .map((some) => numbered(some).map(literal))
    .find((labels) => labels.every((label) => labelPixels(label) < pixelsEach - 8));
  if (ticktext) return { ticks: { tickvals, ticktext, tickangle: 0 }, remark: "" };
  if (runs.length > MOST_LISTED_RUNS) return { ticks: { tickformat: "d" }, remark: "" };
  return { ticks: { tickvals }, remark: `The runs are: ${printable(numbered(names).join("; "))}.` };
}

/** Returns the lines and labels of upgrades, and a remark on those whose labels would not fit. */
function upgradeMarks(runs, pixelsEach) {
  const upgrades = runs.flatMap(({ upgrade }, run) => (upgrade ? [{ upgrade, x: run + 0.5 }] : []));
  const labelOf = (upgrade) => upgrade.split(", ").slice(0, 3).map((part) => literal(elideMiddle(part, 32))).join("<br>");
  const hasRoom = ({ upgrade, x }, at) => {
    const runsToNeighbours = [x - (upgrades[at - 1]?.x ?? -Infinity), (upgrades[at + 1]?.x ?? Infinity) - x];
    const runsToEdges = [x - 0.5, runs.length + 0.5 - x];
    const room = Math.min(...runsToNeighbours.map((n) => n * pixelsEach), ...runsToEdges.map((n) => 2 * n * pixelsEach + 80));
    return labelPixels(labelOf(upgrade)) <= room;
  };
  const few = upgrades.length <= MOST_NAMED_UPGRADES;
  const named = few && upgrades.every(hasRoom);
  const listed = upgrades.map(({ upgrade, x }) => `Before run ${x + 0.5}: ${printable(upgrade)}.`);
  const line = { color: colour("muted"), width: 1, dash: "dash" };
  return {
    remark: few && !named ? listed.join(" ") : "",
    shapes: upgrades.map(({ x }) => ({ type: "line", x0: x, x1: x, yref: "paper", y0: 0, y1: 1, line })),
    annotations: upgrades.map(({ upgrade, x }) => ({
      text: named ? labelOf(upgrade) : "▼",
      hovertext: wrapped(literal(upgrade)),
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
      line: { color: style.colour, width: 2 }, // Only an upgrade is dashed.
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
  const pixelsEach = (chartPixels(byId("over-time")) - AXIS_MARGIN_PIXELS) / runs.length;
  const { ticks, remark: runKey } = runTicks(runs, pixelsEach);
  const { remark: upgradeKey, ...upgrades } = upgradeMarks(runs, pixelsEach);
  const part = lineSets(plot.layer) > 1 ? `This shows ${printable(plotName(plot))}; the menu has the others.` : "";
  return {
    traces: [...traces, stepRings(lines, unit)],
    remark: [runKey, upgradeKey, part].filter(Boolean).join(" "),
    layout: {
      height: 460,
      margin: { r: 40 },
      showlegend: true,
      ...upgrades,
      xaxis: axis("Run (number, in the order given)", {
        range: [0.5, runs.length + 0.5],
        showgrid: false,
        ...ticks,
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

keepMenu(byId("layer"), { nameOf: (index) => plotName(plots[index]), usual: () => 0, show: showPlot });
onPick("layers", (key) => {
  showPlot(plots.findIndex((plot) => plot.key === key));
  goToSection("plot");
});
fillMenu(byId("layer"), plots.map((plot, index) => [index, plotName(plot)]));
showPlot(0);
finishPage();
