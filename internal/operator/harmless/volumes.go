package harmless

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

// ownVolumeKinds belong to one pod, or cannot be written to. Any other kind, also one that is not known here, may be shared.
var ownVolumeKinds = []string{"emptyDir", "ephemeral", "configMap", "secret", "downwardAPI", "projected", "image", "gitRepo"}

// writableShares names the volumes that may outlive the pod, and that a container may write to.
func (m maker) writableShares() (names []string) {
	m.each(pods, func(_ string, pod fields) {
		written := writtenVolumes(pod)
		visit(pod["volumes"], "", nil, func(_ string, volume fields) {
			if name, _ := volume["name"].(string); written.Has(name) && isWritableShare(volume) {
				names = append(names, name)
			}
		})
	})
	return names
}

func isWritableShare(volume fields) bool {
	for kind, value := range volume {
		source, isSource := value.(fields)
		if isSource && !slices.Contains(ownVolumeKinds, kind) && source["readOnly"] != true {
			return true
		}
	}
	return false
}

// writtenVolumes returns the names of those that a container has as a device, or mounts without readOnly.
func writtenVolumes(pod fields) sets.Set[string] {
	names := sets.New[string]()
	for _, containers := range []string{"initContainers", "containers"} {
		for _, uses := range []string{"volumeMounts", "volumeDevices"} {
			visit(pod, "", []string{containers, uses}, func(_ string, use fields) {
				if name, _ := use["name"].(string); use["readOnly"] != true {
					names.Insert(name)
				}
			})
		}
	}
	return names
}
