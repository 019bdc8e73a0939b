package status

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// The kubelet doubles its back-off, for pulls and for restarts, between these bounds.
const (
	firstBackOff   = 10 * time.Second
	longestBackOff = 5 * time.Minute
)

func backOffAfter(failures int32) time.Duration {
	return min(firstBackOff<<min(max(failures-1, 0), 5), longestBackOff)
}

var (
	failedPullReasons = []string{
		"ErrImagePull", "ImagePullBackOff", "RegistryUnavailable", "ImageInspectError", "SignatureValidationFailed",
	}

	// containerd starts every error at a token service with "failed to authorize", a network error too.
	// It words a denial as if the image might be missing.
	notAnAnswer      = regexp.MustCompile(`failed to authorize|https?://\S+|repository does not exist or may require`)
	passingPullError = regexp.MustCompile(
		`(?i)time(d )?out|deadline exceeded|too ?many ?requests|rate limit|qps exceeded|\b(429|5\d\d) [A-Z][a-z]|connection re|dial tcp|\bEOF\b`)
	missingImage = regexp.MustCompile(
		`(?i)not ?found|manifest unknown|name unknown|does not exist|no match for platform|no matching manifest`)
	quotedImage = regexp.MustCompile(`image "([^"]+)"`)
	deniedPull  = regexp.MustCompile(`(?i)denied|unauthorized|forbidden|authoriz|authentication`)
)

func isFailedPull(e *corev1.Event) bool {
	return strings.HasPrefix(e.Message, "Failed to pull image") || e.Message == "Error: ErrImagePull"
}

func isAboutPull(e *corev1.Event) bool {
	return e.Reason == "Pulling" || e.Reason == "Pulled" || e.Reason == "Failed" || strings.HasPrefix(e.Message, "Back-off pulling")
}

// awaitsFirstPull leaves out a container that has had its image. The kubelet drops events after many tries, so its last may be any.
func (c container) awaitsFirstPull() bool {
	return c.pullUnderWay() != nil && c.lastRun().FinishedAt.Time.IsZero() && !strings.HasPrefix(c.waiting().Reason, "CreateContainer")
}

func pullProblem(g *podGroup, c container) *Problem {
	waiting := c.waiting()
	// The error of an image volume is reported on the container that mounts it.
	named := quotedImage.FindStringSubmatch(waiting.Message)
	if named != nil && !strings.Contains(named[1], path.Base(cmp.Or(c.spec.Image, c.Image))) {
		c.Image = named[1]
	}
	p := &Problem{Reason: ImagePull, Message: "image " + c.Image + " cannot be pulled", Details: []string{waiting.Message}}
	switch {
	case waiting.Reason == "InvalidImageName":
		p.Patience, p.Next = AtOnce, "correct the image's name"
	case waiting.Reason == "ErrImageNeverPull":
		p.Patience, p.Next = OneDebounce, "load the image onto the node, or change imagePullPolicy"
		p.Tries = Tries{Needed: c.before != nil && c.before.waiting().Reason == waiting.Reason, LongestGap: configRetry}
	case slices.Contains(failedPullReasons, waiting.Reason):
		p.Tries = pullTries(g, c)
		p.Details[0], p.Vague = pullError(c)
		weighPullError(g, c, p)
		p.Details[0] = strings.TrimPrefix(pullWrappers.ReplaceAllString(p.Details[0], ""), c.Image+": ")
	default:
		return nil
	}
	return p
}

// pullWrappers are what the kubelet and the runtime put before the registry's answer, each with the image's name again.
var pullWrappers = regexp.MustCompile(
	`(?i)^((back-off pulling image|failed to pull (and unpack )?image|failed to resolve reference) "[^"]*": |ErrImagePull: |rpc error: code = \w+ desc = )+`)

// registrySays keeps the image's own name from being taken for the registry's answer.
func registrySays(c container, message string, pattern *regexp.Regexp) bool {
	return pattern.MatchString(notAnAnswer.ReplaceAllString(strings.ReplaceAll(message, c.Image, ""), ""))
}

// pullError finds why a pull failed. While the kubelet backs off, only an event may still say.
func pullError(c container) (message string, vague bool) {
	waiting := c.waiting()
	says := func(pattern *regexp.Regexp) bool { return registrySays(c, waiting.Message, pattern) }
	if waiting.Reason != "ImagePullBackOff" || says(passingPullError) || says(missingImage) || says(deniedPull) {
		return waiting.Message, false
	}
	event := c.events.last(func(e *corev1.Event) bool {
		return strings.HasPrefix(e.Message, "Failed to pull image") && strings.Contains(e.Message, c.Image)
	})
	if event == nil {
		return waiting.Message, true
	}
	return event.Message, false
}

func weighPullError(g *podGroup, c container, p *Problem) {
	says := func(pattern *regexp.Regexp) bool { return registrySays(c, p.Details[0], pattern) }
	lasting := !says(passingPullError) && (says(missingImage) || says(deniedPull))
	if lasting {
		p.Next = "check the image's name and tag, and the pod's imagePullSecrets"
	}
	// Without events, a slow pull that is succeeding looks like a back-off.
	switch seesPulls := g.canRead("Event"); {
	case lasting && seesPulls:
		p.Patience = OneDebounce
		p.Tries.Needed, p.Tries.LongestGap = !says(missingImage), longestBackOff // a pull Secret may be on its way
	case lasting || seesPulls:
		p.Patience = SixDebounces
	default:
		p.Patience = Never
	}
}

// pullTries goes by events, since the status keeps the last error for the whole of a retry.
func pullTries(g *podGroup, c container) Tries {
	var tries Tries
	failures := c.events.where(isFailedPull)
	tries.First, tries.Last = failures.span()
	last := c.events.last(isAboutPull)
	tries.UnderWay = last != nil && (last.Reason == "Pulling" || last.Reason == "Pulled")
	if c.before == nil {
		return tries
	}
	earlier := c.before.events.where(isFailedPull)
	failedBefore := len(earlier) > 0 || slices.Contains(failedPullReasons, c.before.waiting().Reason)
	failedSince := failures.count() > earlier.count()
	tries.Past = failedBefore && !failedSince && !g.history.pulls[containerID{c.pod.UID, c.Name}].failedAgain
	if pulling := c.events.last(reasonIs("Pulling")); pulling != nil && !tries.UnderWay {
		tries.Next = pulling.LastTimestamp.Add(backOffAfter(pulling.Count))
	}
	return tries
}
