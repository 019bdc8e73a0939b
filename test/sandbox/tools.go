//go:build unix

package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

const (
	kubernetesVersion = "1.34.3"
	condaEtcdVersion  = "3.4.16"
	kwokPackage       = "sigs.k8s.io/kwok/cmd/kwok@v0.8.0"
)

var toolNames = []string{"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl", "kwok"}

// Tools returns the path of each binary that a sandbox needs, by name. Those that are not on PATH are
// installed once into .tools at the module's root. log receives progress, and may be nil.
func Tools(ctx context.Context, log io.Writer) (paths map[string]string, err error) {
	if log == nil {
		log = io.Discard
	}
	paths = map[string]string{}
	var absent []string
	for _, name := range toolNames {
		paths[name], err = exec.LookPath(name)
		if err != nil {
			absent = append(absent, name)
		}
	}
	if len(absent) == 0 {
		return paths, nil
	}

	root, err := ModuleRoot()
	if err != nil {
		return nil, err
	}
	dir := filepath.Join(root, ".tools")
	unlock, err := lock(ctx, dir)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, unlock()) }()
	if err := os.MkdirAll(filepath.Join(dir, "bin"), 0o755); err != nil {
		return nil, err
	}
	for _, name := range absent {
		paths[name] = filepath.Join(dir, "bin", name)
		if _, err := exec.LookPath(paths[name]); err == nil {
			continue
		}
		progress(log, "installing %s into %s", name, dir)
		if err := install(ctx, name, dir); err != nil {
			return nil, fmt.Errorf("installing %s: %w", name, err)
		}
	}
	return paths, nil
}

// install puts a binary into dir/bin only once it is whole, so that an interrupted run is simply repeated.
func install(ctx context.Context, name, dir string) error {
	target := filepath.Join(dir, "bin", name)
	if name == "kwok" {
		cmd := exec.CommandContext(ctx, "go", "install", kwokPackage)
		cmd.Env = append(os.Environ(), "GOBIN="+filepath.Dir(target))
		return runInstaller(cmd)
	}
	for _, client := range []string{"micromamba", "mamba", "conda"} {
		if _, err := exec.LookPath(client); err == nil {
			return installFromConda(ctx, client, filepath.Join(dir, "conda"), target)
		}
	}
	if runtime.GOOS != "linux" {
		return errors.New("the Kubernetes project publishes its servers for Linux only: install micromamba, or put the binaries on PATH")
	}
	return officialReleases.find(name, runtime.GOARCH).download(ctx, target)
}

// installFromConda links target to the binary of that name in an environment that holds them all.
func installFromConda(ctx context.Context, client, prefix, target string) error {
	packages := []string{"etcd=" + condaEtcdVersion, "kubernetes-server=" + kubernetesVersion, "kubernetes-client=" + kubernetesVersion}
	finished := filepath.Join(prefix, "finished")
	if _, err := os.Stat(finished); err != nil {
		if err := os.RemoveAll(prefix); err != nil {
			return err
		}
		args := slices.Concat([]string{"create", "--yes", "--prefix", prefix, "--override-channels", "--channel", "conda-forge"}, packages)
		if err := runInstaller(exec.CommandContext(ctx, client, args...)); err != nil {
			return err
		}
		if err := os.WriteFile(finished, nil, 0o644); err != nil {
			return err
		}
	}
	return errors.Join(os.RemoveAll(target), os.Symlink(filepath.Join(prefix, "bin", filepath.Base(target)), target))
}

func runInstaller(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", strings.Join(cmd.Args, " "), err, output)
	}
	return nil
}

// ModuleRoot returns the nearest folder with a go.mod, from the working directory up.
func ModuleRoot() (string, error) {
	start, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for dir := start; ; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir, nil
		}
		if dir == filepath.Dir(dir) {
			return "", fmt.Errorf("no go.mod in or above %s: run this inside the repository", start)
		}
	}
}
