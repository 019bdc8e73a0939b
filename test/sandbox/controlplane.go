//go:build unix

package sandbox

import (
	"context"
	"runtime"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const etcdData = "etcd-data"

// auditPolicy gives one line for each request: a watch's or a port-forward's when it starts, any other's when it ends.
const auditPolicy = `
apiVersion: audit.k8s.io/v1
kind: Policy
rules:
- {level: Metadata, verbs: [watch], omitStages: [RequestReceived, ResponseComplete]}
- {level: Metadata, resources: [{group: "", resources: [pods/portforward]}], omitStages: [ResponseStarted, ResponseComplete]}
- {level: Metadata, omitStages: [RequestReceived, ResponseStarted]}
`

func (s *Sandbox) startEtcd(ctx context.Context) error {
	client, peer := "http://"+s.ports.etcd.address(), "http://"+s.ports.etcdPeer.address()
	return s.launch(ctx, etcd, program{
		path: s.tools["etcd"],
		args: []string{
			"--data-dir=" + s.path(etcdData), "--unsafe-no-fsync",
			"--listen-client-urls=" + client, "--advertise-client-urls=" + client,
			"--listen-peer-urls=" + peer, "--initial-advertise-peer-urls=" + peer, "--initial-cluster=default=" + peer,
		},
		// etcd 3.4 refuses to run on Arm without this.
		env:   []string{"ETCD_UNSUPPORTED_ARCH=" + runtime.GOARCH},
		ready: s.ports.etcd.listening,
	})
}

func (s *Sandbox) startAPIServer(ctx context.Context) error {
	if err := s.write("audit-policy.yaml", []byte(auditPolicy)); err != nil {
		return err
	}
	return s.launch(ctx, APIServer, program{
		path: s.tools["kube-apiserver"],
		args: []string{
			"--etcd-servers=http://" + s.ports.etcd.address(),
			"--bind-address=" + loopback, "--advertise-address=" + loopback, "--secure-port=" + s.ports.apiServer.String(),
			"--cert-dir=" + s.dir, "--tls-cert-file=" + s.path(certFile), "--tls-private-key-file=" + s.path(keyFile),
			"--token-auth-file=" + s.path(tokensFile), "--authorization-mode=RBAC",
			"--service-account-key-file=" + s.path(keyFile), "--service-account-signing-key-file=" + s.path(keyFile),
			"--service-account-issuer=https://" + loopback, "--service-cluster-ip-range=10.96.0.0/16",
			"--kubelet-preferred-address-types=InternalIP",
			"--audit-policy-file=" + s.path("audit-policy.yaml"), "--audit-log-path=" + s.AuditLog,
			// In megabytes. A rotation would hide requests from a test that counts them.
			"--audit-log-maxsize=100000",
			// Endpoints may not hold a loopback address.
			"--endpoint-reconciler-type=none",
			// No node controller runs to lift the not-ready taint.
			"--disable-admission-plugins=TaintNodesByCondition",
			// On etcd 3.4 a streamed list fails after it has begun, and KWOK then hears of pods only now and then.
			"--feature-gates=WatchList=false",
			// For examples/drain.
			"--feature-gates=MutatingAdmissionPolicy=true", "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
		},
		ready: s.serves("/readyz"),
	})
}

func (s *Sandbox) serves(path string) func(context.Context) error {
	return func(ctx context.Context) error {
		return s.client.Discovery().RESTClient().Get().AbsPath(path).Do(ctx).Error()
	}
}

func (s *Sandbox) componentArgs(extra ...string) []string {
	return append([]string{
		"--kubeconfig=" + s.Kubeconfig, "--leader-elect=false", "--secure-port=0", "--bind-address=" + loopback,
		"--kube-api-qps=200", "--kube-api-burst=400",
	}, extra...)
}

func (s *Sandbox) startScheduler(ctx context.Context) error {
	return s.launch(ctx, scheduler, program{path: s.tools["kube-scheduler"], args: s.componentArgs()})
}

// startControllers knows that they are at work when a ServiceAccount that it deleted is back.
func (s *Sandbox) startControllers(ctx context.Context) error {
	accounts := s.client.CoreV1().ServiceAccounts(metav1.NamespacePublic)
	if err := accounts.Delete(ctx, "default", metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	return s.launch(ctx, Controllers, program{
		path: s.tools["kube-controller-manager"],
		args: s.componentArgs(
			"--controllers=deployment,replicaset,statefulset,daemonset,job,ttl-after-finished,garbagecollector,namespace,serviceaccount,serviceaccount-token,"+
				"resourcequota,horizontalpodautoscaling,disruption,clusterrole-aggregation",
			"--service-account-private-key-file="+s.path(keyFile), "--root-ca-file="+s.path(certFile),
		),
		ready: func(ctx context.Context) error {
			_, err := accounts.Get(ctx, "default", metav1.GetOptions{})
			return err
		},
	})
}
