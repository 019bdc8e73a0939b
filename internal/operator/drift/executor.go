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
	PredictorVariable, "REQUEST_LOGGER_DEFAULT_ENDPOINT", "SELDON_LOG_MESSAGES_EXTERNALLY", "SELDON_CERT_MOUNT_PATH",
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
	c.executorArgs(executor.Args)
	c.executorEnv(executor.Env)
	c.predictorRecord(executor.Env)
}

func (c *comparison) executorArgs(args []string) {
	for _, flag := range []struct{ name, want string }{
		{"--protocol", cmp.Or(c.spec().Protocol, "seldon")},
		{"--transport", cmp.Or(c.spec().Transport, "rest")},
		{"--server_type", cmp.Or(c.spec().ServerType, "rpc")},
		{"--log_work_buffer_size", c.Owner.Annotation("seldon.io/executor-logger-queue-size")},
		{"--log_write_timeout_ms", c.Owner.Annotation("seldon.io/executor-logger-write-timeout-ms")},
	} {
		path := fieldpath.Key(executorPath+".args", flag.name)
		switch got, ok := flagValue(args, flag.name); {
		case !ok: // this release does not pass it
		case flag.want == "":
			c.assume(path, "")
		case got != flag.want:
			c.differs(path, flag.want, got)
		}
	}
}

func flagValue(args []string, flag string) (string, bool) {
	if i := slices.Index(args, flag); i >= 0 && i+1 < len(args) {
		return args[i+1], true
	}
	return "", false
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
