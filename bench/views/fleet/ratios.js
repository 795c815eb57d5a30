// The ratios of boards' totals, which a fleet's page and the comparison of two fleets both draw.

const MOST_RATIOS = 30;
const RATIO_OUTCOMES = {
  slower: ["vermilion", "triangle-right"],
  unsure: ["orange", "diamond-open"],
  unchanged: ["slate", "circle"],
  faster: ["blue", "triangle-left"],
};

/** Describes a chart of the first of `boards`, which are {name, ratio, interval, outcome}. */
function boardRatios(boards, title, hoverOf) {
  const rows = boards.slice(0, MOST_RATIOS).map((board) => ({
    ...board,
    outcome: board.outcome in RATIO_OUTCOMES ? board.outcome : "unsure",
    hover: `${literal(board.name)}: ${hoverOf(board)}`,
  }));
  const cut = `These are the ${MOST_RATIOS} worst of ${formatCount(boards.length)} boards.`;
  const chart = forestChart(rows, { outcomes: RATIO_OUTCOMES, least: DATA.threshold, title });
  return { ...chart, remark: boards.length > MOST_RATIOS ? cut : "" };
}
