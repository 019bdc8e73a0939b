apiVersion: machinelearning.seldon.io/v1
kind: SeldonDeployment
metadata:
  name: {{ .Release.Name }}
spec:
  predictors:
    - name: main
      replicas: {{ .Values.replicas }}
      graph: {name: classifier, type: MODEL}
      componentSpecs:
        - spec:
            containers:
              - name: classifier
                image: {{ quote .Values.image }}
                resources: {{ toJson .Values.resources }}
