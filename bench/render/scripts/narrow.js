// Rearranges a chart for a narrow screen, so that all of it shows without scrolling sideways.

const ROW_NAME_PIXELS = 18; // the line above a row that holds its name
const TOOLTIP_CHARACTERS = 36;

/** Splits a label that has been through `literal` into the characters that it shows. */
const shownCharacters = (label) => label.match(/&#\d+;|./gsu) ?? [];

/** Shortens such a label in its middle until it fits. */
function fitted(label, pixels) {
  const characters = shownCharacters(label);
  let short = label;
  for (let end = characters.length >> 1; end > 1 && labelPixels(short) > pixels; end--) {
    short = `${characters.slice(0, end - 1).join("")}…${characters.slice(-end).join("")}`;
  }
  return short;
}

/** Breaks a tooltip's lines, which Plotly never does. It takes nested arrays of tooltips too. */
function wrapped(text) {
  if (Array.isArray(text)) return text.map(wrapped);
  const piece = `(?:&#\\d+;|.){1,${TOOLTIP_CHARACTERS}}`;
  const line = new RegExp(`${piece}(?: |$)|${piece}`, "gu");
  return text?.split("<br>").flatMap((each) => each.match(line) ?? []).join("<br>");
}

/** Moves the names of rows from the left margin to a line above each row. */
function namesAboveRows(layout, pixels) {
  const names = layout.yaxis.ticktext;
  const annotations = names.map((name, row) => ({
    text: fitted(name, pixels - 12),
    xref: "paper",
    x: 0,
    xanchor: "left",
    y: row - 0.5,
    yanchor: "middle",
    borderpad: 0,
    bgcolor: colour("card"),
    showarrow: false,
  }));
  return {
    ...layout,
    height: layout.height + ROW_NAME_PIXELS * (names.length + 1),
    margin: { ...layout.margin, l: 8 },
    bargap: 0.55,
    annotations: [...(layout.annotations ?? []), ...annotations],
    yaxis: { ...layout.yaxis, showticklabels: false, ticks: "", range: [names.length - 0.5, -0.8] },
  };
}

/** Returns a chart's {traces, layout} for a narrow figure, and where its simulated mark goes. */
function narrowed(figure, { traces, layout, fitsAnyWidth }) {
  if (fitsAnyWidth) return { traces, layout };
  const pixels = chartPixels(figure);
  const hasRows = !layout.yaxis.title.text;
  const arranged = hasRows ? namesAboveRows(layout, pixels) : { ...layout, margin: { ...layout.margin, l: 60 } };
  const below = DATA.simulated ? 16 : 0;
  const legend = traces.filter((trace) => layout.showlegend && trace.showlegend !== false);
  return {
    traces: traces.map((trace) => ({
      ...trace,
      name: trace.name && fitted(trace.name, pixels - arranged.margin.l - 48),
      hovertext: wrapped(trace.hovertext),
    })),
    layout: {
      ...arranged,
      height: arranged.height + below + LEGEND_ROW_PIXELS * Math.max(0, legend.length - 1),
      margin: { ...arranged.margin, b: (arranged.margin.b ?? 48) + below },
    },
    markBelow: true,
  };
}
