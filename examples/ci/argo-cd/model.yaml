apiVersion: machinelearning.seldon.io/v1
kind: SeldonDeployment
metadata:
  name: churn
spec:
  predictors:
    - name: main
      replicas: 1
      graph: {name: classifier, type: MODEL}
      componentSpecs:
        - spec:
            containers:
              - name: classifier
                image: registry.example.com/classifier:1
