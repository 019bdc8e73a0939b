package watch

import (
	"context"
	"strconv"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

func TestAListHasEveryPage(t *testing.T) {
	const total = 2*pageSize + 1
	r := request{kind: neighbours, options: metav1.ListOptions{LabelSelector: "app=churn", ResourceVersion: "0"}}
	r.list = func(_ context.Context, o metav1.ListOptions) (runtime.Object, error) {
		if o.LabelSelector != "app=churn" || o.Continue != "" && o.ResourceVersion != "" {
			t.Errorf("the API server would refuse or widen %+v", o)
		}
		from, _ := strconv.Atoi(o.Continue)
		page, to := &corev1.PodList{ListMeta: metav1.ListMeta{ResourceVersion: "9"}}, min(total, from+int(o.Limit))
		for i := from; i < to; i++ {
			page.Items = append(page.Items, corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: strconv.Itoa(i), ResourceVersion: "1"}})
		}
		if to < total {
			page.Continue = strconv.Itoa(to)
		}
		return page, nil
	}
	all, err := r.listAll(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if len(all.objects) != total || all.objects[total-1].GetName() != strconv.Itoa(total-1) || all.version != "9" {
		t.Errorf("got %d objects as of version %s, want %d as of 9", len(all.objects), all.version, total)
	}
}
