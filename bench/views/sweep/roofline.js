// The roofline: the measured peaks as lines, and each layer's choice as a point beneath them.

const GBPS_PER_TFLOPS = 1000; // at one operation for each byte

/** Returns a logarithmic axis that holds all the values, with some room at each end. */
function roomyLogAxis(title, values) {
  const least = -largestOf(values.map((value) => -value)) / 2;
  const most = 2 * largestOf(values);
  const ticks = logTicks(least, most, (value) => value.toLocaleString("en", { maximumSignificantDigits: 2 }));
  return { least, most, layout: axis(title, { ...ticks, range: [Math.log10(least), Math.log10(most)] }) };
}

function rooflineChart({ ceilings, slopes, limits, points }) {
  const highest = largestOf(ceilings.map((ceiling) => ceiling.tflops));
  const fastest = largestOf(slopes.map((slope) => slope.gbps));
  const ridge = (tflops, gbps) => (GBPS_PER_TFLOPS * tflops) / gbps;
  const ridges = slopes.map((slope) => ridge(highest, slope.gbps));
  const x = roomyLogAxis("Intensity (operations per byte)", [...points.map((point) => point.intensity), ...ridges]);
  const y = roomyLogAxis("Rate (TFLOP/s)", [...points, ...ceilings].map((each) => each.tflops));

  const roof = (name, xs, ys, line) => ({
    name: literal(name),
    x: xs,
    y: ys,
    mode: "lines",
    line: { width: 1.5, ...line },
    hoverinfo: "skip",
  });
  const flats = ceilings.map(({ name, tflops }, index) =>
    roof(name, [ridge(tflops, fastest), x.most], [tflops, tflops], {
      color: colour("text"),
      dash: seriesLook(index).dash,
    }),
  );
  // Each slope has the colour of the points that it limits.
  const ramps = slopes.map(({ name, limit, gbps }, index) =>
    roof(name, [x.least, ridges[index]], [(x.least * gbps) / GBPS_PER_TFLOPS, highest], {
      color: seriesLook(limits.indexOf(limit)).colour,
    }),
  );
  const dots = (name, own, color, symbol) => {
    const trace = {
      name,
      x: own.map((point) => point.intensity),
      y: own.map((point) => point.tflops),
      customdata: own.map((point) => point.layer),
      mode: "markers",
      marker: { color, symbol, size: 9, line: { width: 1, color: colour("card") } },
      hovertext: own.map((point) => point.lines.map(literal).join("<br>")),
      hoverinfo: "text",
    };
    return own.length ? [trace] : [];
  };
  const marks = limits.flatMap((limit, index) => {
    const own = points.filter((point) => point.explained && point.limit === limit);
    const look = seriesLook(index);
    return dots(`limited by ${limit}`, own, look.colour, look.symbol);
  });
  const unexplained = points.filter((point) => !point.explained);
  marks.push(...dots("far below every peak", unexplained, colour("slate"), "x"));
  return {
    traces: [...flats, ...ramps, ...marks],
    layout: { height: 460, showlegend: true, xaxis: x.layout, yaxis: y.layout },
  };
}
