// Package words formats the small phrases that messages share.
package words

import (
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/charmbracelet/x/ansi"
	"k8s.io/apimachinery/pkg/util/duration"
)

// Count returns "1 pod" or "2 pods".
func Count[N int | int32](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Duration returns "0.4s", "14s" or "2m5s".
func Duration(d time.Duration) string {
	if d < 10*time.Second-50*time.Millisecond {
		return strings.TrimSuffix(fmt.Sprintf("%.1f", max(d, 0).Seconds()), ".0") + "s"
	}
	text := d.Round(time.Second).String()
	if strings.HasSuffix(text, "m0s") {
		return strings.TrimSuffix(text, "0s")
	}
	return text
}

// Latency returns "0.4 ms" or "120 ms".
func Latency(d time.Duration) string {
	if ms := d.Seconds() * 1000; ms < 10 {
		return fmt.Sprintf("%.1f ms", ms)
	}
	return fmt.Sprint(d.Milliseconds(), " ms")
}

// Percent returns a fraction as a percentage, with at most three digits.
func Percent(fraction float64) string { return fmt.Sprintf("%.3g%%", 100*fraction) }

// Some joins up to limit items, and counts the rest.
func Some(items []string, limit int) string {
	if len(items) <= limit {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:limit], ", "), len(items)-limit)
}

// Line makes text from the cluster safe to show: one line, with no escape
// sequences, control characters or overrides of the writing direction.
func Line(text string) string {
	if !strings.ContainsFunc(text, isUnsafe) {
		return text
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) {
			return ' '
		}
		return r
	}, Visible(text))
}

// Visible takes out all that Line does, but leaves tabs and the ends of lines.
func Visible(text string) string {
	isDropped := func(r rune) bool { return isUnsafe(r) && !unicode.IsSpace(r) }
	if !strings.ContainsFunc(text, isDropped) {
		return text
	}
	return strings.Map(func(r rune) rune {
		if isDropped(r) {
			return -1
		}
		return r
	}, ansi.Strip(strings.ToValidUTF8(text, "")))
}

func isUnsafe(r rune) bool {
	switch r {
	case '\u2028', '\u2029', unicode.ReplacementChar:
		return true
	case '\u200b', '\u2060', '\ufeff': // these have no width, and so may split a secret unseen
		return true
	}
	return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)
}

// Age is worded as kubectl words it. The cluster's clock may be ahead of ours.
func Age(since, now time.Time) string { return duration.HumanDuration(max(now.Sub(since), 0)) }

// For returns " (for 40s)", or "" if the start is unknown or only a moment ago.
func For(since, now time.Time) string {
	if since.IsZero() || now.Sub(since) < 2*time.Second {
		return ""
	}
	return " (for " + Age(since, now) + ")"
}

// OldPods says how many of a rollout's pods are old.
func OldPods(old, updated int32) string {
	switch total := old + updated; {
	case total == 1:
		return "its 1 pod is old"
	case old == 1:
		return fmt.Sprintf("1 of %d pods is old", total)
	default:
		return fmt.Sprintf("%d of %d pods are old", old, total)
	}
}
