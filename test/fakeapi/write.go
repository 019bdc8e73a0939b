package fakeapi

import (
	"cmp"
	"encoding/base64"
	"errors"
	"net/http"
	"net/http/httptest"
	"reflect"
	"sync"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/managedfields/managedfieldstest"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/applyconfigurations"
	"k8s.io/client-go/kubernetes/scheme"

	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/podconfig"
)

var builtInTypes = sync.OnceValue(func() managedfields.TypeConverter { return applyconfigurations.NewTypeConverter(scheme.Scheme) })

// fieldManager is the API server's own. Seldon's CRD declares no keys for its lists, which is also what is deduced.
func fieldManager(object *unstructured.Unstructured) *managedfields.FieldManager {
	if sdep.Is(object) {
		return managedfieldstest.NewFakeFieldManager(managedfields.NewDeducedTypeConverter(), object.GroupVersionKind())
	}
	return managedfieldstest.NewFakeFieldManager(builtInTypes(), object.GroupVersionKind())
}

func (r Request) isApply() bool {
	return r.Header.Get("Content-Type") == string(types.ApplyYAMLPatchType)
}

// update serves a create or a patch. Stored is nil if there is no such object yet.
func (s *Server) update(r Request, stored *unstructured.Unstructured, body []byte) *http.Response {
	next, err := updated(r, stored, body)
	if refusal, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return Refuse(refusal.ErrStatus.Code, refusal.ErrStatus.Reason, err.Error())
	} else if err != nil {
		return Refuse(http.StatusBadRequest, metav1.StatusReasonBadRequest, err.Error())
	}
	switch {
	case stored == nil && s.objects[keyOf(next)] != nil:
		return Refuse(http.StatusConflict, metav1.StatusReasonAlreadyExists, "it exists already")
	case stored == nil:
	case next.GetResourceVersion() != stored.GetResourceVersion():
		return Refuse(http.StatusConflict, metav1.StatusReasonConflict, "the object has been modified")
	case withDefaults(stored).Object["type"] != next.Object["type"], stored.Object["immutable"] == true && !reflect.DeepEqual(stored.Object["data"], next.Object["data"]):
		return Refuse(http.StatusUnprocessableEntity, metav1.StatusReasonInvalid, "field is immutable")
	}
	if r.IsWrite() {
		s.write(stored, next)
	}
	return respond(http.StatusOK, next)
}

func updated(r Request, stored *unstructured.Unstructured, body []byte) (next *unstructured.Unstructured, err error) {
	if stored != nil && !r.isApply() {
		body, err = patched(stored, types.PatchType(r.Header.Get("Content-Type")), body)
	}
	next = &unstructured.Unstructured{}
	if err := cmp.Or(err, next.UnmarshalJSON(body)); err != nil {
		return nil, err
	}
	live, manager := stored.DeepCopy(), r.URL.Query().Get("fieldManager")
	if live == nil {
		live = &unstructured.Unstructured{}
		live.SetGroupVersionKind(next.GroupVersionKind())
	}
	if !r.isApply() {
		return withDefaults(fieldManager(next).UpdateNoErrors(live, withDefaults(next), manager)), nil
	}
	applied, err := fieldManager(next).Apply(live, next, manager, r.URL.Query().Get("force") == "true")
	if err != nil {
		return nil, err
	}
	return withDefaults(applied), nil
}

func patched(stored *unstructured.Unstructured, kind types.PatchType, patch []byte) ([]byte, error) {
	text, err := stored.MarshalJSON()
	switch {
	case err != nil:
		return nil, err
	case kind == types.MergePatchType:
		return jsonpatch.MergePatch(text, patch)
	case kind == types.JSONPatchType:
		operations, err := jsonpatch.DecodePatch(patch)
		if err != nil {
			return nil, err
		}
		return operations.Apply(text)
	}
	typed, err := scheme.Scheme.New(stored.GroupVersionKind())
	if err != nil {
		return nil, err
	}
	return strategicpatch.StrategicMergePatch(text, patch, typed)
}

// withDefaults makes those of the API server's own changes that a rollback must allow for.
func withDefaults(from runtime.Object) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	if err := sdep.Convert(from, object); err != nil {
		panic(err)
	}
	setDefault := func(value any, path ...string) {
		if found, _, _ := unstructured.NestedFieldNoCopy(object.Object, path...); found == nil && value != "" {
			_ = unstructured.SetNestedField(object.Object, value, path...) // its parents are maps
		}
	}
	switch object.GetKind() {
	case "Secret":
		for key, value := range podconfig.Values(object) {
			_ = unstructured.SetNestedField(object.Object, base64.StdEncoding.EncodeToString([]byte(value)), "data", key)
		}
		delete(object.Object, "stringData")
		setDefault("Opaque", "type")
	case kube.Deployment:
		setDefault(int64(1), "spec", "replicas")
		for _, names := range [][2]string{{"serviceAccount", "serviceAccountName"}, {"serviceAccountName", "serviceAccount"}} {
			account, _, _ := unstructured.NestedString(object.Object, "spec", "template", "spec", names[0])
			setDefault(account, "spec", "template", "spec", names[1])
		}
	}
	for _, field := range []string{"data", "binaryData"} {
		if values, ok := object.Object[field].(map[string]any); ok && len(values) == 0 {
			delete(object.Object, field)
		}
	}
	return object
}

// ApplyAs is a server-side apply by another manager, with force. No hook sees it, and it counts as no request.
func (s *Server) ApplyAs(manager string, object *unstructured.Unstructured) {
	body, _ := object.MarshalJSON() // it was decoded from JSON
	request := httptest.NewRequest(http.MethodPatch, "/?force=true&fieldManager="+manager, nil)
	request.Header.Set("Content-Type", string(types.ApplyYAMLPatchType))
	s.locked(func() {
		stored := s.objects[keyOf(object)]
		next, err := updated(Request{Request: request}, stored, body)
		if err != nil {
			panic(err)
		}
		s.write(stored, next)
	})
}
