// The history's chart of one board's power modes: energy against time, with any deadline.

const ENERGY_UNITS = [["J", 1], ["mJ", 1e-3], ["µJ", 1e-6]];

/** Returns the series of energies as [name, field, field of its noise]. */
function energySeries({ deadline_ns: deadline }) {
  const untilDeadline = ["with idling until the deadline", "energy_until_deadline_j"];
  return [
    ["in all", "energy_j", "energy_noise_j"],
    ["above idle", "energy_above_idle_j", "energy_above_idle_noise_j"],
    ...(deadline ? [untilDeadline] : []),
  ];
}

function energyTrace(modes, [name, field, noiseField], index, timeUnit, energyUnit) {
  const shown = modes.filter((mode) => mode[field] !== null);
  const style = seriesLook(index);
  const bars = (noises) => ({ array: noises, color: style.colour, thickness: 1, width: 2 });
  return {
    name,
    x: shown.map((mode) => mode.time_ns / timeUnit),
    y: shown.map((mode) => mode[field] / energyUnit),
    error_x: bars(shown.map((mode) => (mode.time_noise_ns ?? 0) / timeUnit)),
    error_y: bars(shown.map((mode) => (mode[noiseField] ?? 0) / energyUnit)),
    mode: index === 0 ? "markers+text" : "markers",
    marker: { color: style.colour, symbol: style.symbol, size: 10 },
    text: shown.map((mode) => literal(elideMiddle(mode.name, 24))),
    textposition: "top right",
    hovertext: shown.map((mode) =>
      [mode.name, formatTime(mode.time_ns), `${scaled(mode[field], ENERGY_UNITS)} ${name}`].map(literal).join("<br>"),
    ),
    hoverinfo: "text",
  };
}

function deadlineMark(x) {
  const line = { color: colour("muted"), width: 1, dash: "dash" };
  const font = { size: 11, color: colour("muted") };
  return {
    shapes: [{ type: "line", x0: x, x1: x, yref: "paper", y0: 0, y1: 1, line }],
    annotations: [{ text: "deadline", x, xanchor: "right", yref: "paper", y: 1, yanchor: "top", showarrow: false, font }],
  };
}

function modesChart(comparison) {
  const modes = comparison.modes.filter((mode) => mode.energy_j !== null);
  if (!modes.length) return { remark: "No mode has an energy to show." };
  const slowest = largestOf(modes.map((mode) => mode.time_ns));
  // A far deadline would squeeze every mode against the axis.
  const deadline = comparison.deadline_ns <= 4 * slowest ? comparison.deadline_ns : null;
  const [timeName, timeUnit] = unitFor(slowest, TIME_UNITS);
  const [energyName, energyUnit] = unitFor(largestOf(modes.map((mode) => mode.energy_j)), ENERGY_UNITS);
  const traces = energySeries(comparison).map((series, index) => energyTrace(modes, series, index, timeUnit, energyUnit));
  const energies = traces.flatMap((trace) => trace.y);
  const lowest = Math.min(0, ...energies);
  return {
    traces: traces.filter((trace) => trace.x.length),
    remark: `The rails are ${printable(comparison.rails.join(" + "))} (${comparison.covers}).`,
    layout: {
      height: 380,
      showlegend: true,
      ...(deadline ? deadlineMark(deadline / timeUnit) : {}),
      xaxis: axis(`Time per ${comparison.per} (${timeName})`, { range: [0, (1.25 * Math.max(slowest, deadline)) / timeUnit] }),
      yaxis: axis(`Energy per ${comparison.per} (${energyName})`, { range: [1.2 * lowest, 1.2 * largestOf(energies)] }),
    },
  };
}

DATA.boards.forEach(({ powerModes }, position) => {
  if (powerModes) draw(`modes-${position}`, () => modesChart(powerModes));
});
