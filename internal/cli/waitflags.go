package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/pkg/status"
)

// waitFlags are the flags of every verb that waits.
type waitFlags struct {
	// set has those that make no sense without a wait.
	set *pflag.FlagSet
	// warnings are those that --fail-on takes.
	warnings []status.Reason
	predictFlags
	trafficFlags
	viewFlags

	timeout, stallTimeout, debounce, stableFor time.Duration
	maxRestarts                                int32
	failFast, ignoreTerminating                bool
	ignoreFields, failOn                       []string
	traceFile                                  string
	showEnvValues                              bool
}

func (f *waitFlags) addTo(cmd *cobra.Command, failOn []status.Reason) {
	f.warnings = failOn
	var warnings []string
	for _, w := range failOn {
		warnings = append(warnings, string(w))
	}
	s := pflag.NewFlagSet("waiting", pflag.ContinueOnError)
	s.DurationVar(&f.timeout, "timeout", 0, "Give up after this long, counted from the start of the command; 0 means no limit")
	s.DurationVar(&f.stallTimeout, "stall-timeout", tracker.DefaultStallTimeout,
		"Give up after this long without progress; 0 means no limit")
	s.DurationVar(&f.debounce, "debounce", tracker.DefaultDebounce,
		"How long an error that may be temporary must last before the wait fails")
	s.DurationVar(&f.stableFor, "stable-for", 0, "After the rollout, keep watching for this long, and pass only if the pods stay ready")
	s.Int32Var(&f.maxRestarts, "max-restarts", status.DefaultMaxRestarts,
		"The `number` of restarts of one container that counts as a crash loop")
	s.BoolVar(&f.failFast, "fail-fast", true, "End the wait at the first failure. With --fail-fast=false, keep waiting until a timeout")
	s.BoolVar(&f.ignoreTerminating, "ignore-terminating", false, "Do not wait for old pods that are already shutting down")
	s.StringArrayVar(&f.ignoreFields, "ignore-field", nil,
		"Do not wait for the field at this `path` to match the spec. "+
			"Copy the path from the message that names the difference. May be repeated")
	s.StringSliceVar(&f.failOn, "fail-on", nil,
		"Fail on these `warnings`, before anything is written if possible: "+strings.Join(warnings, ", "))
	s.BoolVar(&f.verbose, "verbose", false, "Print every step as plain text, including the state that the operator reports")
	f.trafficFlags.addTo(s, cmd.Name() != "try")
	f.replay = cmd.Name() == "replay"
	if !f.replay {
		s.BoolVar(&f.logs, "logs", false, "Stream the logs of new pods until they are ready")
		s.StringVar(&f.traceFile, "trace-file", "", "Record the waits in this `file`, for kubectl seldon replay")
		f.predictFlags.addTo(s)
	}
	cmd.Flags().AddFlagSet(s)
	f.set = s
	cmd.Flags().StringVarP(&f.format, "output", "o", "",
		"The output `format`: plain or json. By default, a terminal gets the live view, and a pipe gets plain")
	cmd.Flags().BoolVar(&f.showEnvValues, "show-env-values", false,
		"Show the values of environment variables and other secrets, in the output and in a trace")
	completeWith(cmd, "fail-on", warnings...)
}

// refuse is for a command that does not wait: a flag that is passed over would let its user believe that it had.
func (f *waitFlags) refuse(needs string, but ...string) error {
	var err error
	f.set.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed && !slices.Contains(but, flag.Name) {
			err = cmderror.New(status.Usage, "--%s only applies to a wait, so it needs %s", flag.Name, needs)
		}
	})
	return err
}

func (f *waitFlags) failOnReasons() (reasons []status.Reason) {
	for _, name := range f.failOn {
		reasons = append(reasons, status.Reason(name))
	}
	return reasons
}

// options returns base with the flags that were given.
func (f *waitFlags) options(base tracker.Options) (tracker.Options, error) {
	o := base
	orNone := func(d time.Duration) time.Duration {
		if d == 0 {
			return tracker.None
		}
		return d
	}
	for name, set := range map[string]func(){
		"timeout":            func() { o.Timeout = f.timeout },
		"stall-timeout":      func() { o.StallTimeout = orNone(f.stallTimeout) },
		"debounce":           func() { o.Debounce = orNone(f.debounce) },
		"stable-for":         func() { o.StableFor = f.stableFor },
		"max-restarts":       func() { o.MaxRestarts = f.maxRestarts },
		"fail-fast":          func() { o.NoFailFast = !f.failFast },
		"ignore-terminating": func() { o.IgnoreTerminating = f.ignoreTerminating },
		"ignore-field":       func() { o.IgnoreFields = f.ignoreFields },
		"fail-on":            func() { o.FailOn = f.failOnReasons() },
	} {
		if f.set.Lookup(name).Changed {
			set()
		}
	}
	o.ShowEnvValues = f.showEnvValues
	switch {
	case f.format != "" && f.format != formatPlain && f.format != formatJSON:
		return o, fmt.Errorf("the output of a wait is plain or json, not %q", f.format)
	case f.debounce < 0 || f.stallTimeout < 0:
		return o, errors.New("a duration must not be negative")
	case f.maxRestarts < 1:
		return o, errors.New("--max-restarts must be at least 1")
	}
	for _, reason := range o.FailOn {
		if !slices.Contains(f.warnings, reason) {
			return o, fmt.Errorf("%q is not a warning; the warnings are %v", reason, f.warnings)
		}
	}
	var err error
	if o.Traffic, err = f.limits(f.set, base.Traffic); err != nil {
		return o, err
	}
	checked := o
	checked.FailOn = nil // a Tracker knows only the warnings of a wait
	return o, checked.Validate()
}
