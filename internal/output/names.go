package output

import (
	"cmp"
	"slices"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/report"
	"example.com/kubectl-seldon/internal/words"
)

// names gives every object its namespace once a command is known to cover more than one.
type names struct {
	first   string
	several bool
}

// cover notes namespaces, of which "" stands for all.
func (n *names) cover(namespaces ...string) {
	for _, namespace := range namespaces {
		n.first = cmp.Or(n.first, namespace)
		n.several = n.several || namespace == "" || namespace != n.first
	}
}

func (n *names) coverResults(e Ending) {
	for _, r := range e.Results {
		if r.Namespace != "" {
			n.cover(r.Namespace)
		}
	}
}

func (n *names) of(key kube.Key) string {
	if key.Namespace == "" {
		return key.Label()
	}
	n.cover(key.Namespace)
	if n.several {
		return key.Namespace + "/" + key.Label()
	}
	return key.Label()
}

// count returns "3 SeldonDeployments", or "3 rollouts" if there are other kinds among them.
func (e Ending) count() string {
	noun := sdep.Kind
	if slices.ContainsFunc(e.Results, func(r report.Result) bool { return !r.Key().IsModel() }) {
		noun = "rollout"
	}
	return words.Count(len(e.Results), noun)
}
