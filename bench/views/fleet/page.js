// A fleet's page: the boards' totals, each board against its twins, and each layer on each board.

const MOST_NAMED_BARS = 40; // More boards than this are named only by their tooltips.
const NO_TOTAL = { remark: "No board has a total." };

function barsChart({ boards }) {
  const longest = largestOf(boards.map(({ ns, noise }) => ns + Math.min(noise, ns)));
  const [unit, size] = unitFor(longest, TIME_UNITS);
  const rows = boards.map((board, y) => ({ ...board, y }));
  const kinds = [...new Set(boards.map(({ kind }) => kind))];
  const remarkOn = (row) => row.mark ?? (row.unfinished ? "unfinished" : "");
  const named = boards.length <= MOST_NAMED_BARS;
  const traces = kinds.map((kind, index) => {
    const own = rows.filter((row) => row.kind === kind);
    return {
      type: "bar",
      orientation: "h",
      name: literal(elideMiddle(kind, 60)),
      x: own.map((row) => row.ns / size),
      y: own.map((row) => row.y),
      width: named ? 0.7 : 1,
      marker: { color: seriesLook(index).colour, pattern: { shape: own.map((row) => (remarkOn(row) ? "/" : "")) } },
      error_x: { array: own.map((row) => row.noise / size), color: colour("text"), thickness: 1, width: 0 },
      hovertext: own.map((row) => [literal(row.host), formatTime(row.ns), literal(kind), remarkOn(row)].filter(Boolean).join("<br>")),
      hoverinfo: "text",
    };
  });
  return {
    traces,
    fitsAnyWidth: !named,
    layout: {
      height: named ? 90 + 26 * boards.length : 690,
      barmode: "overlay",
      showlegend: kinds.length > 1,
      xaxis: axis(`Total (${unit})`, { range: [0, (1.03 * longest) / size] }),
      yaxis: rowAxis(named ? boards.map(({ host }) => host) : [], { range: [boards.length - 0.5, -0.5] }),
    },
    remark: [
      rows.some(remarkOn) ? "A hatched board is slower than its twins, or unfinished." : "",
      named ? "" : "A bar's tooltip names its board.",
    ].join(" "),
  };
}

function ratiosChart() {
  if (DATA.twins.length === 0) return { remark: "No finished board has a twin." };
  const hoverOf = (gap) => `${gap.ratio.toFixed(3)}× the total of ${literal(gap.against)}`;
  return boardRatios(DATA.twins, "Total ÷ its twin's (ratio, logarithmic)", hoverOf);
}

function mapChart({ boards, layers, allLayers, times, medians, chosen, algorithms }) {
  const cells = (valueOf) => layers.map((_, layer) => boards.map((_, board) => valueOf(board, layer)));
  const ratio = (board, layer) => times[board][layer] / medians[layer];
  const logs = cells((board, layer) => Math.log2(ratio(board, layer)));
  // Without a least reach, the noise between equal boards would fill the whole scale.
  const reach = Math.max(Math.log2(1.25), largestOf(logs.flat().map(Math.abs).filter(Number.isFinite)));
  const hover = (board, layer) =>
    `${literal(layers[layer])} on ${literal(boards[board].host)}<br>${formatTime(times[board][layer])}, ` +
    `${ratio(board, layer).toFixed(2)}×<br>${literal(algorithms[chosen[board][layer]])}`;
  const trace = {
    type: "heatmap",
    z: logs,
    zmin: -reach,
    zmax: reach,
    colorscale: [[0, colour("blue")], [0.5, colour("grid")], [1, colour("vermilion")]],
    colorbar: { thickness: 10, outlinewidth: 0, tickvals: [-reach, 0, reach], ticktext: [-reach, 0, reach].map((end) => `${(2 ** end).toFixed(2)}×`) },
    xgap: boards.length > MOST_NAMED_BARS ? 0 : 1,
    ygap: 1,
    hovertext: cells(hover),
    hoverinfo: "text",
    showlegend: false,
  };
  const names = boards.length > 12 ? [] : boards.map(({ host }) => literal(elideMiddle(host, 14)));
  return {
    traces: [trace],
    layout: {
      height: Math.max(150, 70 + 20 * layers.length),
      margin: { r: 72 },
      xaxis: axis("Boards, the fastest first", { tickvals: names.map((_, x) => x), ticktext: names, showgrid: false, fixedrange: true }),
      yaxis: rowAxis(layers),
    },
    remark: allLayers > layers.length ? `These are the first ${layers.length} of ${formatCount(allLayers)} layers.` : "",
  };
}

function showSetting(key) {
  const total = DATA.totals[key];
  byId("setting").value = key;
  document.querySelectorAll(".setting").forEach((block, index) => (block.hidden = index !== Number(key)));
  draw("bars", () => (total ? barsChart(total) : NO_TOTAL));
  draw("map", () => (total ? mapChart(total) : NO_TOTAL));
}

fillMenu(byId("setting"), DATA.totals.map(({ name }, key) => [key, name]));
keepMenu(byId("setting"), { nameOf: (key) => DATA.totals[key].name, usual: () => 0, show: showSetting });
showSetting(0);
draw("ratios", ratiosChart);
finishPage();
