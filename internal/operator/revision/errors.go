package revision

import (
	"fmt"
	"strings"

	"example.com/kubectl-seldon/internal/words"
)

// An UnknownPredictorError says that the spec has no predictor of the name that was given.
type UnknownPredictorError struct {
	Predictor  string
	Predictors []string
}

func (e *UnknownPredictorError) Error() string {
	return fmt.Sprintf("there is no predictor %q; the spec has: %s", e.Predictor, strings.Join(e.Predictors, ", "))
}

// An AmbiguousError says that the caller must name one of the predictors.
type AmbiguousError struct{ Predictors []string }

func (e *AmbiguousError) Error() string {
	return "it is not clear which predictor is meant: " + strings.Join(e.Predictors, ", ")
}

// A GoneError says that no ReplicaSet is left of the revision. Hash is empty if the one before was asked for.
type GoneError struct{ Predictor, Hash string }

func (e *GoneError) Error() string {
	subject := "the SeldonDeployment"
	if e.Predictor != "" {
		subject = "predictor " + e.Predictor
	}
	if e.Hash == "" {
		return subject + " has no earlier revision: it has never changed, or its old ReplicaSets have been deleted"
	}
	return fmt.Sprintf("%s has no revision %q: the hash is wrong, or its ReplicaSet is gone", subject, e.Hash)
}

// A LeftError says that the revision before was rolled back, and so may be a release that failed.
type LeftError struct {
	Predictor, Hash string
	// Serving is set if it has a ready pod.
	Serving bool
}

func (e *LeftError) Error() string {
	return fmt.Sprintf("the previous revision of predictor %s, %s, was itself rolled back, so it may be a release that failed",
		e.Predictor, e.Hash)
}

// An UnprovenError says that the revision before is not known to have served.
type UnprovenError struct {
	Predictor, Hash string
	Past            Past
}

func (e *UnprovenError) Error() string {
	if e.Past == Unfinished {
		return fmt.Sprintf("no earlier revision of predictor %s has finished its rollout; the previous one is %s", e.Predictor, e.Hash)
	}
	return fmt.Sprintf("it is not known whether the previous revision of predictor %s, %s, has ever served", e.Predictor, e.Hash)
}

// An UnrecoverableError says that no spec was found that is sure to give the revision's pod templates.
type UnrecoverableError struct {
	Predictor, Hash string
	// Paths are where the templates would differ. They hold no values.
	Paths []string
	// Scaling is set if the paths are replica counts or routing, which are part of the template but are never undone.
	Scaling bool
}

func (e *UnrecoverableError) Error() string {
	const shown = 5
	if e.Scaling {
		return fmt.Sprintf("revision %s of predictor %s also differs in %s, and an undo leaves replica counts and traffic as they are",
			e.Hash, e.Predictor, words.Some(e.Paths, shown))
	}
	return fmt.Sprintf("the spec of revision %s of predictor %s could not be recovered at %s",
		e.Hash, e.Predictor, words.Some(e.Paths, shown))
}
