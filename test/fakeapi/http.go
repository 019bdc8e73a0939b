package fakeapi

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/kubernetes/scheme"

	"example.com/kubectl-seldon/internal/cluster"
)

// A Request is an HTTP request in the API's terms.
type Request struct {
	*http.Request
	// Verb is one of RBAC's.
	Verb, APIVersion, Resource, Namespace, Name string
}

// IsWrite reports whether the request may change an object.
func (r Request) IsWrite() bool {
	return r.Method != http.MethodGet && r.Resource != "selfsubjectaccessreviews" && !r.URL.Query().Has("dryRun")
}

func parse(request *http.Request) Request {
	r := Request{Request: request}
	parts := strings.Split(strings.Trim(request.URL.Path, "/"), "/")
	prefix := map[string]int{"api": 2, "apis": 3}[parts[0]]
	if prefix == 0 || len(parts) < prefix {
		return r
	}
	r.APIVersion, parts = strings.Join(parts[1:prefix], "/"), parts[prefix:]
	if len(parts) > 2 && parts[0] == "namespaces" {
		r.Namespace, parts = parts[1], parts[2:]
	}
	parts = append(parts, "", "", "")
	r.Resource, r.Name = strings.TrimSuffix(parts[0]+"/"+parts[2], "/"), parts[1]
	r.Verb = map[string]string{http.MethodGet: "get", http.MethodPost: "create", http.MethodPatch: "patch", http.MethodDelete: "delete"}[r.Method]
	if r.Verb == "get" && r.Name == "" && r.Resource != "" {
		r.Verb = map[bool]string{false: "list", true: "watch"}[r.URL.Query().Has("watch")]
	}
	return r
}

func respond(code int, value any) *http.Response {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return &http.Response{StatusCode: code, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(bytes.NewReader(text))}
}

// Refuse answers as the API server does with an error.
func Refuse(code int32, reason metav1.StatusReason, message string) *http.Response {
	return respond(int(code), metav1.Status{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
		Status: metav1.StatusFailure, Code: code, Reason: reason, Message: message})
}

// RoundTrip serves a request.
func (s *Server) RoundTrip(request *http.Request) (*http.Response, error) {
	r := parse(request)
	var intercept func(Request) *http.Response
	s.locked(func() { s.requests, intercept = append(s.requests, r), s.intercept })
	var response *http.Response
	if intercept != nil {
		response = intercept(r)
	}
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	if response == nil {
		response = s.Serve(r)
	}
	response.Request = request
	return response, nil
}

// Serve answers a request, past the hook of Intercept.
func (s *Server) Serve(r Request) *http.Response {
	var body []byte
	if r.Body != nil {
		body, _ = io.ReadAll(r.Body)
	}
	var response *http.Response
	var onWrite func(Request, *unstructured.Unstructured)
	s.locked(func() { response, onWrite = s.serve(r, body), s.onWrite }) //nolint:bodyclose // the caller of RoundTrip does
	if onWrite != nil && r.IsWrite() && response.StatusCode == http.StatusOK {
		created := &unstructured.Unstructured{}
		_ = created.UnmarshalJSON(body) // only a create has the name there
		onWrite(r, s.Get(r.Resource, r.Namespace, cmp.Or(r.Name, created.GetName())))
	}
	return response
}

func (s *Server) serve(r Request, body []byte) *http.Response {
	gv, _ := schema.ParseGroupVersion(r.APIVersion)
	i := slices.IndexFunc(kinds[r.APIVersion], func(kind string) bool { return resourceOf(kind) == r.Resource })
	stored := s.objects[key{r.Resource, r.Namespace, r.Name}]
	switch {
	case r.URL.Path == "/version":
		return respond(http.StatusOK, version.Info{GitVersion: "v1.34.3"})
	case r.Resource == "selfsubjectaccessreviews":
		return s.review(body)
	case r.Resource == "" && kinds[r.APIVersion] != nil:
		var list metav1.APIResourceList
		for _, kind := range kinds[r.APIVersion] {
			list.APIResources = append(list.APIResources, metav1.APIResource{Name: resourceOf(kind), Kind: kind, Namespaced: true})
		}
		return respond(http.StatusOK, list)
	case r.Resource != "" && s.denies != nil && s.denies(cluster.Need{Verb: r.Verb, Resource: gv.WithResource(r.Resource).GroupResource(), Namespace: r.Namespace}):
		return Refuse(http.StatusForbidden, metav1.StatusReasonForbidden, "the user cannot "+r.Verb+" "+r.Resource)
	case i < 0, r.Name != "" && stored == nil && !r.isApply():
		return Refuse(http.StatusNotFound, metav1.StatusReasonNotFound, r.URL.Path+" not found")
	}
	switch r.Verb {
	case "list":
		return s.list(r, kinds[r.APIVersion][i])
	case "watch":
		return s.watch(r)
	case "delete":
		s.remove(keyOf(stored))
	case "create", "patch":
		return s.update(r, stored, body)
	}
	if strings.Contains(r.Header.Get("Accept"), "as=PartialObjectMetadata") {
		return respond(http.StatusOK, map[string]any{"apiVersion": "meta.k8s.io/v1", "kind": "PartialObjectMetadata", "metadata": stored.Object["metadata"]})
	}
	return respond(http.StatusOK, stored)
}

func (s *Server) review(body []byte) *http.Response {
	review := &authorizationv1.SelfSubjectAccessReview{}
	if _, _, err := scheme.Codecs.UniversalDeserializer().Decode(body, nil, review); err != nil {
		return Refuse(http.StatusBadRequest, metav1.StatusReasonBadRequest, err.Error())
	}
	asked := review.Spec.ResourceAttributes
	resource := schema.GroupResource{Group: asked.Group, Resource: strings.TrimSuffix(asked.Resource+"/"+asked.Subresource, "/")}
	review.Status.Allowed = s.denies == nil || asked.Verb != "*" && !s.denies(cluster.Need{Verb: asked.Verb, Resource: resource, Namespace: asked.Namespace})
	return respond(http.StatusOK, review)
}

func (r Request) selects(object *unstructured.Unstructured) bool {
	k, query := keyOf(object), r.URL.Query()
	byLabel, err := labels.Parse(query.Get("labelSelector"))
	if err != nil {
		panic(err)
	}
	byField, values := fields.ParseSelectorOrDie(query.Get("fieldSelector")), fields.Set{}
	for _, requirement := range byField.Requirements() {
		values[requirement.Field], _, _ = unstructured.NestedString(object.Object, strings.Split(requirement.Field, ".")...)
	}
	return k.resource == r.Resource && (r.Namespace == "" || r.Namespace == k.namespace) && byLabel.Matches(labels.Set(object.GetLabels())) && byField.Matches(values)
}

func (s *Server) list(r Request, kind string) *http.Response {
	list := &unstructured.UnstructuredList{}
	list.SetAPIVersion(r.APIVersion)
	list.SetKind(kind + "List")
	list.SetResourceVersion(strconv.Itoa(len(s.history)))
	for _, object := range s.objects {
		if r.selects(object) {
			list.Items = append(list.Items, *object)
		}
	}
	if strings.Contains(r.Header.Get("Accept"), "as=PartialObjectMetadataList") {
		list.SetAPIVersion("meta.k8s.io/v1")
		list.SetKind("PartialObjectMetadataList")
	}
	return respond(http.StatusOK, list)
}
