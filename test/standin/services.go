package standin

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// ports are those on which a predictor answers: its executor's, or with no-engine its model's.
func (p *predictor) ports() (http, grpc int32) {
	if e := p.Graph.Endpoint; p.noEngine() && e != nil {
		return e.HTTPPort, e.GRPCPort
	}
	return executorHTTPPort, executorGRPCPort
}

func (r *renderer) addPredictorService(p *predictor) {
	name := r.predictorService(p)
	var labels map[string]string
	if p.noEngine() {
		labels = p.Graph.roleLabel()
	}
	http, grpc := p.ports()
	r.addService(p, name, map[string]string{labelApp: name}, labels, http, grpc)
	if r.address != nil {
		return
	}
	path := "/api/v1.0/predictions"
	switch r.protocol() {
	case "v2":
		path = "/v2/models/" + p.Graph.Name + "/infer"
	case "tensorflow":
		path = "/v1/models/" + p.Graph.Name + ":predict"
	}
	r.address = &address{URL: fmt.Sprintf("http://%s:%d%s", r.host(name), http, path)}
}

func (r *renderer) addService(p *predictor, name string, selector, labels map[string]string, http, grpc int32) {
	service := &corev1.ServiceSpec{Selector: selector}
	expose := func(portName string, number int32) string {
		service.Ports = append(service.Ports, corev1.ServicePort{Name: portName, Port: number, TargetPort: intstr.FromInt32(number)})
		return fmt.Sprintf("%s.%s:%d", name, r.sdep.Namespace, number)
	}
	entry := serviceStatus{SvcName: name, HTTPEndpoint: expose("http", http), GRPCEndpoint: expose("grpc", grpc)}
	labels = merged(labels, r.idLabel(), map[string]string{labelApp: r.predictorService(p), labelManagedBy: managedBy})
	r.supports = append(r.supports, dependent{services, name, labels, service})
	r.serviceStatus[name] = entry
}
