package store

import (
	"cmp"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/pkg/status"
)

// Snapshot returns a SeldonDeployment, or another workload, with the objects around it.
func (s *Store) Snapshot(key kube.Key) status.Snapshot {
	connection := s.Connection(key.Namespace)
	snapshot := status.Snapshot{
		Outage: connection.Outage, ConnectionNote: connection.Note, Unreadable: connection.Unreadable, NotInstalled: connection.NotInstalled,
		ClockOffset: connection.ClockOffset, PodsMoving: len(s.moving[key.Namespace]) > 0,
	}
	if key.IsModel() {
		snapshot.SeldonDeployment, snapshot.Services = s.Find(key), s.servicesAround(key)
	} else {
		snapshot.Workload = s.Find(key)
	}
	var samples []*Sample
	for _, object := range s.related(key) {
		switch o := object.(type) {
		case *appsv1.Deployment:
			snapshot.Deployments = append(snapshot.Deployments, o)
		case *appsv1.ReplicaSet:
			snapshot.ReplicaSets = append(snapshot.ReplicaSets, o)
		case *corev1.Pod:
			snapshot.Pods = append(snapshot.Pods, o)
		case *corev1.Event:
			snapshot.Events = append(snapshot.Events, o)
		case *corev1.ResourceQuota:
			snapshot.Quotas = append(snapshot.Quotas, o)
		case *Sample:
			samples = append(samples, o)
		case *unstructured.Unstructured:
			snapshot.Others = append(snapshot.Others, o)
		case *Compact:
			snapshot.Others = append(snapshot.Others, untyped(o))
		}
	}
	slices.SortFunc(snapshot.Deployments, byAge)
	slices.SortFunc(snapshot.ReplicaSets, byAge)
	slices.SortFunc(snapshot.Pods, byAge)
	slices.SortFunc(snapshot.Events, byAge)
	slices.SortFunc(snapshot.Quotas, byAge)
	slices.SortFunc(samples, byAge)
	for _, sample := range samples {
		sample.addTo(&snapshot)
	}
	slices.SortFunc(snapshot.Others, func(a, b *unstructured.Unstructured) int {
		return cmp.Compare(a.GetName()+a.GetKind(), b.GetName()+b.GetKind())
	})
	return snapshot
}

func (s *Store) related(key kube.Key) map[types.UID]kube.Object {
	related := map[types.UID]kube.Object{}
	maps.Copy(related, s.children[key])
	for _, child := range s.children[key] {
		if _, ok := child.(*appsv1.ReplicaSet); ok {
			maps.Copy(related, s.children[kube.KeyOf(child)])
		}
	}
	for l := range s.labels[key] {
		maps.Copy(related, s.byLabel[l])
	}
	for _, object := range slices.Collect(maps.Values(related)) {
		if _, ok := object.(*corev1.Pod); ok {
			maps.Copy(related, s.events[kube.KeyOf(object)])
		}
	}
	maps.Copy(related, s.events[key])
	maps.Copy(related, s.quotas[key.Namespace])
	return related
}
