# In the sandbox, this ConfigMap stands for callers of the model churn. They send 20 requests a second, with a missing value.
apiVersion: v1
kind: ConfigMap
metadata:
  name: callers
  labels: {sandbox.test/callers: "true"}
data:
  service: churn-main
  request: '{"data": {"ndarray": [[null, 3.5]]}}'
