package standin

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

const modelPath = "/mnt/models"

// download says where a model comes from, and how it is fetched.
type download struct {
	uri, image, secret string
}

// addInitializer has the model downloaded for c, unless the pod has its own init container for that.
func addInitializer(pod *corev1.PodSpec, c *corev1.Container, d download) {
	name := suffixed(c.Name, "model-initializer")
	if d.uri == "" || containerNamed(pod.InitContainers, name) != nil {
		return
	}
	initializer := corev1.Container{
		Name: name, Image: cmp.Or(d.image, InitializerImage), Args: []string{d.uri, modelPath},
		Resources: corev1.ResourceRequirements{Requests: cpuAndMemory("100m", "100Mi"), Limits: cpuAndMemory("1", "1Gi")},
	}
	setContainerDefaults(&initializer)
	if d.secret != "" {
		secret := &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: d.secret}}
		initializer.EnvFrom = []corev1.EnvFromSource{{SecretRef: secret}}
	}
	if location, ok := strings.CutPrefix(d.uri, "pvc://"); ok {
		claim, folder, _ := strings.Cut(location, "/")
		source := corev1.VolumeMount{Name: "kfserving-pvc-source", MountPath: "/mnt/pvc", ReadOnly: true}
		addVolume(pod, source.Name, corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim},
		})
		initializer.Args[0] = source.MountPath + "/" + folder
		initializer.VolumeMounts = append(initializer.VolumeMounts, source)
		c.VolumeMounts = append(c.VolumeMounts, source)
	}
	target := corev1.VolumeMount{Name: suffixed(c.Name, "provision-location"), MountPath: modelPath}
	addVolume(pod, target.Name, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
	initializer.VolumeMounts = append(initializer.VolumeMounts, target)
	target.ReadOnly = true
	c.VolumeMounts = append(c.VolumeMounts, target)
	pod.InitContainers = append(pod.InitContainers, initializer)
}

func addVolume(pod *corev1.PodSpec, name string, source corev1.VolumeSource) {
	if !slices.ContainsFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == name }) {
		pod.Volumes = append(pod.Volumes, corev1.Volume{Name: name, VolumeSource: source})
	}
}

func cpuAndMemory(cpu, memory string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory)}
}
