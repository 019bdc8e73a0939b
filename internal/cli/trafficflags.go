package cli

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/utils/ptr"

	"example.com/kubectl-seldon/internal/traffic/judge"
)

// trafficFlags are the limits on what callers get.
type trafficFlags struct {
	maxErrorRate string
	minRequests  int
	maxSlowdown  float64
	// canary is for how long one serves. It implies the limits.
	canary time.Duration
	// comparesCopy is set if --max-slowdown is about a copy's answers, and so needs no callers.
	comparesCopy bool
}

func (f *trafficFlags) addTo(s *pflag.FlagSet, hasCallers bool) {
	if !hasCallers {
		s.Float64Var(&f.maxSlowdown, "max-slowdown", 0,
			"Fail if the copy's median latency is more than this `factor` times the live model's, and at least 10 ms higher. Implies --compare")
		return
	}
	s.StringVar(&f.maxErrorRate, "max-error-rate", "",
		"Fail if more than this `percent` of callers' requests to the new pods get a server error, such as 1%. "+
			"With --canary, the limit is 0 unless you give one")
	s.IntVar(&f.minRequests, "min-requests", judge.DefaultMinRequests,
		"The `number` of requests that callers must send to the new pods. With fewer, the wait ends as NoTraffic")
	s.Float64Var(&f.maxSlowdown, "max-slowdown", 0,
		"Fail if the new pods' latency is more than this `factor` times the old pods', and at least 10 ms higher. "+
			"Applies to a copy's test requests and, with --max-error-rate or --canary, to callers' requests")
}

// limits returns the recorded ones, which may be nil, with the flags that were given. It returns nil if callers are not judged.
func (f *trafficFlags) limits(given *pflag.FlagSet, recorded *judge.Limits) (*judge.Limits, error) {
	judgesCallers := recorded != nil || f.canary > 0 || given.Changed("max-error-rate")
	switch {
	case given.Changed("max-slowdown") && !(f.maxSlowdown >= 1): // NaN too
		return nil, errors.New("--max-slowdown takes a factor of 1 or more, such as 1.5")
	case given.Changed("min-requests") && (!judgesCallers || f.minRequests < 1):
		return nil, errors.New("--min-requests takes a number of 1 or more, and needs --max-error-rate or --canary")
	case given.Changed("max-slowdown") && !judgesCallers && !f.comparesCopy:
		return nil, errors.New("--max-slowdown needs requests to measure: " +
			"a copy's, with --try-first and --predict, or callers', with --max-error-rate or --canary")
	case !judgesCallers:
		return nil, nil
	}
	limits := ptr.Deref(recorded, judge.Limits{MinRequests: f.minRequests})
	if given.Changed("min-requests") {
		limits.MinRequests = f.minRequests
	}
	if given.Changed("max-slowdown") {
		limits.MaxSlowdown = f.maxSlowdown
	}
	if !given.Changed("max-error-rate") {
		return &limits, nil
	}
	percent, err := parsePercent("max-error-rate", f.maxErrorRate, "1%")
	if err == nil && percent > 0 && !strings.HasSuffix(f.maxErrorRate, "%") { // 0.01 may be meant as a fraction
		return nil, fmt.Errorf("--max-error-rate takes a percentage with its sign, such as 1%%, not %q", f.maxErrorRate)
	}
	limits.MaxErrorRate = percent / 100
	return &limits, err
}

func parsePercent(flag, text, example string) (float64, error) {
	percent, err := strconv.ParseFloat(strings.TrimSpace(strings.TrimSuffix(text, "%")), 64)
	if err != nil || !(percent >= 0 && percent <= 100) {
		return 0, fmt.Errorf("--%s takes a percentage from 0 to 100, such as %s, not %q", flag, example, text)
	}
	return percent, nil
}
