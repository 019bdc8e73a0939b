//go:build unix

package sandbox

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

const (
	certFile   = "tls.crt"
	keyFile    = "tls.key"
	tokensFile = "tokens.csv"
)

func (s *Sandbox) writeCredentials() (err error) {
	s.CertPEM, s.KeyPEM, err = selfSignedPair()
	if err != nil {
		return fmt.Errorf("making a certificate: %w", err)
	}
	s.config = &rest.Config{
		Host:            "https://" + s.ports.apiServer.address(),
		BearerToken:     rand.Text(),
		TLSClientConfig: rest.TLSClientConfig{CAData: s.CertPEM},
		QPS:             -1,
	}
	s.client, err = kubernetes.NewForConfig(rest.AddUserAgent(s.Config(), "sandbox"))
	if err != nil {
		return err
	}
	kubeconfig := clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"sandbox": {Server: s.config.Host, CertificateAuthorityData: s.CertPEM}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"admin": {Token: s.config.BearerToken}},
		Contexts:       map[string]*clientcmdapi.Context{"sandbox": {Cluster: "sandbox", AuthInfo: "admin"}},
		CurrentContext: "sandbox",
	}
	return errors.Join(
		s.write(certFile, s.CertPEM),
		s.write(keyFile, s.KeyPEM),
		s.write(tokensFile, []byte(s.config.BearerToken+",admin,1,system:masters\n")),
		clientcmd.WriteToFile(kubeconfig, s.Kubeconfig),
	)
}

// selfSignedPair is its own authority, so the one certificate serves as every CA bundle too.
func selfSignedPair() (certPEM, keyPEM []byte, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "sandbox"},
		NotBefore:             time.Now().Add(-time.Hour),
		NotAfter:              time.Now().AddDate(1, 0, 0),
		KeyUsage:              x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		BasicConstraintsValid: true,
		IsCA:                  true,
		DNSNames:              []string{"localhost"},
		IPAddresses:           []net.IP{net.ParseIP(loopback), net.IPv6loopback},
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, nil, err
	}
	keyDER, err := x509.MarshalECPrivateKey(key)
	if err != nil {
		return nil, nil, err
	}
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}),
		pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: keyDER}), nil
}
