package tui

// help fits the smallest screen that is supported, 60 by 15.
func help(quitRollsBack bool) []line {
	quit := "stop watching; the rollout continues"
	if quitRollsBack {
		quit = "roll the release back, and stop watching"
	}
	keys := [][2]string{
		{"↑ ↓  j k", "move; PgUp PgDn by a page, g G to the ends"},
		{"enter  esc", "open this row, and go back; also → and ←"},
		{"/", "filter the list by name, verdict or reason"},
		{"l", "show the logs of new pods that are not ready"},
		{"f", "unfold or fold pods, logs and long messages"},
		{"t", "show the whole timeline"},
		{"q  ctrl-c", quit},
	}
	var lines []line
	for _, k := range keys {
		lines = append(lines, join(spaces(2), strong.Text(k[0]).Pad(12), plain.Text(k[1])))
	}
	meaning := func(m mark, text string) line { return join(spaces(2), m.prefix(), plain.Text(text)).Pad(24) }
	return append(lines, nil,
		join(meaning(markGood, "ready, on this spec"), meaning(markOld, "old: runs another spec")),
		join(meaning(markBusy, "in progress"), meaning(markWarning, "warning")),
		join(meaning(markBad, "failing"), meaning(markFlip, "the operator reports Failed")),
		join(spaces(2), good.Text("■■"), plain.Text(" ready  "), busy.Text("□□"), plain.Text(" updated, not ready  "),
			faint.Text("··"), plain.Text(" still to come")),
	)
}
