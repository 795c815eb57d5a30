// Single launches of the cases shown side by side, which are given as {title, profile}.

const NO_LAUNCHES = "There are no launches to show.";
const LEAST_SHOWN_NS = 100; // a logarithmic axis has no zero

function seriesChart(shown) {
  if (shown.length === 0) return { remark: NO_LAUNCHES };
  const panels = [
    { field: "conv", title: "Convolution (µs)", name: "yaxis", id: "y", domain: [0.54, 1] },
    { field: "wait", title: "Gap before a launch (µs)", name: "yaxis2", id: "y2", domain: [0, 0.46] },
  ];
  const launches = largestOf(shown.map(({ profile }) => profile.wait.total));
  const layout = {
    height: 440,
    showlegend: true,
    xaxis: axis("Launch (number, through all repeats)", { anchor: "y2", range: [-0.01 * launches, 1.01 * launches] }),
    shapes: [...shown.flatMap(repeatBoundaries), ...shown.flatMap(disturbedBands)],
  };
  const traces = panels.flatMap(({ field, title, name, id, domain }) => {
    const own = shown.map(({ title: caseTitle, profile }, index) => {
      const { steps, times, total } = profile[field];
      const launchesEach = profile.wait.total / total;
      const style = seriesLook(index);
      return {
        name: literal(caseTitle),
        legendgroup: String(index),
        showlegend: field === "conv",
        x: runningTotals(steps).map((position) => Math.round(position * launchesEach)),
        y: times.map((time) => Math.max(time, LEAST_SHOWN_NS) / 1e3),
        yaxis: id,
        mode: "markers",
        marker: { color: style.colour, symbol: style.symbol, size: 5, opacity: 0.75 },
        hovertemplate: "launch %{x:,}: %{y:,.1f} µs<extra></extra>",
      };
    });
    const values = own.flatMap((trace) => trace.y);
    const least = -largestOf(values.map((value) => -value)) / 1.25;
    const most = largestOf(values) * 1.25;
    const range = [Math.log10(least), Math.log10(most)];
    layout[name] = axis(title, { domain, range, ...logTicks(least, most, formatCount) });
    return own;
  });

  const series = shown.flatMap(({ profile }) => [profile.conv, profile.wait]);
  const kept = series.reduce((sum, each) => sum + each.times.length, 0);
  const total = series.reduce((sum, each) => sum + each.total, 0);
  const thinning =
    `Thinned to ${formatCount(kept)} of ${formatCount(total)} points: the outliers, each ` +
    "stretch's peak and a random sample, so outliers look commoner than they are.";
  return { traces, layout, remark: [...disturbances(shown), kept < total ? thinning : ""].join(" ") };
}

/** Returns a sentence for each case that has disturbed repeats. */
function disturbances(shown) {
  return shown.filter(({ profile }) => profile.disturbed.length).map(({ title, profile }) => {
    const numbers = profile.disturbed.map((repeat) => repeat + 1);
    const which = `repeat${numbers.length > 1 ? "s" : ""} ${numbers.join(", ")}`;
    const all = numbers.length === profile.repeatLengths.length;
    const fate = all ? "which the figures use for lack of others" : "which the figures leave out";
    return `Other programs took the CPU during ${which} of ${title[0]} (shaded), ${fate}.`;
  });
}

function disturbedBands({ profile }, index) {
  const ends = [0, ...runningTotals(profile.repeatLengths)];
  return profile.disturbed.map((repeat) => ({
    type: "rect",
    x0: ends[repeat],
    x1: ends[repeat + 1],
    yref: "paper",
    y0: 0,
    y1: 1,
    fillcolor: seriesLook(index).colour,
    opacity: 0.15,
    line: { width: 0 },
    layer: "below",
  }));
}

function repeatBoundaries({ profile }, index) {
  const line = { color: seriesLook(index).colour, width: 1, dash: "dot" };
  return runningTotals(profile.repeatLengths.slice(0, -1)).map((x) => ({
    type: "line",
    x0: x,
    x1: x,
    yref: "paper",
    y0: 0,
    y1: 1,
    line,
    opacity: 0.45,
    layer: "below",
  }));
}

function histogramChart(shown) {
  if (shown.length === 0) return { remark: NO_LAUNCHES };
  const edge = (bin) => DATA.shortestBin * 10 ** (bin / DATA.binsPerDecade);
  const histograms = shown.map(({ profile }) => profile.histogram);
  const first = Math.min(...histograms.map((counts) => counts.findIndex(Boolean)));
  const past = largestOf(histograms.map((counts) => counts.length));
  const most = largestOf(histograms.flat());
  // Bars cannot share a logarithmic axis evenly, so x counts bins and only the ticks are times.
  const ticks = logTicks(edge(first - 1), edge(past + 1), (ns) => formatCount(ns / 1e3));
  const binOf = (ns) => Math.log10(ns / DATA.shortestBin) * DATA.binsPerDecade;
  const traces = shown.map(({ title, profile }, index) => {
    const bins = profile.histogram.flatMap((count, bin) => (count ? [bin] : []));
    const fill = seriesLook(index).colour;
    return {
      type: "bar",
      name: literal(title),
      x: bins.map((bin) => bin + 0.5),
      y: bins.map((bin) => profile.histogram[bin]),
      width: 0.9 / shown.length,
      offset: -0.45 + (0.9 * index) / shown.length,
      marker: { color: fill, pattern: { ...look("call").pattern, shape: index ? "/" : "", bgcolor: fill } },
      hovertext: bins.map((bin) => {
        const span = `${bin ? formatTime(edge(bin)) : 0} to ${formatTime(edge(bin + 1))}`;
        return `${span}: ${formatCount(profile.histogram[bin])} of ${formatCount(profile.wait.total)}`;
      }),
      hoverinfo: "text",
    };
  });
  return {
    traces,
    remark: shown.some(({ profile }) => profile.disturbed.length) ? "Disturbed repeats are counted too." : "",
    layout: {
      height: 280,
      showlegend: true,
      xaxis: axis("Gap before a launch (µs, logarithmic)", {
        range: [first - 1, past + 1],
        tickvals: ticks.tickvals.map(binOf),
        ticktext: ticks.ticktext,
      }),
      yaxis: axis("Launches (count, logarithmic)", {
        ...logTicks(1, Math.max(most, 1001), formatCount),
        range: [-0.3, Math.log10(most) + 0.2],
      }),
    },
  };
}
