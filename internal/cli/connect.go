package cli

import (
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/tools/clientcmd"

	"example.com/kubectl-seldon/internal/cluster"
	"example.com/kubectl-seldon/internal/cmderror"
	"example.com/kubectl-seldon/internal/manifest"
	"example.com/kubectl-seldon/internal/operator/sdep"
	"example.com/kubectl-seldon/pkg/status"
)

// connect reads the kubeconfig and the connection flags. It makes no request.
func (c *command) connect() (*cluster.Client, manifest.Namespace, error) {
	// As an override, this flag would make client-go pass over the in-cluster configuration.
	patience, err := clientcmd.ParseTimeout(*c.kube.Timeout)
	if err != nil {
		return nil, manifest.Namespace{}, fmt.Errorf("--request-timeout: %w", err)
	}
	*c.kube.Timeout = "0"

	var namespace manifest.Namespace
	config, err := c.kube.ToRESTConfig()
	if err == nil {
		namespace.Name, namespace.Explicit, err = c.kube.ToRawKubeConfigLoader().Namespace()
	}
	if clientcmd.IsEmptyConfig(err) {
		return nil, namespace, cmderror.New(status.Unreachable, "no cluster is configured").Advise("set KUBECONFIG, or pass --kubeconfig")
	} else if err != nil {
		return nil, namespace, cmderror.New(status.Usage, "the kubeconfig cannot be used: %v", err).Advise("list its contexts").
			Try("config get-contexts")
	}
	config.Timeout, config.UserAgent = patience, fmt.Sprintf("kubectl-seldon/%s (%s/%s)", currentVersion(), runtime.GOOS, runtime.GOARCH)
	client, err := cluster.Connect(config)
	return client, namespace, err
}

// kubectlFlags returns the flags that chose the cluster, quoted for a shell. Credentials are left out.
func (c *command) kubectlFlags() string {
	var given []string
	flags := []struct{ name, value string }{
		{"kubeconfig", *c.kube.KubeConfig}, {"context", *c.kube.Context},
		{"cluster", *c.kube.ClusterName}, {"user", *c.kube.AuthInfoName},
	}
	for _, flag := range flags {
		if needsQuotes.MatchString(flag.value) {
			flag.value = "'" + strings.ReplaceAll(flag.value, "'", `'\''`) + "'"
		}
		if flag.value != "" {
			given = append(given, "--"+flag.name+" "+flag.value)
		}
	}
	return strings.Join(given, " ")
}

var needsQuotes = regexp.MustCompile(`[^\w@%+=:,./-]`)

// sdepTypes are the ways in which kubectl lets one name the resource.
var sdepTypes = []string{"sdep", "sdeps", "seldondeployment", "seldondeployments"}

// parseNames takes NAME and TYPE/NAME, and drops repeats.
func parseNames(args []string) ([]string, error) {
	var names []string
	for _, arg := range args {
		name := arg
		if kind, rest, ok := strings.Cut(arg, "/"); ok {
			resource, group, qualified := strings.Cut(strings.ToLower(kind), ".")
			if !slices.Contains(sdepTypes, resource) || qualified && !strings.HasSuffix(group, sdep.Group) {
				return nil, fmt.Errorf("%q is not a SeldonDeployment: give NAME or sdep/NAME", arg)
			}
			name = rest
		}
		if len(validation.IsDNS1123Subdomain(name)) > 0 {
			return nil, fmt.Errorf("%q is not a valid name", name)
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names, nil
}
