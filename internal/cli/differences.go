package cli

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"example.com/kubectl-seldon/internal/predict"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/internal/rollout"
	"example.com/kubectl-seldon/internal/words"
	"example.com/kubectl-seldon/pkg/status"
)

// differencesNotSaved warns that the file of --save-differences is incomplete. The verdict stands all the same.
const differencesNotSaved status.Reason = "DifferencesNotSaved"

// savingDifferences returns a verb that also writes the file of --save-differences, if there is one. The file is
// emptied first, so that a bad path stops the command early, and an earlier run's lines never pass for this one's.
func (c *command) savingDifferences(ctx context.Context, f *releaseFlags, do verb) verb {
	path := f.trying.differencesFile
	if path == "" {
		return do
	}
	return func(command rollout.Command) (report.Summary, error) {
		if c.isInput(ctx, f, path) {
			return report.Summary{}, fmt.Errorf(
				"--save-differences: %s is a manifest, another input or the trace, and would be overwritten", path)
		}
		if f.apply.IsDryRun() {
			return do(command)
		}
		file, err := createPrivate(path)
		if err != nil {
			return report.Summary{}, fmt.Errorf("--save-differences: %w", err)
		}
		summary, err := do(command)
		c.view.Notice(saveFindings(file, summary.Trials))
		return summary, err
	}
}

// isInput also takes any file of a kustomization's folder for one, since a generator may read it.
func (c *command) isInput(ctx context.Context, f *releaseFlags, path string) bool {
	kubeconfig := c.kube.ToRawKubeConfigLoader().ConfigAccess()
	inputs := slices.Concat(f.read, f.Files, kubeconfig.GetLoadingPrecedence(), []string{kubeconfig.GetExplicitFile(), f.traceFile})
	if slices.ContainsFunc(inputs, func(input string) bool { return sameFile(input, path) }) {
		return true
	}
	return hasOtherContent(path) && (isManifest(ctx, path) || f.Kustomize != "" && isInside(path, f.Kustomize))
}

// hasOtherContent reports whether a regular file has anything but the differences of an earlier run.
func hasOtherContent(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return false
	}
	file, err := os.Open(path) //nolint:gosec // the user names the file
	if err != nil {
		return true
	}
	defer file.Close()
	var first predict.Finding
	err = json.NewDecoder(file).Decode(&first)
	return err != nil || first.Predictor == "" || first.Request == nil
}

func isInside(path, folder string) bool {
	absolute, err := filepath.Abs(path)
	for err == nil && filepath.Dir(absolute) != absolute {
		absolute = filepath.Dir(absolute)
		if sameFile(absolute, folder) {
			return true
		}
	}
	return false
}

// createPrivate returns an empty file that only its owner can read, whatever its mode was.
func createPrivate(path string) (*os.File, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() { // a FIFO would block, and a device keeps its mode
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600) //nolint:gosec // the user names the file
	if err != nil {
		return nil, err
	}
	if err := file.Chmod(0o600); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// saveFindings closes the file, and returns what to tell the user.
func saveFindings(file *os.File, trials []*report.Trial) report.Notice {
	buffered := bufio.NewWriter(file)
	encoder := json.NewEncoder(buffered)
	encoder.SetEscapeHTML(false)
	var count int
	var err error
	for _, t := range trials {
		for _, finding := range t.Findings {
			err = cmp.Or(err, encoder.Encode(finding))
			count++
		}
	}
	if err := cmp.Or(err, buffered.Flush(), file.Close()); err != nil {
		return report.Notice{Reason: differencesNotSaved, Message: "the differences could not be written: " + err.Error()}
	}
	return report.Notice{Message: fmt.Sprintf("saved %s with a failure or a difference in %s", words.Count(count, "request"), file.Name())}
}
