// Package podconfig finds the ConfigMaps, Secrets, ServiceAccounts and claims that pods refer to, and what an apply changes in them.
package podconfig

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"example.com/kubectl-seldon/internal/operator/sdep"
)

// The kinds that are referred to.
const (
	ConfigMap      = "ConfigMap"
	Secret         = "Secret"
	ServiceAccount = "ServiceAccount"
	Claim          = "PersistentVolumeClaim"
)

// Is reports whether an object is a ConfigMap or a Secret.
func Is(object *unstructured.Unstructured) bool {
	return object.GetAPIVersion() == "v1" && (object.GetKind() == ConfigMap || object.GetKind() == Secret)
}

// A Reference is a pod's use of an object in its namespace.
type Reference struct {
	Kind, Name string
	// Keys are the ones that are read. With none, all are.
	Keys     []string
	Optional bool
	// Unread is set where the pod needs the object, but its containers never see the content.
	Unread bool
	// Mounted is set for files, which the kubelet keeps up to date. Variables are read once, as a container starts.
	Mounted bool
}

// Uses reports whether the reference needs any of these keys of the object.
func (r Reference) Uses(object *unstructured.Unstructured, keys []string) bool {
	return r.Kind == object.GetKind() && r.Name == object.GetName() &&
		slices.ContainsFunc(keys, func(key string) bool { return len(r.Keys) == 0 || slices.Contains(r.Keys, key) })
}

// KeysRead returns those among some keys of a ConfigMap or Secret that the containers of a model or workload read.
func KeysRead(reader, config *unstructured.Unstructured, keys []string) []string {
	if reader.GetNamespace() != config.GetNamespace() {
		return nil
	}
	references := OfObject(reader)
	return slices.DeleteFunc(slices.Clone(keys), func(key string) bool {
		return !slices.ContainsFunc(references, func(r Reference) bool { return !r.Unread && r.Uses(config, []string{key}) })
	})
}

// OnePerObject merges the references through which containers read ConfigMaps and Secrets, and drops the others.
func OnePerObject(all []Reference) (merged []Reference) {
	for _, r := range all {
		if r.Unread || r.Kind != ConfigMap && r.Kind != Secret {
			continue
		}
		i := slices.IndexFunc(merged, func(m Reference) bool { return m.Kind == r.Kind && m.Name == r.Name })
		if i < 0 {
			merged = append(merged, r)
			continue
		}
		m := &merged[i]
		m.Optional = m.Optional && r.Optional
		if len(m.Keys) == 0 || len(r.Keys) == 0 {
			m.Keys = nil
		} else {
			m.Keys = slices.Concat(m.Keys, r.Keys)
		}
	}
	return merged
}

type references []Reference

func (all *references) add(r Reference) {
	if r.Name != "" {
		*all = append(*all, r)
	}
}

// OfObject returns the references of a SeldonDeployment's pods, or of another workload's. A spec that cannot be read has none.
func OfObject(object *unstructured.Unstructured) (all []Reference) {
	if !sdep.Is(object) {
		var pod corev1.PodSpec
		template, _, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", "template", "spec")
		_ = sdep.Convert(template, &pod)
		return ofPod(&pod)
	}
	if s, err := sdep.Decode(object); err == nil {
		for _, w := range s.Workloads() {
			all = append(all, Of(w)...)
		}
	}
	return all
}

// Of returns the references of one Deployment's pods, including those that the operator adds for the spec.
func Of(w *sdep.Workload) []Reference {
	all := ofPod(&w.Component.Spec)
	for _, container := range w.Component.Spec.Containers {
		if node := w.Predictor.Node(container.Name); node != nil {
			all.addModel(node.Model)
		}
	}
	if w.HasExecutor {
		all.addVariables(w.Predictor.Executor.Env)
	}
	if w.Role == sdep.RunsExplainer {
		all.addModel(w.Predictor.Explainer.Model)
	} else if ssl := w.Predictor.SSL; ssl != nil {
		all.add(Reference{Kind: Secret, Name: ssl.CertSecretName, Mounted: true})
	}
	return all
}

// OfPod returns the references of one pod.
func OfPod(pod *corev1.PodSpec) []Reference { return ofPod(pod) }

func ofPod(pod *corev1.PodSpec) (all references) {
	all.add(Reference{Kind: ServiceAccount, Name: pod.ServiceAccountName})
	for _, secret := range pod.ImagePullSecrets {
		all.add(Reference{Kind: Secret, Name: secret.Name, Unread: true})
	}
	for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
		all = append(all, Variables(&container)...)
	}
	variables := len(all)
	for _, volume := range pod.Volumes {
		all.addVolume(volume)
	}
	for i := variables; i < len(all); i++ {
		all[i].Mounted = true
	}
	return all
}

// Variables returns the references that a container reads once, as it starts.
func Variables(container *corev1.Container) []Reference {
	var all references
	all.addVariables(container.Env)
	all.addSources(container.EnvFrom)
	return all
}

func (all *references) addModel(model sdep.Model) {
	all.add(Reference{Kind: Secret, Name: model.EnvSecretRefName})
	all.add(Reference{Kind: ServiceAccount, Name: model.ServiceAccountName})
	if path, onClaim := strings.CutPrefix(model.URI, sdep.ClaimScheme); onClaim {
		claim, _, _ := strings.Cut(path, "/")
		all.add(Reference{Kind: Claim, Name: claim})
	}
}

func (all *references) addRead(kind, name string, optional *bool, keys ...string) {
	all.add(Reference{Kind: kind, Name: name, Keys: keys, Optional: ptr.Deref(optional, false)})
}

func (all *references) addVariables(variables []corev1.EnvVar) {
	for _, variable := range variables {
		from := ptr.Deref(variable.ValueFrom, corev1.EnvVarSource{})
		if ref := from.ConfigMapKeyRef; ref != nil {
			all.addRead(ConfigMap, ref.Name, ref.Optional, ref.Key)
		}
		if ref := from.SecretKeyRef; ref != nil {
			all.addRead(Secret, ref.Name, ref.Optional, ref.Key)
		}
	}
}

func (all *references) addSources(sources []corev1.EnvFromSource) {
	for _, source := range sources {
		if ref := source.ConfigMapRef; ref != nil {
			all.addRead(ConfigMap, ref.Name, ref.Optional)
		}
		if ref := source.SecretRef; ref != nil {
			all.addRead(Secret, ref.Name, ref.Optional)
		}
	}
}

func (all *references) addVolume(volume corev1.Volume) {
	if v := volume.PersistentVolumeClaim; v != nil {
		all.add(Reference{Kind: Claim, Name: v.ClaimName})
	}
	if v := volume.ConfigMap; v != nil {
		all.addRead(ConfigMap, v.Name, v.Optional, keysOf(v.Items)...)
	}
	if v := volume.Secret; v != nil {
		all.addRead(Secret, v.SecretName, v.Optional, keysOf(v.Items)...)
	}
	for _, source := range ptr.Deref(volume.Projected, corev1.ProjectedVolumeSource{}).Sources {
		if v := source.ConfigMap; v != nil {
			all.addRead(ConfigMap, v.Name, v.Optional, keysOf(v.Items)...)
		}
		if v := source.Secret; v != nil {
			all.addRead(Secret, v.Name, v.Optional, keysOf(v.Items)...)
		}
	}
}

func keysOf(items []corev1.KeyToPath) (keys []string) {
	for _, item := range items {
		keys = append(keys, item.Key)
	}
	return keys
}
