// Package zktest starts real ZooKeeper servers for tests and benchmarks, and a proxy that breaks
// the way to them.
//
// A server runs in a container built from docker/ where a Docker engine answers, and otherwise as
// a local process from Debian's package. URMIA_TEST_ZOOKEEPER=docker or =local insists on one.
package zktest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v5"
)

const (
	jar       = "/usr/share/java/zookeeper.jar"
	nettyJars = "/usr/share/java/netty-*.jar" // for TLS
	image     = "urmia-test-zookeeper"
)

// QuickStartFlags are JVM flags that shorten a server's start, at the cost of its throughput.
var QuickStartFlags = []string{"-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"}

// A Server is one ZooKeeper server on loopback.
type Server struct {
	Addr string

	container string

	dir                string
	jvmFlags, moreJars []string
	process            *exec.Cmd
}

// Start starts a server that is tuned to start quickly, and waits until it serves.
func Start() (*Server, error) {
	where := os.Getenv("URMIA_TEST_ZOOKEEPER")
	if where == "docker" || where == "" && exec.Command("docker", "info").Run() == nil {
		return startContainer()
	}
	return StartLocal(QuickStartFlags...)
}

// StartLocal starts a server as a local process.
func StartLocal(jvmFlags ...string) (*Server, error) {
	s, err := configure("", jvmFlags)
	if err != nil {
		return nil, err
	}
	return s, s.Resume()
}

// PrepareSecure prepares a local server that also serves TLS at another address, to clients with a
// certificate. It shows, and trusts, the one in a PEM file that has its key too. Resume starts it.
func PrepareSecure(pemFile string) (s *Server, secureAddr string, err error) {
	if secureAddr, err = FreeAddr(); err != nil {
		return nil, "", err
	}
	host, port, _ := net.SplitHostPort(secureAddr)
	s, err = configure(fmt.Sprintf("serverCnxnFactory=org.apache.zookeeper.server.NettyServerCnxnFactory\nsecureClientPortAddress=%s\nsecureClientPort=%s\n"+
		"ssl.keyStore.location=%s\nssl.trustStore.location=%[3]s\nssl.hostnameVerification=false\n", host, port, pemFile), QuickStartFlags)
	if err != nil {
		return nil, "", err
	}
	s.moreJars, err = filepath.Glob(nettyJars)
	return s, secureAddr, err
}

// StartEnsemble starts three servers as local processes.
func StartEnsemble() (servers []*Server, err error) {
	members := "initLimit=100\nsyncLimit=25\n"
	for id := 1; id <= 3; id++ {
		addr, err := FreeAddr()
		if err != nil {
			return nil, err
		}
		host, _, _ := net.SplitHostPort(addr)
		members += fmt.Sprintf("server.%d=%s:2888:3888\n", id, host)
	}
	for id := 1; id <= 3 && err == nil; id++ {
		var s *Server
		if s, err = configure(members, QuickStartFlags); err == nil {
			servers, err = append(servers, s), errors.Join(os.WriteFile(filepath.Join(s.dir, "myid"), fmt.Append(nil, id), 0o600), s.launch())
		}
	}
	for _, s := range servers {
		err = cmp.Or(err, s.awaitServing())
	}
	return servers, err
}

// ErrNotInstalled means that no server can run as a local process.
var ErrNotInstalled = errors.New("ZooKeeper is not installed; `make zookeeper` does that")

func configure(more string, jvmFlags []string) (*Server, error) {
	if _, err := os.Stat(jar); err != nil {
		return nil, ErrNotInstalled
	}
	addr, err := FreeAddr()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "zookeeper")
	if err != nil {
		return nil, err
	}
	config, err := os.ReadFile(filepath.Join(dockerDir(), "zoo.cfg"))
	if err != nil {
		return nil, err
	}
	host, port, _ := net.SplitHostPort(addr)
	config = fmt.Appendf(config, "dataDir=%s\nclientPort=%s\nclientPortAddress=%s\n%s", dir, port, host, more)
	if err := os.WriteFile(filepath.Join(dir, "zoo.cfg"), config, 0o600); err != nil {
		return nil, err
	}
	return &Server{Addr: addr, dir: dir, jvmFlags: jvmFlags}, nil
}

