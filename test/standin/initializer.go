package standin

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

const modelPath = "/mnt/models"

// addInitializer has the model downloaded for c, unless the pod has its own init container for that.
func addInitializer(pod *corev1.PodSpec, c *corev1.Container, n *node) {
	name := suffixed(c.Name, "model-initializer")
	if n.ModelURI == "" || containerNamed(pod.InitContainers, name) != nil {
		return
	}
	initializer := corev1.Container{
		Name: name, Image: cmp.Or(n.StorageInitializerImage, InitializerImage), Args: []string{n.ModelURI, modelPath},
		Resources: corev1.ResourceRequirements{Requests: cpuAndMemory("100m", "100Mi"), Limits: cpuAndMemory("1", "1Gi")},
	}
	setContainerDefaults(&initializer)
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
