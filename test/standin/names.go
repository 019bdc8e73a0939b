package standin

import (
	"cmp"
	"crypto/md5"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	labelApp        = "seldon-app"
	labelID         = "seldon-deployment-id"
	labelManagedBy  = "app.kubernetes.io/managed-by"
	labelHasEngine  = "seldon-deployment-contains-svcorch"
	labelController = "seldon.io/controller-id"
	managedBy       = "seldon-core"
)

var typeLabels = map[string]string{
	"MODEL":              "seldon.io/model",
	"ROUTER":             "seldon.io/router",
	"COMBINER":           "seldon.io/combiner",
	"TRANSFORMER":        "seldon.io/transformer",
	"OUTPUT_TRANSFORMER": "seldon.io/output-transformer",
}

// objectName joins the parts, and hashes a result that is too long for a label.
func objectName(parts ...string) string {
	name := strings.Join(parts, "-")
	if len(name) > validation.DNS1123LabelMaxLength {
		return fmt.Sprintf("seldon-%x", md5.Sum([]byte(name)))
	}
	return name
}

// suffixed names a container or volume after another one. These names are cut, not hashed.
func suffixed(name, suffix string) string {
	name += "-" + suffix
	return strings.TrimSuffix(name[:min(len(name), validation.DNS1123LabelMaxLength)], "-")
}

func (r *renderer) idLabel() map[string]string {
	return map[string]string{labelID: objectName(r.sdep.Name)}
}

func (r *renderer) componentName(p *predictor, index int) string {
	c := p.ComponentSpecs[index]
	var containers []string
	for _, container := range c.Spec.Containers {
		containers = append(containers, container.Name)
	}
	return objectName(r.sdep.Name, p.Name, strconv.Itoa(index), cmp.Or(c.Metadata.Name, strings.Join(containers, "-")))
}

func (r *renderer) predictorService(p *predictor) string {
	return cmp.Or(p.Annotations["seldon.io/svc-name"], objectName(r.sdep.Name, p.Name))
}

func (r *renderer) nodeService(p *predictor, n *node) string {
	return objectName(r.sdep.Name, p.Name, strings.ReplaceAll(n.Name, ".", "-"))
}

func (r *renderer) host(service string) string {
	return service + "." + r.sdep.Namespace + ".svc.cluster.local"
}

// merged returns a new map in which later values win.
func merged(layers ...map[string]string) map[string]string {
	result := map[string]string{}
	for _, layer := range layers {
		maps.Copy(result, layer)
	}
	return result
}
