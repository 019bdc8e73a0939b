// Package manifest reads the objects in files, folders, URLs, standard input and
// kustomizations. It reads all of them or none, so that a broken file applies nothing.
package manifest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/pkg/status"
)

const downloadTimeout = time.Minute

// Sources are what -f, -k and -R name.
type Sources struct {
	Files     []string
	Kustomize string
	Recursive bool
	Stdin     io.Reader
}

// An Object is one object of a manifest.
type Object struct {
	*unstructured.Unstructured
	// Source names the file, and the line unless it is the first.
	Source string
	// Export is zero unless the object was saved from a cluster.
	Export Export
}

// An Export says which stored object a manifest was saved from, and at which version.
type Export struct {
	UID             types.UID
	Generation      int64
	ResourceVersion string
	Created         time.Time
	// Status and LastApplied are the status and kubectl's annotation as they were then.
	Status      any
	LastApplied string
}

// IsOf reports whether the manifest may have been saved from this object, and not from one in another cluster.
func (e Export) IsOf(stored *unstructured.Unstructured) bool {
	if e.UID != "" {
		return e.UID == stored.GetUID()
	}
	return e.Created.IsZero() || e.Created.Equal(stored.GetCreationTimestamp().Time)
}

// Read returns the objects in order.
func Read(ctx context.Context, sources Sources) ([]Object, error) {
	type answer struct {
		objects []Object
		err     error
	}
	done := make(chan answer, 1)
	go func() { // a read of standard input cannot be cancelled, only abandoned
		r := &reader{Sources: sources}
		err := r.readAll(ctx)
		done <- answer{r.objects, err}
	}()
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case a := <-done:
		if a.err != nil {
			return nil, cmderror.From(a.err, status.BadManifest)
		}
		return a.objects, nil
	}
}

type reader struct {
	Sources
	objects []Object
	size    int
}

func (r *reader) readAll(ctx context.Context) error {
	for _, name := range r.Files {
		var err error
		switch {
		case name == "-":
			err = r.read("standard input", r.Stdin)
		case strings.HasPrefix(name, "http://"), strings.HasPrefix(name, "https://"):
			err = r.download(ctx, name)
		default:
			err = r.readPath(name)
		}
		if err != nil {
			return err
		}
	}
	if r.Kustomize != "" {
		if err := r.kustomize(); err != nil {
			return err
		}
	}
	if len(r.objects) == 0 {
		names := strings.Join(append(slices.Clone(r.Files), r.Kustomize), " ")
		return fmt.Errorf("there are no objects in %s", strings.TrimSpace(strings.Replace(names+" ", "- ", "standard input ", 1)))
	}
	return nil
}

func (r *reader) read(name string, input io.Reader) error {
	data, err := io.ReadAll(io.LimitReader(input, int64(maxTotalBytes-r.size+1)))
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	r.size += len(data)
	if r.size > maxTotalBytes {
		return fmt.Errorf("%s: the manifests are larger than the limit of %d MiB", name, maxTotalBytes>>20)
	}
	objects, err := Parse(name, data)
	r.objects = append(r.objects, objects...)
	return err
}

func (r *reader) readPath(pattern string) error {
	paths := []string{pattern}
	if _, err := os.Stat(pattern); errors.Is(err, fs.ErrNotExist) {
		paths, _ = filepath.Glob(pattern)
		if len(paths) == 0 {
			return fmt.Errorf("%s: no such file or folder", pattern)
		}
	}
	for _, root := range paths {
		if err := r.walk(root, true); err != nil {
			return err
		}
	}
	return nil
}

// walk reads a file that was named, whatever its ending, and in a folder those that kubectl would.
func (r *reader) walk(path string, named bool) error {
	isManifest := named || slices.Contains([]string{".json", ".yaml", ".yml"}, filepath.Ext(path))
	stat := os.Lstat // links to folders may form a cycle
	if named {
		stat = os.Stat
	}
	info, err := stat(path)
	switch {
	case err != nil:
		return err
	case info.IsDir() && (named || r.Recursive):
		entries, err := os.ReadDir(path)
		for _, entry := range entries {
			if err == nil {
				err = r.walk(filepath.Join(path, entry.Name()), false)
			}
		}
		return err
	case info.IsDir() || !isManifest:
		return nil
	}
	file, err := os.Open(path) //nolint:gosec // the user names the file
	if err != nil {
		return err
	}
	defer file.Close()
	return r.read(path, file)
}

func (r *reader) download(ctx context.Context, address string) error {
	parsed, err := url.Parse(address)
	if err != nil {
		return errors.New("the URL of a manifest is malformed")
	}
	name := parsed.Scheme + "://" + parsed.Host + parsed.Path // the rest may hold credentials
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return fmt.Errorf("%s: %w", name, errors.Unwrap(err))
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return fmt.Errorf("%s: %w", name, errors.Unwrap(err))
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: the server answered %s", name, response.Status)
	}
	return r.read(name, response.Body)
}

func (r *reader) kustomize() error {
	options := krusty.MakeDefaultOptions()
	options.Reorder = krusty.ReorderOptionLegacy // as kubectl has it: namespaces and settings first
	built, err := krusty.MakeKustomizer(options).Run(filesys.MakeFsOnDisk(), r.Kustomize)
	var text []byte
	if err == nil {
		text, err = built.AsYaml()
	}
	if err != nil {
		return fmt.Errorf("%s: %s", r.Kustomize, kustomizeFailure(err))
	}
	return r.read("kustomization "+r.Kustomize, strings.NewReader(string(text)))
}
