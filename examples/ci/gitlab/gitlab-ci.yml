# Add this job to your .gitlab-ci.yml, and set two variables:
#   KUBECTL_SELDON_IMAGE  your build of the project's Dockerfile
#   KUBECONFIG            of type File, for an account with the Roles in examples/rbac/apply.yaml and predict.yaml
deploy:
  stage: deploy
  image:
    name: $KUBECTL_SELDON_IMAGE
    entrypoint: [""]
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  environment: production
  # A second apply would supersede the first, which then exits 5.
  resource_group: production
  # Longer than the wait and its rollback, which gets the same 30 minutes again.
  timeout: 65m
  script:
    # With exec, the signal of a cancelled job reaches the plugin, which then rolls back. Keep this line last.
    - exec kubectl-seldon apply --atomic --filename=model.yaml
      --predict=request.json --timeout=30m --trace-file=seldon-trace.jsonl.gz
  artifacts:
    when: on_failure
    paths: [seldon-trace.jsonl.gz]
    expire_in: 2 weeks
