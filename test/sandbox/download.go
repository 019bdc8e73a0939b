//go:build unix

package sandbox

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"strings"
)

const releasedEtcdVersion = "3.6.5"

// releases says where the projects publish.
type releases struct{ kubernetes, etcd string }

var officialReleases = releases{"https://dl.k8s.io/release", "https://github.com/etcd-io/etcd/releases/download"}

type release struct {
	url, checksumsURL string
	// member is the binary's path in the archive, if url is one.
	member string
}

func (r releases) find(name, arch string) release {
	if name == "etcd" {
		base, folder := r.etcd+"/v"+releasedEtcdVersion, "etcd-v"+releasedEtcdVersion+"-linux-"+arch
		return release{url: base + "/" + folder + ".tar.gz", checksumsURL: base + "/SHA256SUMS", member: folder + "/etcd"}
	}
	url := r.kubernetes + "/v" + kubernetesVersion + "/bin/linux/" + arch + "/" + name
	return release{url: url, checksumsURL: url + ".sha256"}
}

// download writes nothing unless the published checksum matches.
func (r release) download(ctx context.Context, target string) error {
	checksums, err := fetch(ctx, r.checksumsURL)
	if err != nil {
		return err
	}
	want, ok := checksumOf(path.Base(r.url), string(checksums))
	if !ok {
		return fmt.Errorf("%s has no checksum for %s", r.checksumsURL, path.Base(r.url))
	}
	content, err := fetch(ctx, r.url)
	if err != nil {
		return err
	}
	if got := fmt.Sprintf("%x", sha256.Sum256(content)); got != want {
		return fmt.Errorf("%s has SHA-256 %s, but the published checksum is %s", r.url, got, want)
	}
	if r.member != "" {
		content, err = extract(content, r.member)
		if err != nil {
			return fmt.Errorf("extracting %s from %s: %w", r.member, r.url, err)
		}
	}
	if err := os.WriteFile(target+".partial", content, 0o755); err != nil {
		return err
	}
	return os.Rename(target+".partial", target)
}

// checksumOf reads the output of sha256sum, or a bare checksum.
func checksumOf(name, checksums string) (string, bool) {
	for line := range strings.Lines(checksums) {
		if fields := strings.Fields(line); len(fields) == 1 || (len(fields) == 2 && fields[1] == name) {
			return fields[0], true
		}
	}
	return "", false
}

func fetch(ctx context.Context, url string) (content []byte, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, response.Body.Close()) }()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("fetching %s: %s", url, response.Status)
	}
	return io.ReadAll(response.Body)
}

func extract(archive []byte, member string) ([]byte, error) {
	unzipped, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return nil, err
	}
	files := tar.NewReader(unzipped)
	for {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return nil, os.ErrNotExist
		} else if err != nil {
			return nil, err
		}
		if header.Name == member {
			return io.ReadAll(files)
		}
	}
}
