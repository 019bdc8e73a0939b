package standin

import (
	"errors"
	"slices"
	"strings"
)

var errUnsupported = errors.New("the sandbox's stand-in operator does not support this, so use a real operator (SELDON_OPERATOR)")

// pythonServers are the prepackaged servers that differ only in their image.
var pythonServers = []string{"SKLEARN_SERVER", "XGBOOST_SERVER", "MLFLOW_SERVER"}

// unsupported names a part of the predictor that no test on the sandbox needs, or returns "".
// Ignoring it instead would look like drift, or let a test pass on Deployments that no operator makes.
func (r *renderer) unsupported(p *predictor) string {
	switch {
	case p.Explainer != nil && p.Explainer.Type != "":
		return "explainer"
	case p.Shadow:
		return "shadow"
	}
	for _, c := range p.ComponentSpecs {
		switch {
		case c.KedaSpec != nil:
			return "kedaSpec"
		case c.PDBSpec != nil:
			return "pdbSpec"
		case c.HPASpec != nil && len(c.HPASpec.Metrics)+len(c.HPASpec.MetricsV2) > 0:
			return "hpaSpec metrics"
		}
	}
	for _, n := range p.Graph.nodes() {
		switch {
		case n.prepackaged() && (r.protocol() != "seldon" || !slices.Contains(pythonServers, n.Implementation)):
			return n.Implementation + " with the protocol " + r.protocol()
		case strings.HasPrefix(n.ModelURI, "pvc://"):
			return "a pvc:// modelUri"
		case n.EnvSecretRefName != "":
			return "envSecretRefName"
		}
	}
	return ""
}
