// The page that compares two fleets: each board's new total over its old one.

function ratiosChart() {
  if (DATA.boards.length === 0) return { remark: "No board has a total in both fleets." };
  const hoverOf = (board) => `${formatTime(board.old)} → ${formatTime(board.new)}`;
  return boardRatios(DATA.boards, "New total ÷ old total (ratio, logarithmic)", hoverOf);
}

draw("ratios", ratiosChart);
finishPage();
