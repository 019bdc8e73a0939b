# Specs for a real operator to render: each base, and each base with each value of each field in its groups.
# The first word of a path is a part of the first predictor; container, pod and component are of its last entry.
bases:
  custom:
    groups: [container, pod, predictor, node, spec, scaling]
    spec: {predictors: [{name: main, replicas: 1, graph: {name: model}, componentSpecs: [{spec: {containers: [{name: model, image: "example/model:1"}]}}]}]}
  no-engine:
    groups: [container, pod, predictor, node, spec, scaling]
    spec: {predictors: [{name: main, replicas: 1, annotations: {seldon.io/no-engine: "true"}, graph: {name: model}, componentSpecs: [{spec: {containers: [{name: model, image: "example/model"}]}}]}]}
  separate:
    groups: [container, predictor, node, spec]
    spec:
      annotations: {seldon.io/engine-separate-pod: "true"}
      predictors: [{name: main, replicas: 1, graph: {name: model}, componentSpecs: [{spec: {containers: [{name: model, image: "example/model:1"}]}}]}]
  second-pod:
    groups: [server, pod]
    spec:
      predictors:
        - name: main
          graph: {name: front, type: TRANSFORMER, children: [{name: model, type: MODEL}]}
          componentSpecs: [{spec: {containers: [{name: front, image: "example/front:1"}]}}, {spec: {containers: [{name: model, image: "example/model:1"}]}}]
  sidecar:
    groups: [server]
    spec: {predictors: [{name: main, graph: {name: model}, componentSpecs: [{spec: {containers: [{name: proxy, image: "example/proxy:1"}, {name: model, image: "example/model:1"}]}}]}]}
  sklearn:
    groups: [server, node, download]
    spec: {predictors: [{name: main, graph: {name: model, implementation: SKLEARN_SERVER, modelUri: "gs://m/1"}, componentSpecs: [{spec: {containers: [{name: model}]}}]}]}
  sklearn-no-engine:
    groups: [server, node, download, framework]
    spec: {predictors: [{name: main, annotations: {seldon.io/no-engine: "true"}, graph: {name: model, implementation: SKLEARN_SERVER, modelUri: "gs://m/1"}, componentSpecs: [{spec: {containers: [{name: model}]}}]}]}
  mlserver:
    groups: [server, node, mlserver]
    spec: {protocol: v2, predictors: [{name: main, graph: {name: model, implementation: SKLEARN_SERVER, modelUri: "gs://m/1"}, componentSpecs: [{spec: {containers: [{name: model}]}}]}]}
  mlserver-no-engine:
    groups: [server, node, mlserver, framework]
    spec: {protocol: v2, predictors: [{name: main, annotations: {seldon.io/no-engine: "true"}, graph: {name: model, implementation: SKLEARN_SERVER, modelUri: "gs://m/1"}, componentSpecs: [{spec: {containers: [{name: model}]}}]}]}
  mlserver-separate:
    groups: [server, mlserver]
    spec:
      protocol: v2
      annotations: {seldon.io/engine-separate-pod: "true"}
      predictors: [{name: main, graph: {name: model, implementation: XGBOOST_SERVER, modelUri: "gs://m/1"}, componentSpecs: [{spec: {containers: [{name: model}]}}]}]
  huggingface:
    groups: [mlserver]
    spec: {protocol: v2, predictors: [{name: main, graph: {name: model, implementation: HUGGINGFACE_SERVER}, componentSpecs: [{spec: {containers: [{name: model}]}}]}]}
  triton:
    groups: [server, node]
    spec: {protocol: v2, predictors: [{name: main, annotations: {seldon.io/no-engine: "true"}, graph: {name: model, implementation: TRITON_SERVER, modelUri: "gs://m/1"}, componentSpecs: [{spec: {containers: [{name: model}]}}]}]}
  triton-in-place:
    groups: [node, download]
    spec:
      protocol: v2
      annotations: {seldon.io/no-storage-initializer: "true"}
      predictors: [{name: main, graph: {name: model, implementation: TRITON_SERVER, modelUri: "gs://m/1"}, componentSpecs: [{spec: {containers: [{name: model}]}}]}]
  tensorflow:
    groups: [server, node]
    spec: {protocol: tensorflow, predictors: [{name: main, graph: {name: model, implementation: TENSORFLOW_SERVER, modelUri: "gs://m/1"}, componentSpecs: [{spec: {containers: [{name: model}]}}]}]}
  tensorflow-proxy:
    groups: [server, node, download]
    spec: {predictors: [{name: main, graph: {name: model, implementation: TENSORFLOW_SERVER, modelUri: "gs://m/1"}, componentSpecs: [{spec: {containers: [{name: model}]}}]}]}
  explainer:
    groups: [explainer, predictor, spec]
    spec: {predictors: [{name: main, explainer: {type: AnchorTabular, modelUri: "gs://e/1"}, graph: {name: model, implementation: SKLEARN_SERVER, modelUri: "gs://m/1"}}]}
  explainer-v2:
    groups: [explainer]
    spec: {protocol: v2, predictors: [{name: main, explainer: {type: AnchorTabular, modelUri: "gs://e/1"}, graph: {name: model, implementation: SKLEARN_SERVER, modelUri: "gs://m/1"}}]}

