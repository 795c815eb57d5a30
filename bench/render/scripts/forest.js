// Ratios with their intervals, one to a row.

/**
 * Describes a chart of `rows`, which are {name, ratio, interval, outcome, hover, key}. `outcomes`
 * gives each outcome's colour and marker, and `least` the change that is too small to count.
 */
function forestChart(rows, { outcomes, least, title }) {
  const traces = Object.entries(outcomes).flatMap(([outcome, [shade, symbol]]) => {
    const own = rows.map((row, y) => ({ ...row, y })).filter((row) => row.outcome === outcome);
    const reach = (end) => own.map(({ ratio, interval }) => Math.abs((interval?.[end] ?? ratio) - ratio));
    const trace = {
      name: outcome,
      x: own.map((row) => row.ratio),
      y: own.map((row) => row.y),
      customdata: own.map((row) => row.key),
      mode: "markers",
      marker: { color: colour(shade), symbol, size: 10 },
      error_x: { array: reach(1), arrayminus: reach(0), color: colour(shade), thickness: 2, width: 0 },
      hovertext: own.map((row) => row.hover),
      hoverinfo: "text",
    };
    return own.length ? [trace] : [];
  });
  // An interval may be far wider than anything measured, so the ratios set the scale.
  const logs = rows.map((row) => Math.log10(row.ratio));
  const ends = rows.flatMap((row) => row.interval ?? []).map((end) => Math.log10(Math.max(end, 1e-9)));
  const outermost = (sign) => {
    const points = largestOf([0, ...logs].map((value) => sign * value));
    const intervals = largestOf(ends.map((value) => sign * value));
    return sign * (Math.max(points, Math.min(intervals, points + 0.3)) + 0.04);
  };
  const range = [outermost(-1), outermost(1)];
  const across = { yref: "paper", y0: 0, y1: 1, layer: "below" };
  const band = { type: "rect", x0: 1 / (1 + least), x1: 1 + least, fillcolor: colour("grid"), line: { width: 0 } };
  const unity = { type: "line", x0: 1, x1: 1, line: { color: colour("muted"), width: 1 } };
  const ticks = logTicks(10 ** range[0], 10 ** range[1], (ratio) => `${ratio}×`);
  const figures = {
    x: rows.map(() => 10 ** range[1]),
    y: rows.map((_, y) => y),
    text: rows.map((row) => `\u00a0\u00a0${row.ratio.toFixed(2)}×`),
    mode: "text",
    textposition: "middle right",
    cliponaxis: false,
    hoverinfo: "skip",
    showlegend: false,
  };
  return {
    traces: [...traces, figures],
    layout: {
      height: 90 + 24 * rows.length,
      margin: { r: 60 },
      showlegend: true,
      shapes: [{ ...band, ...across }, { ...unity, ...across, layer: "between" }],
      xaxis: axis(title, { ...ticks, range }),
      yaxis: rowAxis(rows.map((row) => row.name), { showgrid: true }),
    },
  };
}
