package standin

// IstioGateway is the gateway that routes attach to.
const IstioGateway = "istio-system/seldon-gateway"

type virtualServiceSpec struct {
	Gateways []string    `json:"gateways"`
	Hosts    []string    `json:"hosts"`
	HTTP     []httpRoute `json:"http"`
}

type httpRoute struct {
	Match   []requestMatch  `json:"match"`
	Rewrite *rewrite        `json:"rewrite,omitempty"`
	Route   []weightedRoute `json:"route"`
}

type requestMatch struct {
	URI     stringMatch            `json:"uri"`
	Headers map[string]stringMatch `json:"headers,omitempty"`
}

type stringMatch struct {
	Exact  string `json:"exact,omitempty"`
	Prefix string `json:"prefix,omitempty"`
	Regex  string `json:"regex,omitempty"`
}

type rewrite struct {
	URI string `json:"uri"`
}

type weightedRoute struct {
	Destination destination `json:"destination"`
	Weight      int32       `json:"weight,omitempty"`
}

type destination struct {
	Host   string     `json:"host"`
	Port   portNumber `json:"port"`
	Subset string     `json:"subset"`
}

type portNumber struct {
	Number int32 `json:"number"`
}

func (r *renderer) virtualService() dependent {
	name, namespace := r.sdep.Name, r.sdep.Namespace
	rest := httpRoute{
		Match:   []requestMatch{{URI: stringMatch{Prefix: "/seldon/" + namespace + "/" + name + "/"}}},
		Rewrite: &rewrite{URI: "/"},
	}
	grpc := httpRoute{Match: []requestMatch{{
		URI:     stringMatch{Regex: ".*tensorflow.*|.*seldon.protos.*|.*inference.*"},
		Headers: map[string]stringMatch{"namespace": {Exact: namespace}, "seldon": {Exact: name}},
	}}}
	for i := range r.sdep.Spec.Predictors {
		p := &r.sdep.Spec.Predictors[i]
		httpPort, grpcPort := p.ports()
		rest.add(p, r.host(r.predictorService(p)), httpPort)
		grpc.add(p, r.host(r.predictorService(p)), grpcPort)
	}
	return dependent{kind: virtualServices, name: name, spec: &virtualServiceSpec{
		Gateways: []string{IstioGateway},
		Hosts:    []string{"*"},
		HTTP:     []httpRoute{rest, grpc},
	}}
}

func (h *httpRoute) add(p *predictor, host string, port int32) {
	to := destination{Host: host, Port: portNumber{port}, Subset: p.Name}
	h.Route = append(h.Route, weightedRoute{Destination: to, Weight: p.Traffic})
}
