package drift

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"example.com/kubectl-seldon/internal/fieldpath"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/sdep"
)

// credentialVariables are what the operator derives from the Secrets of a ServiceAccount.
var credentialVariables = []string{
	"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_ENDPOINT_URL", "AWS_REGION",
	"S3_ENDPOINT", "S3_USE_HTTPS", "S3_VERIFY_SSL", "GOOGLE_APPLICATION_CREDENTIALS",
}

func initializerPath(d sdep.Download) string {
	return fieldpath.Key("spec.initContainers", d.Initializer())
}

// downloads adds to want the init containers that fetch the pod's models.
func (c *comparison) downloads(want, got *corev1.PodSpec) {
	var added []corev1.Container
	for _, d := range c.Downloads() {
		if sdep.Container(want.InitContainers, d.Initializer()) != nil || sdep.Container(added, d.Initializer()) != nil {
			continue // the user's own wins, and so does the first
		}
		found := sdep.Container(got.InitContainers, d.Initializer())
		if found == nil && d.Custom && (c.recorded || c.operator.Before(17, 1)) {
			c.assume(initializerPath(d)+".args", "none", true)
			c.notes = append(c.notes, "the modelUri of "+d.Container+
				" is not downloaded: a custom container gets an initializer only from operator 1.17.1")
			continue
		}
		source := d.URI
		if rest, ok := strings.CutPrefix(source, sdep.ClaimScheme); ok {
			_, path, _ := strings.Cut(rest, "/")
			source = sdep.ClaimPath + path
		}
		initializer := corev1.Container{Name: d.Initializer(), Image: d.InitializerImage, Args: []string{source, sdep.ModelPath}}
		if found != nil {
			c.initializer(d, &initializer, found, cmp.Or(d.ServiceAccountName, want.ServiceAccountName))
		}
		added = append(added, initializer)
	}
	c.ownInitContainers(want, got)
	// Kept apart from the user's own, so that volumes can tell whose an initializer is.
	for _, initializer := range added {
		var found *corev1.Container
		if i := slices.IndexFunc(got.InitContainers, func(ic corev1.Container) bool { return ic.Name == initializer.Name }); i >= 0 {
			found = got.InitContainers[i].DeepCopy()
			kube.DefaultTermination(found)
			got.InitContainers = slices.Delete(got.InitContainers, i, i+1)
		}
		kube.DefaultTermination(&initializer)
		c.differences = append(fieldpath.Diff(fieldpath.Key("spec.initContainers", initializer.Name), &initializer, found), c.differences...)
	}
}

func (c *comparison) ownInitContainers(want, got *corev1.PodSpec) {
	for i := range want.InitContainers {
		if found := sdep.Container(got.InitContainers, want.InitContainers[i].Name); found != nil {
			c.pullPolicy(pair{path: fieldpath.Key("spec.initContainers", found.Name), want: &want.InitContainers[i], got: found, found: found})
		}
	}
}

// initializer takes out of an init container what the operator's settings decide.
func (c *comparison) initializer(d sdep.Download, want, got *corev1.Container, account string) {
	path := initializerPath(d)
	if want.Image == "" {
		c.assume(path+".image", "", c.hasRecord() || c.operator.ships(got.Image, stockInitializer))
		got.Image = ""
	}
	c.assume(path+".resources", "", true) // no field of the spec sets them
	c.assume(path+".env", account, true)  // another account shows in the pod
	want.ImagePullPolicy, got.Resources = corev1.PullIfNotPresent, corev1.ResourceRequirements{}
	got.Env = slices.DeleteFunc(got.Env, func(v corev1.EnvVar) bool { return slices.Contains(credentialVariables, v.Name) })
	got.VolumeMounts = slices.DeleteFunc(got.VolumeMounts, func(m corev1.VolumeMount) bool {
		return m.Name == sdep.ModelVolume(d.Container) || m.Name == sdep.ClaimVolume || m.Name == sdep.CredentialsVolume
	})
	c.secretRef(path, d.EnvSecretRefName, want, got)
}

// secretRef asks for envSecretRefName. Without one, the operator's settings may name a Secret.
func (c *comparison) secretRef(path, secret string, want, got *corev1.Container) {
	if secret != "" {
		want.EnvFrom = []corev1.EnvFromSource{
			{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: secret}}},
		}
	} else if len(got.EnvFrom) == 1 && got.EnvFrom[0].SecretRef != nil {
		c.assume(path+".envFrom", "", c.hasRecord())
		got.EnvFrom = nil
	}
}
