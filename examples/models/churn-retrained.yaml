# In the sandbox, sim-retrained makes a model whose scores differ a little from the others'.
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
        modelUri: gs://models/churn/4
      componentSpecs:
        - spec:
            containers:
              - name: classifier
                image: registry.example.com/sklearnserver:sim-retrained
