// Draws, for each cuDNN, how the arithmetic is shared among the kinds of pick.

const BAR_PIXELS = 44;

function arithmeticChart() {
  const traces = DATA.series.map((series) => ({
    type: "bar",
    orientation: "h",
    name: series.name,
    x: series.shares.map((share) => 100 * share),
    y: DATA.cudnns.map((_, row) => row),
    marker: { color: colour(series.colour) },
    hovertemplate: `${series.name}: %{x:.1f}%<extra></extra>`,
  }));
  return {
    traces,
    layout: {
      height: 90 + BAR_PIXELS * DATA.cudnns.length,
      barmode: "stack",
      showlegend: true,
      xaxis: axis("Share of the arithmetic (%)", { range: [0, 100], fixedrange: true }),
      yaxis: rowAxis(DATA.cudnns.map((label) => `cuDNN ${label}`)),
    },
  };
}

draw("arithmetic", arithmeticChart);
finishPage();
