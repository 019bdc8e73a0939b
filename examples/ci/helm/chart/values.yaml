image: registry.example.com/classifier:1
replicas: 1
resources: {}
