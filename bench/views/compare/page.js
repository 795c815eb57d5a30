// The comparison's page: ratios, and one case's old and new sides.

const MOST_RATIOS = 30;
const FOREST = {
  outcomes: {
    slower: ["vermilion", "triangle-right"],
    inconclusive: ["orange", "diamond-open"],
    unchanged: ["slate", "circle"],
    faster: ["blue", "triangle-left"],
  },
  least: DATA.threshold,
  title: "New time ÷ old time (ratio, logarithmic)",
};

function ratioRow(name, figure, change, outcome, key) {
  const interval = change.interval?.map((end) => end.toFixed(2)).join(" to ") ?? "unknown";
  return {
    ...change,
    name,
    key,
    outcome: outcome in FOREST.outcomes ? outcome : "inconclusive",
    hover: `${figure}: ${formatTime(change.old)} → ${formatTime(change.new)}<br>95% interval: ${interval}`,
  };
}

function ratiosChart() {
  const rows = DATA.cases.flatMap(({ name, figure, changes, verdict }, key) => {
    const label = figure === "stream" ? name : `${name} (${figure})`;
    return figure ? [ratioRow(label, figure, changes[figure], verdict, key)] : [];
  });
  if (rows.length === 0) return { remark: "No case was timed in both runs." };
  const cut = `These are the first ${MOST_RATIOS} of the table below, which puts changes first.`;
  const remark = rows.length > MOST_RATIOS ? cut : "";
  return { ...forestChart(rows.slice(0, MOST_RATIOS), FOREST), remark };
}

function figuresChart({ changes }) {
  const rows = Object.entries(changes).map(([figure, change]) => {
    const name = `${figure}: ${formatTime(change.old)} → ${formatTime(change.new)}`;
    return ratioRow(name, figure, change, change.outcome);
  });
  return rows.length ? forestChart(rows, FOREST) : { remark: "It was not timed in both runs." };
}

/** Returns a row of the side-by-side table. Lines that the other side lacks are marked. */
function sidesRow(field, sides) {
  const row = document.createElement("tr");
  const heading = row.appendChild(document.createElement("th"));
  heading.scope = "row";
  heading.textContent = field;
  const lines = sides.map((side) => side[field] ?? []);
  lines.forEach((own, side) => {
    const cell = row.insertCell();
    for (const line of own) {
      const tag = lines[1 - side].includes(line) ? "div" : ["del", "ins"][side];
      cell.appendChild(document.createElement(tag)).textContent = printable(line);
    }
  });
  return row;
}

function showCase(key) {
  const one = DATA.cases[key];
  byId("case").value = key;
  markPicked("cases", key);
  byId("case-id").textContent = printable(one.id);
  byId("why").textContent = printable(one.why || "Nothing changed beyond noise.");
  const fields = ["status", "algorithm", "workspace", "kernels"];
  byId("sides").tBodies[0].replaceChildren(...fields.map((field) => sidesRow(field, one.sides)));
  draw("figures", () => figuresChart(one));
}

function goToCase(key) {
  showCase(key);
  goToSection("details");
  byId("case").focus({ preventScroll: true });
}

keepMenu(byId("case"), { nameOf: (key) => DATA.cases[key].id, usual: () => 0, show: showCase });
onPick("cases", goToCase);
listen("ratios", "plotly_click", ({ points: [point] }) => goToCase(point.customdata));
fillMenu(byId("case"), DATA.cases.map(({ name, verdict }, key) => [key, `${verdict}: ${name}`]));
draw("ratios", ratiosChart);
if (DATA.cases.length) showCase(0);
finishPage();
