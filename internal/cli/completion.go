package cli

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/kube"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/internal/release"
	"example.com/kubectl-seldon/internal/rollout"
	"example.com/kubectl-seldon/internal/words"
	"example.com/kubectl-seldon/pkg/status"
)

// completionTimeout keeps a cluster that is down from freezing the shell.
const completionTimeout = 2 * time.Second

// mustRegister is for calls that fail only on a flag that does not exist.
func mustRegister(err error) {
	if err != nil {
		panic(err)
	}
}

func completeWith(cmd *cobra.Command, flag string, choices ...string) {
	mustRegister(cmd.RegisterFlagCompletionFunc(flag, func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		given := typed[:strings.LastIndexByte(typed, ',')+1] // for a flag that takes a list
		matches, directive := matching(choices, typed[len(given):])
		for i := range matches {
			matches[i] = given + matches[i]
		}
		return matches, directive
	}))
}

const completionHelp = `To complete "kubectl seldon", kubectl 1.26 or later needs its own completion to be set up, and a program named
kubectl_complete-seldon on PATH. That is a link to this one, which make install creates:

  ln -s kubectl-seldon "$(dirname "$(command -v kubectl-seldon)")/kubectl_complete-seldon"

The scripts below are only for calling kubectl-seldon directly.`

func explainCompletion(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		if cmd.Name() == "completion" {
			cmd.Short, cmd.Long = "Set up completion in a shell", completionHelp
		}
	}
}

func (c *command) addPredictorFlag(cmd *cobra.Command, value *string, usage string) {
	cmd.Flags().StringVar(value, "predictor", "", usage)
	c.completeFromModel(cmd, "predictor", func(ctx context.Context, client *cluster.Client, key kube.Key) (names []string) {
		object, _ := release.RefOf(key).Get(ctx, client, func(error) bool { return false })
		for _, p := range status.Evaluate(status.Snapshot{SeldonDeployment: object}, status.Options{}).Predictors {
			names = append(names, p.Name)
		}
		return names
	})
}

// completeRevisions offers the newest first, each with its model.
func (c *command) completeRevisions(cmd *cobra.Command, predictor *string) {
	c.completeFromModel(cmd, "to", func(ctx context.Context, client *cluster.Client, key kube.Key) (hashes []string) {
		revisions, _ := rollout.History(ctx, c.lookCommand(client, false), key, *predictor)
		for _, r := range slices.Backward(revisions) {
			choice := cobra.CompletionWithDesc(words.Line(r.Hash), words.Line(words.Some(r.Models, 2)))
			if !r.Wanted && !slices.Contains(hashes, choice) {
				hashes = append(hashes, choice)
			}
		}
		return hashes
	})
}

// completeFromModel completes a flag from the model that the command line names.
func (c *command) completeFromModel(cmd *cobra.Command, flag string, choices func(context.Context, *cluster.Client, kube.Key) []string) {
	mustRegister(cmd.RegisterFlagCompletionFunc(flag, func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		names, _ := parseNames(args)
		client, namespace, err := c.connect()
		if err != nil || len(names) == 0 {
			return matching(nil, typed)
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		return matching(choices(ctx, client, kube.ModelKey(namespace.Name, names[0])), typed)
	}))
}

func matching(choices []string, typed string) ([]string, cobra.ShellCompDirective) {
	isOther := func(choice string) bool { return !strings.HasPrefix(choice, typed) }
	return slices.DeleteFunc(slices.Clone(choices), isOther), cobra.ShellCompDirectiveNoFileComp
}

func (c *command) completeConnectionFlags(root *cobra.Command) {
	mustRegister(root.RegisterFlagCompletionFunc("namespace", func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		return matching(c.listNames(cmd.Context(), corev1.SchemeGroupVersion.WithResource("namespaces")), typed)
	}))
	mustRegister(root.RegisterFlagCompletionFunc("context", func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		config, _ := c.kube.ToRawKubeConfigLoader().RawConfig() // without one there is nothing to offer
		return matching(slices.Sorted(maps.Keys(config.Contexts)), typed)
	}))
}

func (c *command) completeNames(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	kind := typed[:strings.IndexByte(typed, '/')+1]
	given, _ := parseNames(args)
	var choices []string
	for _, name := range c.listNames(cmd.Context(), sdep.Resource) {
		if !slices.Contains(given, name) {
			choices = append(choices, kind+name)
		}
	}
	return matching(choices, typed)
}

// listNames offers nothing if anything goes wrong: a completion has no place for an error.
func (c *command) listNames(ctx context.Context, resource schema.GroupVersionResource) []string {
	client, namespace, err := c.connect()
	if err != nil {
		return nil
	}
	if resource != sdep.Resource {
		namespace.Name = ""
	}
	ctx, cancel := context.WithTimeout(ctx, completionTimeout)
	defer cancel()
	list, err := client.Metadata.Resource(resource).Namespace(namespace.Name).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil
	}
	var names []string
	for _, item := range list.Items {
		names = append(names, item.Name)
	}
	return names
}
