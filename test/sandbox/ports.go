//go:build unix

package sandbox

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
)

const loopback = "127.0.0.1"

// port is a TCP port on loopback.
type port int

func (p port) String() string  { return strconv.Itoa(int(p)) }
func (p port) address() string { return net.JoinHostPort(loopback, p.String()) }

func (p port) listening(ctx context.Context) error {
	connection, err := (&net.Dialer{}).DialContext(ctx, "tcp", p.address())
	if err != nil {
		return err
	}
	return connection.Close()
}

type ports struct {
	etcd, etcdPeer, apiServer, kubelet, webhook port
}

func (s *Sandbox) reservePorts() error {
	for _, p := range []*port{&s.ports.etcd, &s.ports.etcdPeer, &s.ports.apiServer, &s.ports.kubelet, &s.ports.webhook} {
		reserved, release, err := reservePort()
		if err != nil {
			return err
		}
		*p, s.releases = reserved, append(s.releases, release)
	}
	return nil
}

// reservePort finds a port that stays free while its part is down. It lies below the range that the kernel
// gives to outgoing connections, and holding the UDP port of the same number keeps other sandboxes off it.
func reservePort() (p port, release func() error, err error) {
	for range 100 {
		p = port(20000 + rand.IntN(12000))
		var claim net.PacketConn
		claim, err = net.ListenPacket("udp", p.address())
		if err != nil {
			continue
		}
		var trial net.Listener
		trial, err = net.Listen("tcp", p.address())
		if err == nil {
			return p, claim.Close, trial.Close()
		}
		err = errors.Join(err, claim.Close())
	}
	return 0, nil, fmt.Errorf("finding a free port: %w", err)
}
