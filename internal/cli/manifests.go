package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/manifest"
	"example.com/kubectl-seldon/internal/store"
	"example.com/kubectl-seldon/internal/watch"
)

// sourceFlags name manifests.
type sourceFlags struct{ manifest.Sources }

func (f *sourceFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().StringSliceVarP(&f.Files, "filename", "f", nil, "A manifest: a `file`, a folder, a URL, or - for standard input; may be repeated")
	cmd.Flags().StringVarP(&f.Kustomize, "kustomize", "k", "", "A `folder` with a kustomization")
	cmd.Flags().BoolVarP(&f.Recursive, "recursive", "R", false, "Read the folders within a folder too")
	mustRegister(cmd.MarkFlagFilename("filename", "yaml", "yml", "json"))
	mustRegister(cmd.MarkFlagDirname("kustomize"))
}

func (f *sourceFlags) given() bool { return len(f.Files) > 0 || f.Kustomize != "" }

func (f *sourceFlags) validate() error {
	if f.Kustomize != "" && (len(f.Files) > 0 || f.Recursive) {
		return errors.New("-k goes with neither -f nor -R")
	}
	return nil
}

// manifests is what a command has read, with the connection that it is for.
type manifests struct {
	client    *cluster.Client
	namespace manifest.Namespace
	objects   []manifest.Object
	// sdeps are the SeldonDeployments among the objects.
	sdeps []manifest.Object
}

func (c *command) readManifests(ctx context.Context, f sourceFlags) (m manifests, err error) {
	f.Stdin = c.In
	if m.objects, err = manifest.Read(ctx, f.Sources); err != nil {
		return m, err
	}
	if m.client, m.namespace, err = c.connect(); err != nil {
		return m, err
	}
	m.sdeps, err = manifest.SeldonDeployments(m.objects, m.namespace)
	return m, err
}

func keysOf(objects []manifest.Object) []store.Key {
	var keys []store.Key
	for _, o := range objects {
		keys = append(keys, store.KeyOf(o))
	}
	return keys
}

// scopesOf returns what to watch for these SeldonDeployments.
func scopesOf(sdeps []manifest.Object) []watch.Scope {
	var scopes []watch.Scope
	for _, o := range sdeps {
		i := slices.IndexFunc(scopes, func(s watch.Scope) bool { return s.Namespace == o.GetNamespace() })
		if i < 0 {
			i, scopes = len(scopes), append(scopes, watch.Scope{Namespace: o.GetNamespace()})
		}
		scopes[i].Names, scopes[i].Expected = append(scopes[i].Names, o.GetName()), append(scopes[i].Expected, o.Unstructured)
	}
	return scopes
}
