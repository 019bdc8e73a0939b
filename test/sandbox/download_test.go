//go:build unix

package sandbox

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
)

func TestDownload(t *testing.T) {
	const (
		kubectl  = "v1.34.3/bin/linux/amd64/kubectl"
		etcdName = "etcd-v3.6.5-linux-amd64.tar.gz"
	)
	binary := []byte("the binary")
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	files := tar.NewWriter(zipped)
	content := fstest.MapFS{"etcd-v3.6.5-linux-amd64/README.md": {}, "etcd-v3.6.5-linux-amd64/etcd": {Data: binary}}
	if err := errors.Join(files.AddFS(content), files.Close(), zipped.Close()); err != nil {
		t.Fatal(err)
	}
	sum := func(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }
	other := sum(nil) + "  etcd-v3.6.5-linux-arm64.tar.gz\n"

	tests := map[string]struct{ tool, checksums, wantErr string }{
		"a binary":                  {"kubectl", sum(binary), ""},
		"an archive":                {"etcd", other + sum(archive.Bytes()) + "  " + etcdName + "\n", ""},
		"a binary's wrong checksum": {"kubectl", sum(nil), "the published checksum is"},
		"an archive's wrong one":    {"etcd", sum(nil) + "  " + etcdName, "the published checksum is"},
		"no checksum":               {"etcd", other, "has no checksum"},
		"no such release":           {"kube-scheduler", "", "404"},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(http.FileServerFS(fstest.MapFS{
				kubectl:              {Data: binary},
				kubectl + ".sha256":  {Data: []byte(test.checksums)},
				"v3.6.5/" + etcdName: {Data: archive.Bytes()},
				"v3.6.5/SHA256SUMS":  {Data: []byte(test.checksums)},
			}))
			defer server.Close()
			target := filepath.Join(t.TempDir(), test.tool)

			err := releases{server.URL, server.URL}.find(test.tool, "amd64").download(t.Context(), target)

			got, readErr := os.ReadFile(target)
			switch {
			case test.wantErr == "":
				if err != nil || !bytes.Equal(got, binary) {
					t.Errorf("installed %q, with error %v", got, err)
				}
			case err == nil || !strings.Contains(err.Error(), test.wantErr):
				t.Errorf("got error %v, want one with %q", err, test.wantErr)
			case !errors.Is(readErr, os.ErrNotExist):
				t.Error("a refused download was installed")
			}
		})
	}
}
