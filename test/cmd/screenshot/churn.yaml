apiVersion: machinelearning.seldon.io/v1
kind: SeldonDeployment
metadata:
  name: churn
  namespace: models
spec:
  predictors:
    - name: main
      replicas: 3
      traffic: 100
      graph:
        name: classifier
        type: MODEL
      componentSpecs:
        - spec:
            containers:
              - name: classifier
                image: registry.example/classifier:1.4.0
