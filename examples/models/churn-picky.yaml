# In the sandbox, sim-picky makes a model that answers the test requests, and fails on a missing value.
apiVersion: machinelearning.seldon.io/v1
kind: SeldonDeployment
metadata:
  name: churn
spec:
  predictors:
    - name: main
      replicas: 2
      graph:
        name: classifier
        implementation: SKLEARN_SERVER
        modelUri: gs://models/churn/5
      componentSpecs:
        - spec:
            containers:
              - name: classifier
                image: registry.example.com/sklearnserver:sim-picky
