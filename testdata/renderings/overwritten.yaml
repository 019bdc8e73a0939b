# Specs with one value that the operator overwrites or leaves out.
bases:
  endpoint-host:
    spec: {predictors: [{name: main, graph: {name: model, endpoint: {service_host: other}}, componentSpecs: [{spec: {containers: [{name: model, image: "m:1"}]}}]}]}
  endpoint-port:
    spec: {predictors: [{name: main, graph: {name: model, endpoint: {httpPort: 1234}}, componentSpecs: [{spec: {containers: [{name: model, image: "m:1"}]}}]}]}
  endpoint-port-no-engine:
    spec: {predictors: [{name: main, annotations: {seldon.io/no-engine: "true"}, graph: {name: model, endpoint: {httpPort: 1234}}, componentSpecs: [{spec: {containers: [{name: model, image: "m:1"}]}}]}]}
  endpoint-port-prepackaged:
    spec: {predictors: [{name: main, graph: {name: model, implementation: SKLEARN_SERVER, modelUri: "gs://m/1", endpoint: {service_port: 1234}}}]}
  label-seldon-app:
    spec: {predictors: [{name: main, labels: {seldon-app: mine}, graph: {name: model}, componentSpecs: [{spec: {containers: [{name: model, image: "m:1"}]}}]}]}
  label-managed-by:
    spec: {predictors: [{name: main, graph: {name: model}, componentSpecs: [{metadata: {labels: {app.kubernetes.io/managed-by: Helm}}, spec: {containers: [{name: model, image: "m:1"}]}}]}]}
  podinfo-mount:
    spec: {predictors: [{name: main, graph: {name: model}, componentSpecs: [{spec: {volumes: [{name: podinfo, emptyDir: {}}], containers: [{name: model, image: "m:1", volumeMounts: [{name: podinfo, mountPath: /own}]}]}}]}]}
  mlserver-port:
    spec: {protocol: v2, predictors: [{name: main, graph: {name: model, implementation: SKLEARN_SERVER, modelUri: "gs://m/1"}, componentSpecs: [{spec: {containers: [{name: model, ports: [{name: admin, containerPort: 7000}]}]}}]}]}
  mlserver-metrics-port:
    spec: {protocol: v2, predictors: [{name: main, graph: {name: model, implementation: SKLEARN_SERVER, modelUri: "gs://m/1"}, componentSpecs: [{spec: {containers: [{name: model, ports: [{name: metrics, containerPort: 7000}]}]}}]}]}
  mlserver-probe:
    spec: {protocol: v2, predictors: [{name: main, graph: {name: model, implementation: SKLEARN_SERVER, modelUri: "gs://m/1"}, componentSpecs: [{spec: {containers: [{name: model, livenessProbe: {httpGet: {path: /own, port: http}}}]}}]}]}
  mlserver-name:
    spec: {protocol: v2, predictors: [{name: main, graph: {name: model, implementation: SKLEARN_SERVER, modelUri: "gs://m/1"}, componentSpecs: [{spec: {containers: [{name: model, env: [{name: MLSERVER_MODEL_NAME, value: other}]}]}}]}]}
  triton-port:
    spec: {protocol: v2, predictors: [{name: main, graph: {name: model, implementation: TRITON_SERVER, modelUri: "gs://m/1"}, componentSpecs: [{spec: {containers: [{name: model, ports: [{name: admin, containerPort: 7000}]}]}}]}]}
  proxy-image:
    spec: {predictors: [{name: main, graph: {name: model, implementation: TENSORFLOW_SERVER, modelUri: "gs://m/1"}, componentSpecs: [{spec: {containers: [{name: model, image: "own:1"}]}}]}]}
  prepackaged-parameters:
    spec: {predictors: [{name: main, graph: {name: model, implementation: SKLEARN_SERVER, modelUri: "gs://m/1"}, componentSpecs: [{spec: {containers: [{name: model, env: [{name: PREDICTIVE_UNIT_PARAMETERS, value: '[{"name":"a","value":"1","type":"INT"}]'}]}]}}]}]}
  prepackaged-account:
    spec: {predictors: [{name: main, graph: {name: model, implementation: SKLEARN_SERVER, modelUri: "gs://m/1", serviceAccountName: default}, componentSpecs: [{spec: {serviceAccountName: a, containers: [{name: model}]}}]}]}
  prepackaged-no-account:
    spec: {predictors: [{name: main, graph: {name: model, implementation: SKLEARN_SERVER, modelUri: "gs://m/1"}, componentSpecs: [{spec: {serviceAccountName: a, containers: [{name: model}]}}]}]}
  explainer-args:
    spec: {predictors: [{name: main, explainer: {type: AnchorTabular, containerSpec: {name: own, args: [--own]}}, graph: {name: model, implementation: SKLEARN_SERVER, modelUri: "gs://m/1"}}]}
  explainer-env:
    spec: {protocol: v2, predictors: [{name: main, explainer: {type: AnchorTabular, containerSpec: {name: own, env: [{name: A, value: "1"}]}}, graph: {name: model, implementation: SKLEARN_SERVER, modelUri: "gs://m/1"}}]}
