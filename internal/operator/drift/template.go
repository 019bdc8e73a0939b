package drift

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"example.com/kubectl-seldon/internal/fieldpath"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/sdep"
)

// compareTemplate compares a workload with a pod template.
func compareTemplate(w *sdep.Workload, template *corev1.PodTemplateSpec, operator Version) *comparison {
	c := &comparison{Workload: w, operator: operator, template: template, assumed: map[string]assumption{}}
	want, got := w.Component.Spec.DeepCopy(), template.Spec.DeepCopy()
	c.metadata(template)
	if w.HasExecutor {
		c.executor(got)
	}
	c.containers(want, got)
	c.downloads(want, got)
	c.volumes(want, got)
	c.podFields(want, got)
	kube.DefaultPod(want)
	kube.DefaultPod(got)
	// The template's differences name the cause most directly, so they come before the record's.
	c.differences = distinct(append(fieldpath.Diff("spec", want, got), c.differences...))
	return c
}

func distinct(all []fieldpath.Difference) []fieldpath.Difference {
	seen := map[string]bool{}
	return slices.DeleteFunc(all, func(d fieldpath.Difference) bool {
		repeated := seen[d.Path]
		seen[d.Path] = true
		return repeated
	})
}

func (c *comparison) podFields(want, got *corev1.PodSpec) {
	if want.TerminationGracePeriodSeconds == nil {
		want.TerminationGracePeriodSeconds = new(sdep.GracePeriodSeconds)
	}
	c.serviceAccount(want, got)

	const path = "spec.securityContext"
	onlyUser := got.SecurityContext == nil ||
		reflect.DeepEqual(*got.SecurityContext, corev1.PodSecurityContext{RunAsUser: got.SecurityContext.RunAsUser})
	switch {
	case !onlyUser || reflect.DeepEqual(want.SecurityContext, got.SecurityContext):
		return
	case want.SecurityContext == nil:
		c.assume(path, "", c.hasRecord() || isStockUser(got.SecurityContext))
	case c.recorded || c.operator.Before(17, 0):
		if reflect.DeepEqual(*want.SecurityContext, corev1.PodSecurityContext{}) && got.SecurityContext == nil {
			break
		}
		c.assume(path, want.SecurityContext.String(), true)
		c.notes = append(c.notes, "the pod's securityContext is not applied: operators before 1.17.0 replace it")
	default:
		return
	}
	want.SecurityContext, got.SecurityContext = nil, nil
}

func (c *comparison) serviceAccount(want, got *corev1.PodSpec) {
	name := cmp.Or(want.ServiceAccountName, want.DeprecatedServiceAccount)
	found := cmp.Or(got.ServiceAccountName, got.DeprecatedServiceAccount)
	override := ""
	switch c.Role {
	case sdep.RunsExecutor:
		name = found // a setting of the operator
	case sdep.RunsExplainer:
		override = c.Predictor.Explainer.ServiceAccountName
	case sdep.RunsModels:
		for n := range c.Predictor.Graph.All() {
			if n.IsPrepackaged() && sdep.Container(want.Containers, n.Name) != nil {
				override = cmp.Or(n.ServiceAccountName, override)
			}
		}
	}
	// Early operators use a model's account only to find its credentials.
	if ignored := found == name && (c.recorded || c.operator.Before(13, 0)); override != "" && !ignored {
		name = override
	}
	want.ServiceAccountName, want.DeprecatedServiceAccount = name, ""
	got.ServiceAccountName, got.DeprecatedServiceAccount = found, ""
}

func (c *comparison) volumes(want, got *corev1.PodSpec) {
	const path = "spec.volumes"
	required := c.requiredVolumes(want)
	for _, volume := range required {
		if found := findVolume(got.Volumes, volume.Name); found != nil {
			kube.DefaultVolume(found)
			kube.DefaultVolume(&volume)
			c.differences = append(c.differences, fieldpath.Diff(fieldpath.Key(path, volume.Name), volume, *found)...)
		} else {
			c.differs(fieldpath.Key(path, volume.Name), "a volume", "")
		}
	}
	got.Volumes = withoutAdditions(c, path, want.Volumes, got.Volumes, func(v corev1.Volume) string { return v.Name },
		func(v corev1.Volume) bool {
			switch {
			case findVolume(required, v.Name) != nil:
				return true
			case v.Name == sdep.PodInfoVolume, v.Name == "podinfo" && c.operator.Before(3, 0):
				return v.DownwardAPI != nil && len(v.DownwardAPI.Items) == 1 && v.DownwardAPI.Items[0].Path == "annotations"
			case v.Name == sdep.CredentialsVolume:
				return v.Secret != nil && len(c.Downloads()) > 0
			default:
				return v.EmptyDir != nil &&
					slices.ContainsFunc(c.Downloads(), func(d sdep.Download) bool { return v.Name == sdep.ModelVolume(d.Container) })
			}
		})
}

// requiredVolumes are the additions that come from a field of the spec.
func (c *comparison) requiredVolumes(want *corev1.PodSpec) []corev1.Volume {
	var all []corev1.Volume
	if secret := c.certSecret(); secret != "" {
		all = append(all, corev1.Volume{Name: sdep.CertVolume,
			VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: secret}}})
	}
	for _, d := range c.Downloads() {
		rest, onClaim := strings.CutPrefix(d.URI, sdep.ClaimScheme)
		_, skipped := c.assumed[initializerPath(d)+".args"]
		if onClaim && !skipped && sdep.Container(want.InitContainers, d.Initializer()) == nil {
			claim, _, _ := strings.Cut(rest, "/")
			all = append(all, corev1.Volume{Name: sdep.ClaimVolume,
				VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim}}})
		}
	}
	return all
}

// certSecret returns the certificate that this pod mounts: the executor's own pod does, and the graph's root's.
func (c *comparison) certSecret() string {
	p := c.Predictor
	holdsRoot := c.Role == sdep.RunsModels && !p.HasNoExecutor() && sdep.Container(c.Component.Spec.Containers, p.Graph.Name) != nil
	if p.SSL == nil || !holdsRoot && c.Role != sdep.RunsExecutor {
		return ""
	}
	return p.SSL.CertSecretName
}

func findVolume(volumes []corev1.Volume, name string) *corev1.Volume {
	if i := slices.IndexFunc(volumes, func(v corev1.Volume) bool { return v.Name == name }); i >= 0 {
		return &volumes[i]
	}
	return nil
}
