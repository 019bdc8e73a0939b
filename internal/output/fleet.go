package output

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/kubectl-seldon/internal/describe"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/internal/words"
	"example.com/kubectl-seldon/pkg/status"
)

type fleetColumn struct {
	title string
	// wide is set if it takes -o wide, and flexible if it may be shortened to fit a terminal.
	wide, flexible bool
	// optional is set if it is shown only when a row has a value for it.
	optional bool
	cell     func(report.Row) string
}

// fleetColumns may only grow at the end, since scripts pick columns by their position.
var fleetColumns = []fleetColumn{
	{title: "NAMESPACE", cell: func(r report.Row) string { return r.Namespace }},
	{title: "NAME", cell: func(r report.Row) string { return r.Key().Label() }},
	{title: "STATUS", cell: func(r report.Row) string { return string(r.Outcome) }},
	{title: "REASON", cell: func(r report.Row) string { return string(r.Reason) }},
	{title: "READY", cell: func(r report.Row) string { return fmt.Sprintf("%d/%d", r.Report.Counts.Ready, r.Report.Counts.Wanted) }},
	{title: "OLD", cell: func(r report.Row) string { return fmt.Sprint(r.Report.Counts.Old) }},
	{title: "OPERATOR", cell: func(r report.Row) string { return r.Report.Operator.State }},
	{title: "AGE", cell: func(r report.Row) string { return age(r.Created, r.Time) }},
	{title: "PREDICTORS", wide: true, flexible: true, cell: predictorNames},
	{title: "MESSAGE", wide: true, flexible: true, cell: func(r report.Row) string { return describe.Brief(r.Message) }},
	{title: "SERVING", cell: func(r report.Row) string { return fmt.Sprint(len(describe.Serving(r.Report))) }},
	{title: "CHANGED", cell: func(r report.Row) string { return age(r.Report.SpecWrite.Time, r.Time) }},
	{title: "CAUSE", cell: cause},
	{title: "RESTARTS", wide: true, cell: func(r report.Row) string { return fmt.Sprint(describe.Restarts(r.Report)) }},
	{title: "MODEL", wide: true, flexible: true, cell: servedModels},
	{title: "TRAFFIC", wide: true, flexible: true, cell: traffic},
	{title: "REQ/S", optional: true, cell: perPredictor(describe.RequestRate)},
	{title: "ERRORS", optional: true, cell: perPredictor(errorRate)},
	{title: "LATENCY", optional: true, cell: perPredictor(meanLatency)},
	{title: "NOTE", optional: true, cell: note},
}

func (r Report) table(rows []report.Row, width int) []string {
	shown := slices.DeleteFunc(slices.Clone(fleetColumns), func(c fleetColumn) bool {
		return c.wide && r.Format != "wide" || c.title == "NAMESPACE" && !r.WithNamespace ||
			c.optional && !slices.ContainsFunc(rows, func(row report.Row) bool { return c.cell(row) != "" })
	})
	table := make([][]string, 1+len(rows))
	var flexible []int
	for i, column := range shown {
		table[0] = append(table[0], column.title)
		for j, row := range rows {
			table[1+j] = append(table[1+j], cmp.Or(column.cell(row), "<none>"))
		}
		if column.flexible {
			flexible = append(flexible, i)
		}
	}
	if r.NoHeaders {
		table = table[1:]
	}
	return fitColumns(table, width, flexible...)
}

func age(since, now time.Time) string {
	if since.IsZero() {
		return ""
	}
	return words.Age(since, now)
}

func predictorNames(r report.Row) string {
	var all []string
	for _, p := range r.Report.Predictors {
		all = append(all, p.Name)
	}
	return strings.Join(all, ",")
}

// cause is the problem that explains the others. A missed deadline, which may be the row's reason, comes after it.
func cause(r report.Row) string {
	if len(r.Report.Problems) > 0 {
		return string(r.Report.Problems[0].Reason)
	}
	if slices.ContainsFunc(r.Warnings, func(w status.Warning) bool { return w.Reason == status.OperatorSilent }) {
		return string(status.OperatorSilent)
	}
	return ""
}

func note(r report.Row) string {
	switch {
	case r.Report.NotServing:
		return describe.NotServing
	case r.Report.CopyOf != "":
		return "a copy of " + r.Report.CopyOf
	case len(r.Report.Canaries) > 0:
		return "a canary serves beside its pods"
	case r.Report.Traffic != nil && r.Report.Traffic.Fault != "":
		return "its callers could not be counted"
	}
	return ""
}

func servedModels(r report.Row) string {
	return strings.Join(describe.Models(describe.Serving(r.Report)), ",")
}

// traffic is the split that the routes have, where they are known to differ from the spec.
func traffic(r report.Row) string {
	var shares []string
	for _, route := range r.Report.Routes {
		shares = append(shares, fmt.Sprintf("%s=%d", cmp.Or(route.Predictor, route.Service), route.Got))
	}
	if len(shares) > 0 || !r.Key().IsModel() {
		return strings.Join(shares, ",")
	}
	for _, p := range r.Report.Predictors {
		if !p.Shadow {
			shares = append(shares, fmt.Sprintf("%s=%d", p.Name, trafficOf(p, r.Report)))
		}
	}
	return strings.Join(shares, ",")
}

// trafficOf returns a predictor's percentage: that of its route where that differs from the spec, and 100 if it is the only one.
func trafficOf(p status.Predictor, now status.Report) int32 {
	if i := slices.IndexFunc(now.Routes, func(r status.Route) bool { return r.Predictor == p.Name }); i >= 0 {
		return now.Routes[i].Got
	} else if !p.Shadow && !slices.ContainsFunc(now.Predictors, func(other status.Predictor) bool { return other != p && !other.Shadow }) {
		return 100
	}
	return p.Traffic
}