func startContainer() (*Server, error) {
	addr, err := FreeAddr()
	if err != nil {
		return nil, err
	}
	if _, err := docker("build", "-t", image, "-f", filepath.Join(dockerDir(), "zookeeper.Dockerfile"), dockerDir()); err != nil {
		return nil, err
	}
	id, err := docker("create", "-p", addr+":2181", image)
	if err != nil {
		return nil, err
	}
	s := &Server{Addr: addr, container: id}
	return s, s.Resume()
}

// Kill ends the server abruptly, and keeps its data.
func (s *Server) Kill() error {
	if s.container != "" {
		_, err := docker("stop", "-t", "0", s.container)
		return err
	}
	if s.process == nil {
		return nil
	}
	err := s.process.Process.Kill()
	_ = s.process.Wait() // reports the kill
	s.process = nil
	return err
}

// Resume starts a killed server again, at the same address.
func (s *Server) Resume() error {
	if err := s.launch(); err != nil {
		return err
	}
	return s.awaitServing()
}

func (s *Server) launch() error {
	if s.container != "" {
		_, err := docker("start", s.container)
		return err
	}
	// With no members in the configuration, this runs a single server.
	s.process = exec.Command("java", slices.Concat(s.jvmFlags, []string{"-cp", strings.Join(append([]string{jar}, s.moreJars...), ":"), "org.apache.zookeeper.server.quorum.QuorumPeerMain", filepath.Join(s.dir, "zoo.cfg")})...)
	s.process.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return s.process.Start()
}

// DataDir returns where a local server keeps its data.
func (s *Server) DataDir() string { return filepath.Join(s.dir, "version-2") }

// Figure returns one of the numbers that the server keeps, such as zk_znode_count.
func (s *Server) Figure(name string) (figure int, err error) {
	answer, err := s.Ask("mntr", name+"\t")
	if _, rest, _ := strings.Cut(answer, name+"\t"); err == nil {
		_, err = fmt.Sscan(rest, &figure)
	}
	return figure, err
}

func (s *Server) awaitServing() (err error) {
	_, err = backoff.Retry(context.Background(), func() (string, error) { return s.Ask("srvr", "Mode:") },
		backoff.WithBackOff(backoff.NewConstantBackOff(25*time.Millisecond)), backoff.WithMaxElapsedTime(time.Minute))
	return err
}

// Ask sends a four-letter command, and insists that the answer contains want.
func (s *Server) Ask(command, want string) (string, error) {
	conn, err := net.Dial("tcp", s.Addr)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(500 * time.Millisecond))
	if _, err := io.WriteString(conn, command); err != nil {
		return "", err
	}
	answer, _ := io.ReadAll(conn)
	if !strings.Contains(string(answer), want) {
		return "", fmt.Errorf("ZooKeeper at %s answered %s with %q", s.Addr, command, answer)
	}
	return string(answer), nil
}

// Close ends the server and removes its data.
func (s *Server) Close() error {
	if s.container != "" {
		_, err := docker("rm", "-f", "-v", s.container)
		return err
	}
	return errors.Join(s.Kill(), os.RemoveAll(s.dir))
}

// FreeAddr returns a loopback address that nothing listens on. Its host is random too, so that no
// other test or connection takes it while its server is starting, or down.
func FreeAddr() (string, error) {
	listener, err := net.Listen("tcp", fmt.Sprintf("127.%d.%d.%d:0", 1+rand.IntN(250), rand.IntN(256), 1+rand.IntN(250)))
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

func dockerDir() string {
	_, source, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(source), "..", "..", "docker")
}

func docker(args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.Command("docker", args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("docker %s: %w: %s%s", args[0], err, out, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}
