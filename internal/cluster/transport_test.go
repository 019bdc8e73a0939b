//go:build unix

package cluster_test

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientauthentication "k8s.io/client-go/pkg/apis/clientauthentication/v1"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"

	"example.com/kubectl-seldon/internal/cluster"
)

// serve answers over HTTP/2 with the name in the client's certificate as its version, and counts the connections.
func serve(t *testing.T) (*rest.Config, *atomic.Int32) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name := ""
		if certificates := r.TLS.PeerCertificates; len(certificates) > 0 {
			name = certificates[0].DNSNames[0]
		}
		fmt.Fprintf(w, `{"gitVersion": %q}`, name)
	}))
	connections := &atomic.Int32{}
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.EnableHTTP2, server.TLS = true, &tls.Config{ClientAuth: tls.RequestClientCert}
	server.StartTLS()
	t.Cleanup(server.Close)
	return &rest.Config{Host: server.URL, TLSClientConfig: rest.TLSClientConfig{Insecure: true}}, connections
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestExpiredClientCertificateIsRenewed(t *testing.T) {
	const apiVersion = "client.authentication.k8s.io/v1"
	credential := filepath.Join(t.TempDir(), "credential.json")
	issue := func(name string, expires time.Time) {
		certificate, key, err := cert.GenerateSelfSignedCertKey(name, nil, nil)
		must(t, err)
		text, err := json.Marshal(clientauthentication.ExecCredential{TypeMeta: metav1.TypeMeta{APIVersion: apiVersion, Kind: "ExecCredential"},
			Status: &clientauthentication.ExecCredentialStatus{ClientCertificateData: string(certificate), ClientKeyData: string(key), ExpirationTimestamp: &metav1.Time{Time: expires}}})
		must(t, err)
		must(t, os.WriteFile(credential, text, 0o600))
	}
	config, _ := serve(t)
	config.ExecProvider = &clientcmdapi.ExecConfig{APIVersion: apiVersion, Command: "cat", Args: []string{credential}, InteractiveMode: clientcmdapi.NeverExecInteractiveMode}
	client, err := cluster.Connect(config)
	must(t, err)
	for i, name := range []string{"first", "second"} {
		issue(name, time.Now().Add(time.Duration(2*i-1)*time.Hour))
		seen := ""
		must(t, cluster.Retry(t.Context(), cluster.IsTransient, func() error {
			info, err := client.Version(t.Context())
			seen = info.GitVersion
			return err
		}))
		if seen != name {
			t.Errorf("the server sees the certificate %q, want %q", seen, name)
		}
	}
}

func TestRequestsThatStartTogetherShareOneConnection(t *testing.T) {
	config, connections := serve(t)
	client, err := cluster.Connect(config)
	must(t, err)
	var group sync.WaitGroup
	for range 90 {
		group.Go(func() {
			if _, err := client.Version(t.Context()); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	if n := connections.Load(); n != 1 {
		t.Errorf("%d connections", n)
	}
}
