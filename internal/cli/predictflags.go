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
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/predict"
	"example.com/kubectl-seldon/pkg/status"
)

var predictFlagNames = []string{"predict", "predict-expect", "predict-tolerance", "predict-timeout", "predict-path", "label-column"}

// predictFlags say what to ask new pods.
type predictFlags struct {
	requestFiles, expectFiles, paths []string
	tolerance                        float64
	answerTimeout                    time.Duration
	labelColumn                      string
	// read has the files that have been read, and notes says what was passed over in them.
	read, notes []string
}

func (f *predictFlags) addTo(s *pflag.FlagSet) {
	s.StringArrayVar(&f.requestFiles, "predict", nil,
		"Test the model with the requests in `[NAME=]FILE`: JSON, JSON Lines, CSV or TSV rows, a payload log, or a folder of such files. "+
			"A copy gets all the requests, and each new pod gets the first. "+
			"NAME limits the file to one MODEL or MODEL/PREDICTOR. May be repeated")
	s.StringArrayVar(&f.expectFiles, "predict-expect", nil,
		"The expected answers, in `[NAME=]FILE`, paired with the requests by line or by file name. "+
			"Each answer must contain the expected JSON. May be repeated")
	s.StringArrayVar(&f.paths, "predict-path", nil,
		"Post the requests to `[NAME=]PATH`, instead of the protocol's usual path. May be repeated")
	s.StringVar(&f.labelColumn, "label-column", "",
		"The `column` of a CSV or TSV file that has the labels. The column is left out of the requests, and a copy's accuracy is reported")
	s.Float64Var(&f.tolerance, "predict-tolerance", predict.DefaultTolerance,
		"How far a number in an answer may be from the expected or the live number, as a `fraction` of that number")
	s.DurationVar(&f.answerTimeout, "predict-timeout", predict.DefaultTimeout, "How long a model may take to answer one request")
}

// requests reads the files, unless ctx ends first.
func (f *predictFlags) requests(ctx context.Context, given *pflag.FlagSet) (predict.Requests, error) {
	switch {
	case len(f.requestFiles) == 0 && slices.ContainsFunc(predictFlagNames, given.Changed):
		return nil, errors.New("--label-column and the flags that start with --predict- need --predict FILE")
	case len(f.requestFiles) == 0:
		return nil, nil
	case !(f.tolerance >= 0), f.answerTimeout <= 0: // NaN too
		return nil, errors.New("--predict-tolerance must not be negative, and --predict-timeout must be more than 0")
	}
	bodies, err := f.readFiles(ctx, "--predict", f.requestFiles, func(path string) (*predict.Documents, error) {
		return predict.ReadRequests(path, f.labelColumn)
	})
	if err != nil {
		return nil, err
	}
	hasRows := slices.ContainsFunc(slices.Collect(maps.Values(bodies)), (*predict.Documents).HasRows)
	if given.Changed("label-column") && (f.labelColumn == "" || !hasRows) {
		return nil, errors.New("--label-column takes the name of a column, and needs a .csv or .tsv file in --predict")
	}
	expected, err := f.readFiles(ctx, "--predict-expect", f.expectFiles, predict.ReadAnswers)
	if err != nil {
		return nil, err
	}
	paths, err := byName("--predict-path", f.paths, func(path string) (string, error) { return path, nil })
	if err != nil {
		return nil, err
	}
	requests := predict.Requests{}
	for name := range sets.KeySet(bodies).Union(sets.KeySet(expected)).Union(sets.KeySet(paths)) {
		if body := nearest(bodies, name); body != nil {
			cases, err := predict.Pair(body, nearest(expected, name))
			if err != nil {
				return nil, fmt.Errorf("--predict-expect: %w", err)
			}
			requests[name] = predict.Check{Cases: cases, Request: cases[0].Request.Text, Expect: cases[0].Expect.Text,
				Path: nearest(paths, name), Tolerance: f.tolerance, Timeout: f.answerTimeout}
		} else if name != "" && !slices.ContainsFunc(slices.Collect(maps.Keys(bodies)), func(other string) bool { return strings.HasPrefix(other, name+"/") }) {
			return nil, fmt.Errorf("--predict gives no request for %s, which another --predict flag names", name)
		}
	}
	return requests, nil
}

// nearest returns what is given for a predictor, or else for its model, or else for all.
func nearest[T any](given map[string]T, name string) T {
	model, _, _ := strings.Cut(name, "/")
	for _, name := range []string{name, model} {
		if value, ok := given[name]; ok {
			return value
		}
	}
	return given[""]
}

// byName reads a flag's arguments, each of which may start with NAME=.
func byName[T any](flag string, arguments []string, read func(string) (T, error)) (map[string]T, error) {
	all := map[string]T{}
	for _, argument := range arguments {
		name, rest := splitName(argument)
		if _, given := all[name]; given {
			return nil, fmt.Errorf("%s is given twice for %s", flag, cmp.Or(name, "all models: put NAME= before each"))
		}
		value, err := read(rest)
		if err != nil {
			return nil, err
		}
		all[name] = value
	}
	return all, nil
}

type documentReader func(path string) (*predict.Documents, error)

func (f *predictFlags) readFiles(
	ctx context.Context, flag string, arguments []string, readPath documentReader,
) (map[string]*predict.Documents, error) {
	return byName(flag, arguments, func(path string) (*predict.Documents, error) {
		var content *predict.Documents
		read := make(chan error, 1)
		go func() { // it may be a pipe
			var err error
			content, err = readPath(path)
			read <- err
		}()
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case err := <-read:
			if err != nil {
				return nil, cmderror.New(status.Usage, "%s: %v", flag, err)
			}
			f.read = append(f.read, content.Files...)
			f.notes = append(f.notes, content.Notes...)
			return content, nil
		}
	})
}

// splitName takes the whole for a file if there is one, since folders such as date=2026-12-01 are common.
func splitName(argument string) (name, path string) {
	name, path, found := strings.Cut(argument, "=")
	_, err := os.Stat(argument)
	if !found || err == nil || len(validation.IsDNS1123Subdomain(strings.Replace(name, "/", ".", 1))) > 0 {
		return "", argument
	}
	return name, path
}
