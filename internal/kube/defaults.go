package kube

import (
	"cmp"
	"reflect"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// DefaultPod fills in what the API server would. Its own defaulting
// code is not published as a library.
func DefaultPod(pod *corev1.PodSpec) {
	pod.RestartPolicy = cmp.Or(pod.RestartPolicy, corev1.RestartPolicyAlways)
	pod.DNSPolicy = cmp.Or(pod.DNSPolicy, corev1.DNSClusterFirst)
	pod.SchedulerName = cmp.Or(pod.SchedulerName, corev1.DefaultSchedulerName)
	pod.SecurityContext = cmp.Or(pod.SecurityContext, &corev1.PodSecurityContext{})
	for i := range pod.Volumes {
		DefaultVolume(&pod.Volumes[i])
	}
	for _, containers := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
		for i := range containers {
			applyContainerDefaults(&containers[i], pod.HostNetwork)
		}
	}
}

func applyContainerDefaults(c *corev1.Container, hostNetwork bool) {
	DefaultTermination(c)
	for i := range c.Ports {
		port := &c.Ports[i]
		port.Protocol = cmp.Or(port.Protocol, corev1.ProtocolTCP)
		if hostNetwork {
			port.HostPort = cmp.Or(port.HostPort, port.ContainerPort)
		}
	}
	for _, v := range c.Env {
		if v.ValueFrom != nil {
			applyFieldRefDefaults(v.ValueFrom.FieldRef)
			if file := v.ValueFrom.FileKeyRef; file != nil {
				file.Optional = cmp.Or(file.Optional, ptr.To(false))
			}
		}
	}
	for _, probe := range []*corev1.Probe{c.ReadinessProbe, c.LivenessProbe, c.StartupProbe} {
		if probe == nil {
			continue
		}
		probe.TimeoutSeconds = cmp.Or(probe.TimeoutSeconds, 1)
		probe.PeriodSeconds = cmp.Or(probe.PeriodSeconds, 10)
		probe.SuccessThreshold = cmp.Or(probe.SuccessThreshold, 1)
		probe.FailureThreshold = cmp.Or(probe.FailureThreshold, 3)
		applyHTTPDefaults(probe.HTTPGet)
		if probe.GRPC != nil {
			probe.GRPC.Service = cmp.Or(probe.GRPC.Service, ptr.To(""))
		}
	}
	if c.Lifecycle != nil {
		for _, hook := range []*corev1.LifecycleHandler{c.Lifecycle.PostStart, c.Lifecycle.PreStop} {
			if hook != nil {
				applyHTTPDefaults(hook.HTTPGet)
			}
		}
	}
}

// DefaultTermination fills in where a container's last message is read from.
func DefaultTermination(c *corev1.Container) {
	c.TerminationMessagePath = cmp.Or(c.TerminationMessagePath, corev1.TerminationMessagePathDefault)
	c.TerminationMessagePolicy = cmp.Or(c.TerminationMessagePolicy, corev1.TerminationMessageReadFile)
}

func applyHTTPDefaults(get *corev1.HTTPGetAction) {
	if get != nil {
		get.Path, get.Scheme = cmp.Or(get.Path, "/"), cmp.Or(get.Scheme, corev1.URISchemeHTTP)
	}
}

func applyFieldRefDefaults(ref *corev1.ObjectFieldSelector) {
	if ref != nil {
		ref.APIVersion = cmp.Or(ref.APIVersion, "v1")
	}
}

// DefaultPullPolicy returns the policy that the API server gives an image.
func DefaultPullPolicy(image string) corev1.PullPolicy {
	name, digest, _ := strings.Cut(image[strings.LastIndexByte(image, '/')+1:], "@")
	if _, tag, _ := strings.Cut(name, ":"); tag == "latest" || tag == "" && digest == "" {
		return corev1.PullAlways
	}
	return corev1.PullIfNotPresent
}

// DefaultVolume is DefaultPod for one volume.
func DefaultVolume(v *corev1.Volume) {
	mode := ptr.To(corev1.SecretVolumeSourceDefaultMode)
	items := func(files []corev1.DownwardAPIVolumeFile) {
		for _, file := range files {
			applyFieldRefDefaults(file.FieldRef)
		}
	}
	switch {
	case reflect.ValueOf(v.VolumeSource).IsZero():
		v.EmptyDir = &corev1.EmptyDirVolumeSource{}
	case v.Secret != nil:
		v.Secret.DefaultMode = cmp.Or(v.Secret.DefaultMode, mode)
	case v.ConfigMap != nil:
		v.ConfigMap.DefaultMode = cmp.Or(v.ConfigMap.DefaultMode, mode)
	case v.DownwardAPI != nil:
		v.DownwardAPI.DefaultMode = cmp.Or(v.DownwardAPI.DefaultMode, mode)
		items(v.DownwardAPI.Items)
	case v.Projected != nil:
		v.Projected.DefaultMode = cmp.Or(v.Projected.DefaultMode, mode)
		for _, source := range v.Projected.Sources {
			if source.DownwardAPI != nil {
				items(source.DownwardAPI.Items)
			}
			if certificate := source.PodCertificate; certificate != nil {
				certificate.MaxExpirationSeconds = cmp.Or(certificate.MaxExpirationSeconds, ptr.To[int32](86400))
			}
			if token := source.ServiceAccountToken; token != nil {
				token.ExpirationSeconds = cmp.Or(token.ExpirationSeconds, ptr.To[int64](3600))
			}
		}
	case v.HostPath != nil:
		v.HostPath.Type = cmp.Or(v.HostPath.Type, ptr.To(corev1.HostPathUnset))
	case v.Ephemeral != nil && v.Ephemeral.VolumeClaimTemplate != nil:
		claim := &v.Ephemeral.VolumeClaimTemplate.Spec
		claim.VolumeMode = cmp.Or(claim.VolumeMode, ptr.To(corev1.PersistentVolumeFilesystem))
	case v.ScaleIO != nil:
		v.ScaleIO.StorageMode, v.ScaleIO.FSType = cmp.Or(v.ScaleIO.StorageMode, "ThinProvisioned"), cmp.Or(v.ScaleIO.FSType, "xfs")
	case v.ISCSI != nil:
		v.ISCSI.ISCSIInterface = cmp.Or(v.ISCSI.ISCSIInterface, "default")
	case v.RBD != nil:
		v.RBD.RBDPool, v.RBD.RadosUser = cmp.Or(v.RBD.RBDPool, "rbd"), cmp.Or(v.RBD.RadosUser, "admin")
		v.RBD.Keyring = cmp.Or(v.RBD.Keyring, "/etc/ceph/keyring")
	case v.AzureDisk != nil:
		disk := v.AzureDisk
		disk.CachingMode = cmp.Or(disk.CachingMode, ptr.To(corev1.AzureDataDiskCachingReadWrite))
		disk.Kind = cmp.Or(disk.Kind, ptr.To(corev1.AzureSharedBlobDisk))
		disk.FSType, disk.ReadOnly = cmp.Or(disk.FSType, ptr.To("ext4")), cmp.Or(disk.ReadOnly, ptr.To(false))
	}
}
