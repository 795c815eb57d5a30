// A layer's time by algorithm and workspace: the heat map and the stairs.

const SLOWEST_SHADE = 8; // times the best
// One hue, so that lightness alone carries the order. The fastest stands out most.
const SHADES = {
  light: [[0, "#005a8f"], [0.15, "#4aa3d8"], [0.4, "#a5d2ee"], [1, "#e9f3fa"]],
  dark: [[0, "#a5dbfa"], [0.15, "#56a8da"], [0.4, "#22597d"], [1, "#1f3140"]],
};

function heatMap(layer) {
  const best = DATA.cases[layer.best]?.stream;
  const dark = document.documentElement.dataset.theme === "dark";
  const ratioOf = (one) => (one?.status === "ok" && one.stream && best ? one.stream / best : null);
  const shadeOf = (one) => ratioOf(one) && Math.log2(Math.min(ratioOf(one), SLOWEST_SHADE));
  const grid = layer.grid.map((row) => row.cases.map((key) => DATA.cases[key]));

  const labels = { x: [], y: [], text: [], mode: "text", hoverinfo: "skip" };
  const inks = [];
  const narrow = isNarrow(byId("heat-map"));
  const fontPixels = narrow ? 10 : 12;
  const cellPixels = (chartPixels(byId("heat-map")) - (narrow ? 12 : 290)) / layer.limits.length;
  const room = ((cellPixels - 6) * 12) / fontPixels; // in the font that `labelPixels` measures
  const linesOf = (key) => {
    const one = DATA.cases[key];
    if (ratioOf(one) === null) return [fitted(one?.status ?? "not tried", room)];
    const rank = key !== layer.best ? "" : layer.uncertain ? "best?" : "best";
    const marks = [one.noisy && "noisy", rank].filter(Boolean);
    const pick = one.name === one.ran ? [] : [fitted(literal(one.ran), room)];
    const time = formatTime(one.stream);
    const full = [time, ...marks].join(", ");
    const lines = labelPixels(full) <= room || !marks.length ? [full, ...pick] : [time, marks.at(-1)];
    return rank ? lines.map((line) => `<b>${line}</b>`) : lines;
  };
  layer.grid.forEach((row, y) => {
    row.cases.forEach((key, x) => {
      const one = DATA.cases[key];
      labels.x.push(x);
      labels.y.push(y);
      labels.text.push(linesOf(key).join("<br>"));
      const strong = shadeOf(one) < (dark ? 0.8 : 0.22);
      inks.push(ratioOf(one) === null ? colour("muted") : strong === dark ? "black" : "white");
    });
  });
  const hoverOf = (one) => {
    if (!one) return "This run has no such case.";
    const outcome = ratioOf(one)
      ? `${formatTime(one.stream)}, ${ratioOf(one).toFixed(2)}× the best`
      : literal(elide(`${one.status}: ${one.reason ?? "no time"}`, 110));
    return `${literal(one.name)} at ${literal(one.limit)}<br>${outcome}`;
  };
  const gaps = { xgap: 3, ygap: narrow ? 3 + ROW_NAME_PIXELS : 3 };
  // Plotly drops a heat map that has no shade at all, so a full grid underneath answers the pointer.
  const cells = {
    type: "heatmap",
    z: grid.map((row) => row.map(() => 0)),
    hovertext: grid.map((row) => row.map(hoverOf)),
    hoverinfo: "text",
    colorscale: [[0, colour("page")], [1, colour("page")]],
    showscale: false,
    ...gaps,
  };
  const shades = {
    type: "heatmap",
    z: grid.map((row) => row.map(shadeOf)),
    hoverinfo: "skip",
    showscale: !narrow,
    zmin: 0,
    zmax: Math.log2(SLOWEST_SHADE),
    colorscale: SHADES[dark ? "dark" : "light"],
    ...gaps,
    colorbar: {
      title: { text: "Time ÷ best", side: "right", font: { size: 12, color: colour("muted") } },
      tickvals: [0, 1, 2, 3],
      ticktext: ["1×", "2×", "4×", "≥ 8×"],
      thickness: 10,
      outlinewidth: 0,
    },
  };
  return {
    traces: [cells, shades, { ...labels, textfont: { color: inks, size: fontPixels } }],
    layout: {
      height: 80 + Math.max(100, 38 * grid.length),
      margin: { r: narrow ? 4 : 90, b: 56 },
      showlegend: false,
      xaxis: rowAxis(layer.limits, {
        title: axis("Workspace limit (bytes)").title,
        range: [-0.5, layer.limits.length - 0.5],
      }),
      yaxis: rowAxis(layer.grid.map((row) => row.name)),
    },
  };
}

