// One stacked bar for each algorithm: the parts of an iteration.

const PART_NAMES = {
  main: "main kernel",
  helper: "helpers",
  conv: "convolution call",
  step: "other steps",
  turnaround: "turnaround",
  host: "waiting for the host",
  unclear: "noise, or cause unclear",
};

function iterationChart({ splits }) {
  if (splits.length === 0) return { remark: "No case of this layer has the passes that this needs." };
  const cases = splits.map((split) => DATA.cases[split.case]);
  // One very slow algorithm would squeeze the rest. Cases come fastest first.
  const end = 1.1 * Math.min(cases.at(-1).stream, 2.5 * cases[cases.length >> 1].stream);
  const [unitName, unit] = unitFor(end, TIME_UNITS);
  const rows = splits.map((_, row) => row);
  const bars = Object.entries(PART_NAMES)
    .filter(([part]) => splits.some((split) => split.parts[part]))
    .map(([part, name]) => {
      const times = splits.map((split) => split.parts[part] ?? 0);
      const { fill, pattern } = look(part);
      return {
        type: "bar",
        orientation: "h",
        name,
        x: times.map((time) => time / unit),
        y: rows,
        marker: { color: fill, pattern, line: { width: 1, color: colour("card") } },
        hovertext: times.map(
          (time, row) => `${name}: ${formatTime(time)}, ${formatShare(time / cases[row].stream)}`,
        ),
        hoverinfo: "text",
      };
    });
  const totals = {
    x: cases.map((one) => Math.min(one.stream, end) / unit),
    y: rows,
    text: cases.map((one) => `\u00a0${one.stream > end ? "… " : ""}${formatTime(one.stream)}`),
    cliponaxis: false,
    mode: "text",
    textposition: "middle right",
    hoverinfo: "skip",
    showlegend: false,
  };
  const remarks = [];
  if (splits.some((split) => split.parts.conv)) {
    remarks.push(
      "Where there is no kernel trace at the same clock, a call's main kernel, helpers and most of its turnaround",
      "cannot be told apart.",
    );
  }
  if (splits.some((split) => split.scaled)) {
    remarks.push("Steps that were measured longer than the whole are scaled to fit it.");
  }
  return {
    traces: [...bars, totals],
    remark: remarks.join(" "),
    layout: {
      height: 90 + 32 * splits.length,
      margin: { r: 76 },
      barmode: "stack",
      bargap: 0.3,
      showlegend: true,
      xaxis: axis(`Time per iteration (${unitName})`, {
        range: [0, end / unit],
        maxallowed: (1.1 * cases.at(-1).stream) / unit,
      }),
      yaxis: rowAxis(cases.map((one) => one.ran)),
    },
  };
}
