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
	"k8s.io/client-go/metadata"

	"example.com/kubectl-seldon/internal/operator/sdep"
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
		return matching(choices, typed)
	}))
}

func matching(choices []string, typed string) ([]string, cobra.ShellCompDirective) {
	return slices.DeleteFunc(slices.Clone(choices), func(choice string) bool { return !strings.HasPrefix(choice, typed) }), cobra.ShellCompDirectiveNoFileComp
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
	lister, err := metadata.NewForConfigAndClient(client.Config, client.HTTP)
	if err != nil {
		return nil
	}
	if resource != sdep.Resource {
		namespace.Name = ""
	}
	ctx, cancel := context.WithTimeout(ctx, completionTimeout)
	defer cancel()
	list, err := lister.Resource(resource).Namespace(namespace.Name).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil
	}
	var names []string
	for _, item := range list.Items {
		names = append(names, item.Name)
	}
	return names
}
