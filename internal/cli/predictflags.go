package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"

	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/predict"
	"example.com/kubectl-seldon/internal/rollout"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/pkg/wait"
)

var predictFlagNames = []string{"predict", "predict-expect", "predict-tolerance", "predict-timeout"}

// predictFlags say what to ask new pods.
type predictFlags struct {
	requestFiles, expectFiles []string
	tolerance                 float64
	answerTimeout             time.Duration
	// read has the files that have been read.
	read []string
}

func (f *predictFlags) addTo(s *pflag.FlagSet) {
	s.StringArrayVar(&f.requestFiles, "predict", nil, "Send the JSON request in `[NAME=]FILE` to every new pod, and fail on a bad answer; repeat it for several models")
	s.StringArrayVar(&f.expectFiles, "predict-expect", nil, "The answer must contain all of the JSON in `[NAME=]FILE`; may be repeated")
	s.Float64Var(&f.tolerance, "predict-tolerance", predict.DefaultTolerance, "How far a number may be from the expected one, as a `fraction` of it")
	s.DurationVar(&f.answerTimeout, "predict-timeout", predict.DefaultTimeout, "How long a model may take to answer")
}

// requests reads the files, unless ctx ends first.
func (f *predictFlags) requests(ctx context.Context, given *pflag.FlagSet) (rollout.Requests, error) {
	switch {
	case len(f.requestFiles) == 0 && slices.ContainsFunc(predictFlagNames, given.Changed):
		return nil, errors.New("the other --predict flags need a request, with --predict")
	case len(f.requestFiles) == 0:
		return nil, nil
	case !(f.tolerance >= 0), f.answerTimeout <= 0: // NaN too
		return nil, errors.New("--predict-tolerance must not be negative, and --predict-timeout must be more than 0")
	}
	bodies, err := f.readFiles(ctx, "--predict", f.requestFiles)
	if err != nil {
		return nil, err
	}
	expected, err := f.readFiles(ctx, "--predict-expect", f.expectFiles)
	if err != nil {
		return nil, err
	}
	requests := rollout.Requests{}
	for _, name := range slices.Concat(slices.Collect(maps.Keys(bodies)), slices.Collect(maps.Keys(expected))) {
		body := cmp.Or(bodies[name], bodies[""])
		if body == "" && name != "" {
			return nil, fmt.Errorf("--predict-expect names %s, for which --predict gives no request", name)
		} else if body != "" {
			requests[name] = &wait.Request{Request: []byte(body), Expect: []byte(cmp.Or(expected[name], expected[""])), Tolerance: f.tolerance, Timeout: f.answerTimeout}
		}
	}
	return requests, nil
}

func (f *predictFlags) readFiles(ctx context.Context, flag string, arguments []string) (map[string]string, error) {
	all := map[string]string{}
	for _, argument := range arguments {
		name, path := splitName(argument)
		if all[name] != "" {
			return nil, fmt.Errorf("%s is given twice for %s", flag, cmp.Or(name, "all models: write NAME=FILE"))
		}
		var content []byte
		read := make(chan error, 1)
		go func() { // it may be a pipe
			var err error
			content, err = predict.ReadFile(path)
			read <- err
		}()
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case err := <-read:
			if err != nil {
				return nil, cmderror.New(status.Usage, "%s: %v", flag, err)
			}
		}
		all[name], f.read = string(content), append(f.read, path)
	}
	return all, nil
}

// splitName takes the whole for a file if there is one, since folders such as date=2026-12-01 are common.
func splitName(argument string) (name, path string) {
	name, path, found := strings.Cut(argument, "=")
	_, err := os.Stat(argument)
	if !found || err == nil || len(validation.IsDNS1123Subdomain(name)) > 0 {
		return "", argument
	}
	return name, path
}
