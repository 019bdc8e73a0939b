apiVersion: v1
kind: Namespace
metadata:
  name: models
  annotations:
    sandbox.test/flip: 1s
