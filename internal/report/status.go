package report

import (
	"time"

	"example.com/kubectl-seldon/internal/tracker"
	"example.com/kubectl-seldon/pkg/status"
)

// A Row is one SeldonDeployment as it stands. Its Update has a Result.
type Row struct {
	tracker.Update
	Created time.Time
	// SinceServing leads from the revisions that serve to the spec. It is empty if they are the same.
	SinceServing []status.Change
	// Undo is as in Result.
	Undo string
}

// A Revision is one of a predictor's, with secrets masked.
type Revision struct {
	Predictor string    `json:"predictor"`
	Hash      string    `json:"hash"`
	Created   time.Time `json:"created"`
	Pods      int32     `json:"pods"`
	Ready     int32     `json:"ready"`
	Wanted    bool      `json:"wanted"`
	Serving   bool      `json:"serving"`
	// Past is served, unfinished or unknown.
	Past        string   `json:"past"`
	Models      []string `json:"models"`
	Unrecovered []string `json:"unrecovered"`
	// Return is set if the revision was in use before, and Returned is when it came back, if that is known.
	Return   bool      `json:"return,omitempty"`
	Returned time.Time `json:"returned,omitzero"`
	// GoneBackFrom is set if what followed was such a return.
	GoneBackFrom bool `json:"goneBackFrom,omitempty"`
	// Changes lead to it from the revision before.
	Changes []status.Change `json:"changes"`
}
