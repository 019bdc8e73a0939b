package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/manifest"
	"example.com/kubectl-seldon/internal/preflight"
)

// sourceFlags name manifests.
type sourceFlags struct {
	manifest.Sources
	allWorkloads bool
}

func (f *sourceFlags) addAllWorkloads(cmd *cobra.Command, waiting *pflag.FlagSet) {
	waiting.BoolVar(&f.allWorkloads, "all-workloads", false,
		"Also wait for the Deployments, StatefulSets, DaemonSets and Jobs in the manifests")
	cmd.Flags().AddFlagSet(waiting)
}

func (f *sourceFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().StringSliceVarP(&f.Files, "filename", "f", nil,
		"The manifests: a `file`, a folder, a URL, or - for standard input. May be repeated")
	cmd.Flags().StringVarP(&f.Kustomize, "kustomize", "k", "", "A `folder` with a kustomization")
	cmd.Flags().BoolVarP(&f.Recursive, "recursive", "R", false, "With -f, read subfolders too")
	mustRegister(cmd.MarkFlagFilename("filename", "yaml", "yml", "json"))
	mustRegister(cmd.MarkFlagDirname("kustomize"))
}

func (f *sourceFlags) given() bool { return len(f.Files) > 0 || f.Kustomize != "" }

func (f *sourceFlags) validate() error {
	if f.Kustomize != "" && (len(f.Files) > 0 || f.Recursive) {
		return errors.New("-k cannot be used with -f or -R")
	}
	return nil
}

// readManifests also returns the connection that they are for.
func (c *command) readManifests(ctx context.Context, f sourceFlags) (*cluster.Client, preflight.Manifests, error) {
	f.Stdin = c.In
	objects, err := manifest.Read(ctx, f.Sources)
	if err != nil {
		return nil, preflight.Manifests{}, err
	}
	client, namespace, err := c.connect()
	return client, preflight.Manifests{Objects: objects, Namespace: namespace, AllWorkloads: f.allWorkloads}, err
}
