package drift

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"example.com/kubectl-seldon/internal/fieldpath"
	"example.com/kubectl-seldon/internal/operator/sdep"
)

const executorPath = "spec.containers[" + sdep.ExecutorContainer + "]"

// executorVariables come from the operator's settings; the last five belong to the early Java engine.
var executorVariables = []string{
	PredictorVariable, "REQUEST_LOGGER_DEFAULT_ENDPOINT", "SELDON_LOG_MESSAGES_EXTERNALLY", sdep.CertPathVariable,
	"DEPLOYMENT_NAME", "DEPLOYMENT_NAMESPACE", "ENGINE_SERVER_PORT", "ENGINE_SERVER_GRPC_PORT", "JAVA_OPTS",
}

// executor checks the parts of the executor's container that come from the spec, and takes it out of got.
func (c *comparison) executor(got *corev1.PodSpec) {
	i := slices.IndexFunc(got.Containers, func(container corev1.Container) bool { return container.Name == sdep.ExecutorContainer })
	if i < 0 {
		c.differs(executorPath, "the executor", "")
		return
	}
	executor := got.Containers[i]
	got.Containers = slices.Delete(got.Containers, i, i+1)
	c.executorArgs(&executor)
	c.executorEnv(executor.Env)
	c.predictorRecord(executor.Env)
}

func (c *comparison) executorArgs(executor *corev1.Container) {
	check := func(flag, want, stock string) {
		path := fieldpath.Key(executorPath+".args", flag)
		switch got := sdep.FlagValue(executor, flag); {
		case !slices.Contains(executor.Args, flag): // this release does not pass it
		case want == "":
			c.assume(path, "", got == stock)
		case got != want:
			c.differs(path, want, got)
		}
	}
	for _, flag := range c.spec().ExecutorFlags() {
		check(flag.Name, cmp.Or(*flag.Field, flag.Default), flag.Default)
	}
	for _, flag := range sdep.LoggerFlags {
		check(flag.Name, c.Owner.Annotation(flag.Annotation), flag.Stock)
	}
}

// executorEnv checks the variables that come from spec.annotations. Those of svcOrchSpec are in the record.
func (c *comparison) executorEnv(env []corev1.EnvVar) {
	want, got := map[string]string{}, map[string]string{}
	for _, key := range slices.Backward(slices.Sorted(maps.Keys(c.spec().Annotations))) {
		if name, ok := strings.CutPrefix(key, sdep.ExecutorEnvPrefix); ok && key != sdep.SeparateExecutorAnnotation {
			want[strings.ToUpper(strings.ReplaceAll(name, "-", "_"))] = c.spec().Annotations[key]
		}
	}
	for _, v := range env {
		if _, asked := want[v.Name]; asked || !slices.Contains(executorVariables, v.Name) {
			got[v.Name] = v.Value
		}
	}
	for _, v := range c.Predictor.Executor.Env {
		delete(want, v.Name)
		delete(got, v.Name)
	}
	c.differences = append(c.differences, fieldpath.Diff(executorPath+".env", want, got)...)
}