fields:
  # What the operator treats differently for each kind of server. The group container includes these.
  server:
    container.image: ["example/other:2", "example/other:latest"]
    container.args: [[--workers, "2"], [--workers, "4"]]
    container.env: [[{name: A, value: "1"}, {name: B, value: "2"}], [{name: B, value: "2"}, {name: A, value: "1"}], [{name: A, value: "3"}]]
    container.ports: [[{name: http, containerPort: 9000}], [{name: http, containerPort: 8080}, {name: grpc, containerPort: 8081}], [{name: metrics, containerPort: 7000}], [{name: admin, containerPort: 7001}]]
    container.readinessProbe: [{httpGet: {path: /health, port: http}}, {tcpSocket: {port: http}, initialDelaySeconds: 20, periodSeconds: 5, failureThreshold: 9}]
    container.imagePullPolicy: [Always, IfNotPresent]
    container.resources: [{requests: {cpu: "0.5", memory: 0.5Gi}}, {requests: {cpu: 500m}, limits: {nvidia.com/gpu: 1}}]
    container.securityContext: [{runAsUser: 1000}, {readOnlyRootFilesystem: true}]
  container:
    container.command: [[serve], [python, serve.py]]
    container.workingDir: [/app, /srv]
    container.env: [[{name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}], [{name: POD, valueFrom: {secretKeyRef: {name: s, key: k}}}], [{name: EMPTY}],
      [{name: MLSERVER_MODEL_NAME, value: other}], [{name: PREDICTIVE_UNIT_SERVICE_PORT, value: "9000"}], [{name: PREDICTIVE_UNIT_PARAMETERS, value: "[]"}], [{name: XDG_CACHE_HOME, value: /opt/mlserver}]]
    container.envFrom: [[{secretRef: {name: a}}], [{configMapRef: {name: a}, prefix: P}]]
    container.livenessProbe: [{exec: {command: ["true"]}}, {tcpSocket: {port: 9000}, initialDelaySeconds: 600}]
    container.startupProbe: [{tcpSocket: {port: http}}, {httpGet: {port: http}, failureThreshold: 60}]
    container.lifecycle: [{preStop: {exec: {command: [/bin/sh, -c, /bin/sleep 30]}}}, {postStart: {httpGet: {port: 9000}}}]
    container.terminationMessagePolicy: [FallbackToLogsOnError, File]
    container.tty: [true]
  mlserver:
    container.env: [[{name: MLSERVER_PARALLEL_WORKERS, value: "2"}], [{name: MLSERVER_PARALLEL_WORKERS, value: "0"}], [{name: MLSERVER_MODEL_NAME, value: other}],
      [{name: Z, value: "1"}, {name: MLSERVER_MODEL_VERSION, value: v2}], [{name: MLSERVER_MODEL_IMPLEMENTATION, value: my.Runtime}], [{name: MLSERVER_MODEL_EXTRA, value: "{}"}]]
  pod:
    pod.nodeSelector: [{pool: a}, {pool: b}]
    pod.tolerations: [[{key: gpu, operator: Exists}], [{key: spot, operator: Exists}]]
    pod.affinity: [{podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: a}]}}, {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: b}]}}]
    pod.topologySpreadConstraints: [[{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: ScheduleAnyway}]]
    pod.securityContext: [{runAsUser: 1000}, {fsGroup: 2000}, {runAsUser: 0}]
    pod.serviceAccountName: [a, default]
    pod.automountServiceAccountToken: [false, true]
    pod.terminationGracePeriodSeconds: [0, 30]
    pod.imagePullSecrets: [[{name: a}], [{name: a}, {name: b}]]
    pod.priorityClassName: [high]
    pod.schedulerName: [volcano]
    pod.dnsPolicy: [Default]
    pod.hostAliases: [[{ip: 127.0.0.2, hostnames: [a]}]]
    pod.initContainers: [[{name: a, image: a}, {name: b, image: "b:1"}], [{name: b, image: "b:1"}, {name: a, image: a}]]
    pod.volumes: [[{name: v, secret: {secretName: a}}], [{name: v, configMap: {name: a}}], [{name: v}], [{name: v, hostPath: {path: /a}}],
      [{name: v, projected: {sources: [{serviceAccountToken: {path: t}}, {downwardAPI: {items: [{path: name, fieldRef: {fieldPath: metadata.name}}]}}]}}]]
    component.metadata: [{labels: {team: a}}, {labels: {version: v2, app: mine}}, {annotations: {note: a}}, {annotations: {prometheus.io/path: /own, prometheus.io/scrape: "false"}}, {name: named}]
    component.replicas: [0, 3]
  scaling:
    component.hpaSpec:
      - {maxReplicas: 4}
      - {minReplicas: 2, maxReplicas: 4, metrics: [{type: Resource, resource: {name: cpu, targetAverageUtilization: 70}}]}
      - {minReplicas: 2, maxReplicas: 4, metrics: [{type: Resource, resource: {name: memory, targetAverageValue: 0.5Gi}}, {type: Pods, pods: {metricName: rps, targetAverageValue: "10"}}]}
      - {maxReplicas: 4, metricsv2: [{type: External, external: {metric: {name: queue}, target: {type: Value, value: "5"}}}, {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 60}}}]}
      - {maxReplicas: 4, metricsv2: [{type: Object, object: {describedObject: {kind: Service, name: s}, metric: {name: rps}, target: {type: AverageValue, averageValue: "5"}}}]}
    component.pdbSpec: [{minAvailable: 1}, {maxUnavailable: 50%}]
    component.kedaSpec:
      - {triggers: [{type: cron, metadata: {start: a}}]}
      - {minReplicaCount: 0, cooldownPeriod: 0, advanced: {restoreToOriginalReplicaCount: true}, triggers: [{type: cron, metadata: {start: b}}]}
  predictor:
    predictor.replicas: [0, 3]
    predictor.labels: [{team: a}, {version: v2}]
    predictor.annotations.note: [a, b]
    predictor.annotations[seldon.io/svc-name]: [svc-@]
    predictor.progressDeadlineSeconds: [60, 120]
    predictor.ssl: [{certSecretName: a}, {certSecretName: b}]
    predictor.svcOrchSpec: [{env: [{name: A, value: "1"}]}, {resources: {requests: {cpu: "0.2"}}}, {replicas: 2}]
  node:
    node.parameters: [[{name: a, type: INT, value: "1"}], [{name: a, type: INT, value: "2"}], [{name: load_model, type: STRING, value: m}]]
    node.modelUri: ["gs://m/2", "pvc://claim/a", "pvc://other/a"]
    node.type: [TRANSFORMER]
    node.endpoint: [{type: GRPC}, {type: REST, service_port: 1234}]
    node.logger: [{mode: all, url: "http://a"}]
  download:
    node.envSecretRefName: [a, b]
    node.serviceAccountName: [a, default]
    node.storageInitializerImage: ["example/init:1", "example/init:2"]
    pod.initContainers: [[{name: first, image: "a:1"}]]
  framework:
    node.implementation: [XGBOOST_SERVER, MLFLOW_SERVER]
    spec.protocol: [seldon, kfserving]
  spec:
    spec.protocol: [seldon, v2]
    spec.transport: [grpc]
    spec.annotations.note: [a, b]
    spec.annotations[seldon.io/engine-log-level]: [debug, warn]
    spec.annotations[seldon.io/engine-separate-pod]: ["TRUE", "false"]
    metadata.annotations[seldon.io/executor-logger-queue-size]: ["5", "6"]
  explainer:
    explainer.type: [AnchorImages, KernelShap]
    explainer.modelUri: ["gs://e/2", "pvc://claim/e", ""]
    explainer.config: [{batch: "1"}, {batch: "2", file: "gs://e/1/f"}]
    explainer.initParameters: ['{"a": 1}', '{"a": 2}']
    explainer.replicas: [0, 2]
    explainer.endpoint: [{type: GRPC}, {service_port: 9100}]
    explainer.serviceAccountName: [a]
    explainer.envSecretRefName: [a, b]
    explainer.storageInitializerImage: ["example/init:1"]
    explainer.containerSpec: [{name: own}, {name: own, image: "example/explain:1"}, {name: own, env: [{name: A, value: "1"}], args: [--own]},
      {name: own, resources: {limits: {memory: 1Gi}}}, {name: own, ports: [{name: http, containerPort: 9200}], readinessProbe: {tcpSocket: {port: http}}}]
