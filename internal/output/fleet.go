package output

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/kubectl-seldon/internal/describe"
	"example.com/kubectl-seldon/internal/rollout"
	"example.com/kubectl-seldon/internal/words"
	"example.com/kubectl-seldon/pkg/status"
)

type fleetColumn struct {
	title string
	// wide is set if it takes -o wide, and flexible if it may be shortened to fit a terminal.
	wide, flexible bool
	cell           func(rollout.Row) string
}

// fleetColumns may only grow at the end, since scripts pick columns by their position.
var fleetColumns = []fleetColumn{
	{title: "NAMESPACE", cell: func(r rollout.Row) string { return r.Namespace }},
	{title: "NAME", cell: func(r rollout.Row) string { return r.Key().Label() }},
	{title: "STATUS", cell: func(r rollout.Row) string { return string(r.Outcome) }},
	{title: "REASON", cell: func(r rollout.Row) string { return string(r.Reason) }},
	{title: "READY", cell: func(r rollout.Row) string { return fmt.Sprintf("%d/%d", r.Report.Counts.Ready, r.Report.Counts.Wanted) }},
	{title: "OLD", cell: func(r rollout.Row) string { return fmt.Sprint(r.Report.Counts.Old) }},
	{title: "OPERATOR", cell: func(r rollout.Row) string { return r.Report.Operator.State }},
	{title: "AGE", cell: func(r rollout.Row) string { return age(r.Created, r.Time) }},
	{title: "PREDICTORS", wide: true, flexible: true, cell: predictorNames},
	{title: "MESSAGE", wide: true, flexible: true, cell: func(r rollout.Row) string { return describe.Brief(r.Message) }},
	{title: "SERVING", cell: func(r rollout.Row) string { return fmt.Sprint(len(describe.Serving(r.Report))) }},
	{title: "CHANGED", cell: func(r rollout.Row) string { return age(r.Report.SpecWrite.Time, r.Time) }},
	{title: "CAUSE", cell: cause},
	{title: "RESTARTS", wide: true, cell: restarts},
	{title: "MODEL", wide: true, flexible: true, cell: servedModels},
	{title: "TRAFFIC", wide: true, flexible: true, cell: traffic},
}

func (r Report) table(rows []rollout.Row, width int) []string {
	shown := slices.DeleteFunc(slices.Clone(fleetColumns), func(c fleetColumn) bool {
		return c.wide && r.Format != "wide" || c.title == "NAMESPACE" && !r.WithNamespace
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

func predictorNames(r rollout.Row) string {
	var all []string
	for _, p := range r.Report.Predictors {
		all = append(all, p.Name)
	}
	return strings.Join(all, ",")
}

// cause is the problem that explains the others. A missed deadline, which may be the row's reason, comes after it.
func cause(r rollout.Row) string {
	if r.Report.CopyOf != "" {
		return "CopyOf:" + r.Report.CopyOf
	}
	if len(r.Report.Problems) > 0 {
		return string(r.Report.Problems[0].Reason)
	}
	if slices.ContainsFunc(r.Warnings, func(w status.Warning) bool { return w.Reason == status.OperatorSilent }) {
		return string(status.OperatorSilent)
	}
	return ""
}

func restarts(r rollout.Row) string {
	var total int32
	for _, pod := range describe.Pods(r.Report) {
		if !pod.Finished {
			total += pod.Restarts
		}
	}
	return fmt.Sprint(total)
}

func servedModels(r rollout.Row) string {
	return strings.Join(describe.Models(describe.Serving(r.Report)), ",")
}

// traffic is the split that the routes have, where they are known to differ from the spec.
func traffic(r rollout.Row) string {
	var shares []string
	for _, route := range r.Report.Routes {
		shares = append(shares, fmt.Sprintf("%s=%d", cmp.Or(route.Predictor, route.Service), route.Got))
	}
	if len(shares) > 0 || !r.Key().IsModel() {
		return strings.Join(shares, ",")
	}
	routed := slices.DeleteFunc(slices.Clone(r.Report.Predictors), func(p status.Predictor) bool { return p.Shadow })
	for _, p := range routed {
		if len(routed) == 1 {
			p.Traffic = 100
		}
		shares = append(shares, fmt.Sprintf("%s=%d", p.Name, p.Traffic))
	}
	return strings.Join(shares, ",")
}