const STAIR_NAMES = { fastest: "fastest choice", heuristic: "cuDNN's heuristic", find: "cuDNN's find" };

function stairsChart(layer) {
  const lines = Object.entries(layer.stairs).filter(([, stairs]) => stairs.length);
  if (lines.length === 0) return { remark: "No case of this layer was timed." };
  const all = lines.flatMap(([, stairs]) => stairs);
  const sizes = all.map((stair) => stair.bytes).filter(Boolean);
  // A logarithmic axis has no zero, so zero is drawn some way before the least size.
  const zero = 4 ** (Math.floor(Math.log2(Math.min(...sizes, 2 ** 20)) / 2) - 1);
  const end = Math.max(layer.largestLimit, 2 * largestOf([...sizes, 8 * zero]));
  const narrow = isNarrow(byId("stairs"));
  const tickRatio = (end / zero > 512 ? 4 : 2) ** (narrow ? 2 : 1);
  const ticks = [];
  for (let size = zero; size <= end; size *= tickRatio) ticks.push(size);
  const slowest = largestOf(all.map((stair) => DATA.cases[stair.case].stream));
  const [unitName, unit] = unitFor(slowest, TIME_UNITS);

  const traces = lines.map(([which, stairs], index) => {
    const style = seriesLook(index);
    const cases = stairs.map((stair) => DATA.cases[stair.case]);
    const hover = stairs.map(({ bytes }, step) => {
      const { ran, stream } = cases[step];
      return `${literal(ran)}: ${formatTime(stream)}<br>from ${formatCount(bytes)} bytes`;
    });
    return {
      name: STAIR_NAMES[which],
      x: [...stairs.map((stair) => stair.bytes || zero), end],
      y: [...cases, cases.at(-1)].map((one) => one.stream / unit),
      mode: "lines+markers",
      line: { shape: "hv", color: style.colour, dash: style.dash, width: index ? 2 : 3 },
      marker: { symbol: style.symbol, size: [...stairs.map(() => 9), 0], opacity: 1, line: { width: 0 } },
      hovertext: [...hover, hover.at(-1)],
      hoverinfo: "text",
    };
  });
  // A step that the next one follows closely is named on its left, where there is room.
  const cramped = (step) => {
    const [own, next] = layer.stairs.fastest.slice(step, step + 2).map((stair) => stair.bytes);
    return own > 0 && Math.log(next / own) < 0.15 * Math.log(end / zero);
  };
  // A narrow chart has room only for the sizes, so its caption names the algorithms.
  const steps = layer.stairs.fastest.map((stair) =>
    `${DATA.cases[stair.case].ran} ${stair.bytes ? `from ${stair.size}` : "with no workspace"}`,
  );
  const remarks = [
    narrow && steps.length ? `The fastest is ${printable(steps.join(", then "))}.` : "",
    layer.stairs.heuristic.length ? "" : "Add `heuristic` to the algorithms to see cuDNN's own pick.",
  ];
  const annotations = layer.stairs.fastest.map((stair, step) => ({
    text: narrow ? stair.size : `${literal(DATA.cases[stair.case].ran)}<br>${stair.size}`,
    x: Math.log10(stair.bytes || zero),
    y: DATA.cases[stair.case].stream / unit,
    xanchor: cramped(step) ? "right" : "left",
    yanchor: "top",
    yshift: -5,
    align: cramped(step) ? "right" : "left",
    showarrow: false,
    font: { size: 11, color: colour("muted") },
  }));
  return {
    traces,
    remark: remarks.join(" ").trim(),
    layout: {
      height: 320,
      showlegend: true,
      annotations,
      xaxis: axis("Workspace allowed (bytes, logarithmic)", {
        type: "log",
        range: [Math.log10(zero / 1.3), Math.log10(end)],
        tickvals: ticks,
        ticktext: ticks.map((size) => formatBytes(size === zero ? 0 : size)),
      }),
      yaxis: axis(`Time per iteration (${unitName})`, { range: [0, (1.12 * slowest) / unit] }),
    },
  };
}
