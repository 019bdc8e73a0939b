package cli

import (
	"context"
	"errors"
	"fmt"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/joberr"
	"example.com/kubectl-seldon/internal/session"
	"example.com/kubectl-seldon/internal/watch"
	"example.com/kubectl-seldon/internal/words"
	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/pkg/wait"
)

// A selection is the SeldonDeployments that status is about.
type selection struct {
	client  *cluster.Client
	watcher *watch.Watcher
	// targets is empty until the cluster has been read, unless they are named or come from a manifest.
	targets []wait.Target
	// where is the namespace, or all of them, for messages.
	where string
}

func (c *command) selection(ctx context.Context, f *statusFlags) (*selection, error) {
	if f.given() {
		m, err := c.readManifests(ctx, f.sourceFlags)
		if err == nil && len(m.sdeps) == 0 {
			err = errors.New("there is no SeldonDeployment in the manifests")
		}
		if err != nil {
			return nil, err
		}
		s := &selection{client: m.client, watcher: watch.New(m.client, scopesOf(m.sdeps)...)}
		for _, o := range m.sdeps {
			s.targets = append(s.targets, wait.Target{Namespace: o.GetNamespace(), Name: o.GetName(), Manifest: o.Unstructured})
		}
		return s, nil
	}
	client, namespace, err := c.connect()
	if err != nil {
		return nil, err
	}
	s := &selection{client: client, where: "namespace " + namespace.Name}
	if f.allNamespaces {
		namespace.Name, s.where = "", "any namespace"
	}
	s.watcher = watch.New(client, watch.Scope{Namespace: namespace.Name, Names: f.names, Selector: f.selector})
	for _, name := range f.names {
		s.targets = append(s.targets, wait.Target{Namespace: namespace.Name, Name: name})
	}
	return s, nil
}

// resolve fills in the targets from what has been read, and returns an error for named ones that are not there.
func (s *selection) resolve() error {
	if len(s.targets) == 0 {
		for _, key := range s.watcher.Store.SeldonDeployments() {
			s.targets = append(s.targets, wait.Target{Namespace: key.Namespace, Name: key.Name})
		}
	}
	var missing []string
	for _, t := range s.targets {
		if t.Manifest == nil && s.watcher.Store.Find(session.Key(t)) == nil {
			missing = append(missing, t.Name)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	return joberr.New(status.NotFound, "there is no SeldonDeployment %s in %s", words.Some(missing, 5), s.where).
		Advise("check the name and the namespace; to wait for one that is yet to be created, use status -w -f FILE")
}

func (s *selection) nothing(f *statusFlags) string {
	if f.selector != "" {
		return fmt.Sprintf("no SeldonDeployment in %s matches %s", s.where, f.selector)
	}
	return "there is no SeldonDeployment in " + s.where
}
