# In the sandbox, sim-badpredict makes a model that is Ready, and answers every request with an error.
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
        modelUri: gs://models/churn/3
      componentSpecs:
        - spec:
            containers:
              - name: classifier
                image: registry.example.com/sklearnserver:sim-badpredict
