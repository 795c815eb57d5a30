// The diagnosis's page: the effect of each experiment on one case.

const EFFECT_LOOKS = {
  shorter: ["blue", "triangle-left"],
  "within noise": ["slate", "circle"],
  longer: ["vermilion", "triangle-right"],
};

function direction({ interval }) {
  if (interval?.[1] < 0) return "shorter";
  return interval?.[0] > 0 ? "longer" : "within noise";
}

function effectsChart(one) {
  if (!one?.effects.length) return { remark: "No experiment ran on this case." };
  const { effects, iteration } = one;
  // Some changes add many iterations' time, and would squeeze the rest against zero.
  const means = effects.map(({ mean }) => mean);
  const most = Math.min(largestOf([0, ...means]), 2 * (iteration ?? Infinity));
  const least = Math.max(Math.min(0, ...means), -2 * (iteration ?? Infinity));
  const slack = 0.08 * (most - least) || 1000;
  const [unitName, unit] = unitFor(Math.max(most, -least, 10_000) / 10, TIME_UNITS);
  const rows = effects.map((effect, y) => ({ ...effect, y }));
  const points = Object.entries(EFFECT_LOOKS).map(([name, [shade, symbol]]) => {
    const own = rows.filter((row) => direction(row) === name);
    const inView = ({ mean }) => mean >= least && mean <= most;
    const reach = own.map((row) => (inView(row) && row.interval ? row.interval[1] - row.mean : 0));
    return {
      name,
      x: own.map(({ mean }) => Math.max(least - slack, Math.min(mean, most + slack)) / unit),
      y: own.map(({ y }) => y),
      mode: "markers",
      marker: { color: colour(shade), size: 10, symbol: own.map((row) => symbol + (inView(row) ? "" : "-open")) },
      error_x: { array: reach.map((ns) => ns / unit), color: colour(shade), thickness: 2, width: 0 },
      hovertext: own.map(({ interval }) => `95% interval: ${interval?.map(formatTime).join(" to ") ?? "unknown"}`),
      hoverinfo: "text",
    };
  });
  const range = [(least - 1.3 * slack) / unit, (most + 1.3 * slack) / unit];
  const digits = { minimumFractionDigits: 1, maximumFractionDigits: 1 };
  const signed = new Intl.NumberFormat("en", { signDisplay: "exceptZero", ...digits });
  const figures = {
    x: rows.map(() => range[1]),
    y: rows.map(({ y }) => y),
    text: means.map((mean) => `\u00a0\u00a0${signed.format(mean / unit)} ${unitName}`),
    mode: "text",
    textposition: "middle right",
    cliponaxis: false,
    hoverinfo: "skip",
    showlegend: false,
  };
  const offScale = means.some((mean) => mean < least || mean > most);
  return {
    traces: [...points, figures],
    remark: offScale ? "Open marks lie beyond the scale." : "",
    layout: {
      height: 90 + 24 * rows.length,
      margin: { r: 76 },
      showlegend: true,
      xaxis: axis(`Change in time per iteration (${unitName})`, {
        range,
        zeroline: true,
        zerolinecolor: colour("muted"),
      }),
      yaxis: rowAxis(effects.map(({ changed }) => changed), { showgrid: true }),
    },
  };
}

function showCase(key) {
  byId("case").value = key;
  for (const part of document.querySelectorAll("[data-case]")) part.hidden = part.dataset.case !== String(key);
  draw("effects", () => effectsChart(DATA.cases[key]));
}

const allCases = DATA.cases.map(({ name }, key) => [key, name]);
const firstCase = Math.max(0, DATA.cases.findIndex((one) => one.idles));
offerPair(allCases, DATA.pair);
keepPair();
fillMenu(byId("case"), allCases);
keepMenu(byId("case"), { nameOf: (key) => DATA.cases[key].id, usual: () => firstCase, show: showCase });
showCase(firstCase);
finishPage();
