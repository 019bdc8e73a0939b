//go:build unix

package e2e

import (
	"fmt"
	"path/filepath"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// A kubeconfig is the parts of one that tests change.
type kubeconfig struct {
	*clientcmdapi.Cluster
	*clientcmdapi.AuthInfo
}

// withConfig returns the user with another kubeconfig, made from theirs or from the administrator's.
func (u *user) withConfig(change func(*kubeconfig)) *user {
	u.t.Helper()
	other, from := *u, u.kubeconfig
	if from == "" {
		from = box.Kubeconfig
	}
	config, err := clientcmd.LoadFromFile(from)
	u.must(err)
	context := config.Contexts[config.CurrentContext]
	context.Namespace = u.namespace
	change(&kubeconfig{config.Clusters[context.Cluster], config.AuthInfos[context.AuthInfo]})
	other.kubeconfig = filepath.Join(u.t.TempDir(), "kubeconfig")
	u.must(clientcmd.WriteToFile(*config, other.kubeconfig))
	return &other
}

// token returns one for a ServiceAccount, once that may do a thing that its Role allows.
func (u *user) token(account string, may authorizationv1.ResourceAttributes) string {
	u.t.Helper()
	may.Namespace = u.namespace
	u.until("the Role is in force", func() bool {
		review, err := client.AuthorizationV1().SubjectAccessReviews().Create(u.t.Context(), &authorizationv1.SubjectAccessReview{
			Spec: authorizationv1.SubjectAccessReviewSpec{User: "system:serviceaccount:" + u.namespace + ":" + account, ResourceAttributes: &may},
		}, metav1.CreateOptions{})
		return err == nil && review.Status.Allowed
	})
	request, err := client.CoreV1().ServiceAccounts(u.namespace).CreateToken(u.t.Context(), account, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	u.must(err)
	return request.Status.Token
}

var readSdeps = authorizationv1.ResourceAttributes{Verb: "list", Group: "machinelearning.seldon.io", Resource: "seldondeployments"}

// as returns the user with just the rights of Roles that exist. The first allows listing SeldonDeployments.
func (u *user) as(role string, more ...string) *user {
	u.t.Helper()
	u.kubectl("create", "serviceaccount", role+"-user")
	for _, bound := range append(more, role) { // the last is the one that token waits for
		u.kubectl("create", "rolebinding", role+"-user-"+bound, "--role", bound, "--serviceaccount", u.namespace+":"+role+"-user")
	}
	token := u.token(role+"-user", readSdeps)
	return u.withConfig(func(k *kubeconfig) { k.Token = token })
}

// allowed returns the user with just these rules, in YAML's flow style.
func (u *user) allowed(rules string) *user {
	u.t.Helper()
	role := fmt.Sprintf("role-%d", namespaces.Add(1))
	u.kubectl("apply", "-f", u.manifest(fmt.Sprintf("apiVersion: rbac.authorization.k8s.io/v1\nkind: Role\nmetadata: {name: %s}\nrules: [%s]", role, rules)))
	return u.as(role)
}
