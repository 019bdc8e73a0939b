package trial

import (
	"context"
	"slices"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/predict"
	"example.com/kubectl-seldon/internal/preflight"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/internal/words"
)

// exams send all the requests to the copies of one batch.
type exams struct {
	probe *predict.Probe
	// byCopy has the latest exam of each copy's predictors.
	byCopy map[kube.Key]map[string]*predict.Exam
}

func (r Run) newExams(b *batch) exams {
	plan, models := predict.Plan{}, map[kube.Key]kube.Key{}
	e := exams{byCopy: map[kube.Key]map[string]*predict.Exam{}}
	for _, c := range b.copies {
		plan[c.key()], models[c.key()] = c.checks, c.trial.Model
		e.byCopy[c.key()] = map[string]*predict.Exam{}
	}
	limits := r.Options.Limits
	e.probe = r.NewProbe(plan)
	e.probe.NewExam = func(of kube.Key, predictor string) *predict.Exam {
		exam := &predict.Exam{Limits: limits, KeepsFindings: r.Options.KeepFindings}
		if r.Options.Compare || limits.NeedComparison() {
			exam.Live = func(ctx context.Context) (predict.LivePod, error) {
				return predict.FindLivePod(ctx, b.client, models[of], predictor)
			}
		}
		e.byCopy[of][predictor] = exam
		return exam
	}
	return e
}

// addComparisons completes a copy's Trial, which has its Result.
func (e exams) addComparisons(c *Copy) {
	t := c.trial
	t.Accuracies = map[string]*predict.Accuracy{}
	for _, predictor := range t.Predictors {
		exam := e.byCopy[c.key()][predictor]
		if exam == nil {
			continue
		}
		t.Findings = append(t.Findings, exam.Findings(t.Model, predictor)...)
		if exam.Accuracy != nil {
			t.Accuracies[predictor] = exam.Accuracy
		}
		if exam.Comparison != nil {
			check, _ := c.checks.Of(predictor)
			t.ReleaseChecks[predictor] = exam.CheckForRelease(check)
			t.Comparisons[predictor] = exam.Comparison
			t.Result.Warnings = slices.Concat(t.Result.Warnings, exam.Comparison.Warnings())
		}
	}
}

// Unmeasured returns a failure for each copy that would pass a limit on the comparison only because no request is for
// the predictors that change, while the live model is serving, and an error for each whose accuracy has no labels.
func Unmeasured(found *preflight.Findings, copies []*Copy, limits predict.Limits) (failed report.Results) {
	for _, c := range copies {
		model := c.trial.Model
		isServing := slices.ContainsFunc(found.Cluster.Store.Snapshot(model).Pods, kube.IsReady)
		if limits.NeedComparison() && len(c.checks) == 0 && len(found.Predictions[model]) > 0 && isServing {
			message := "no answer could be compared: --predict has no request for predictor " + words.Some(c.trial.Predictors, 3)
			failed = append(failed, report.Ended(model, tracker.Failed, predict.NotCompared, message))
			continue
		}
		if limits.MinAccuracy != nil && len(found.Predictions[model]) > 0 && !c.hasLabels() {
			message := "--min-accuracy cannot be measured: --predict has no row with a label for predictor " + words.Some(c.trial.Predictors, 3)
			failed = append(failed, report.Ended(model, tracker.Error, predict.GateDoesNotFit, message))
		}
	}
	return failed
}

// hasLabels reports whether the copy is asked, and only with requests of which some have a label.
func (c *Copy) hasLabels() bool {
	for _, predictor := range c.trial.Predictors {
		if check, asked := c.checks.Of(predictor); asked && !check.HasLabels() {
			return false
		}
	}
	return len(c.checks) > 0
}
