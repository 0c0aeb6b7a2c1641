package integration

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/urmia/urmia/internal/check"
	"github.com/urmia/urmia/internal/coord"
	"github.com/urmia/urmia/internal/zktest"
)

// shell runs a script that must succeed, and may take minutes.
func shell(t *testing.T, dir, script string, env ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), "bash", "-ec", script)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), env...), &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", script, err, out, &stderr)
	}
	return string(out)
}

func TestMetricsAndHealthChecks(t *testing.T) {
	t.Parallel()
	addr, way := check.Must(zktest.FreeAddr()), check.Must(zktest.NewProxy(zooKeeper.Addr))
	defer way.Close()
	c := startClusterAt(t, way.Addr, 1, append(quickLoss, "--monitor", addr)...)
	get := func(path string) string {
		response, err := http.DefaultTransport.RoundTrip(check.Must(http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+addr+path, nil)))
		check.OK(t, err)
		defer response.Body.Close()
		return fmt.Sprintf("%d %s", response.StatusCode, check.Must(io.ReadAll(response.Body)))
	}
	c.urmia("job", "submit", "-w", "--range", "1:3", "-m", "cat")
	check.Eventually(t, "the job is counted", func() bool { return strings.Contains(get("/metrics"), `urmia_jobs_ended_total{state="done"} 1`) })
	check.Contains(t, get("/metrics"), "\nurmia_tasks_total 3\n", `urmia_jobs_ended_total{state="failed"} 0`, "\nurmia_nodes_up 1\n", "# TYPE urmia_slots gauge", "\ngo_goroutines ")
	check.Equal(t, get("/readyz")+get("/v1/nodes")[:3], "200 ok\n404")
	way.Partition(true)
	check.Eventually(t, "the runner is not ready", func() bool { return strings.HasPrefix(get("/readyz"), "503") })
	check.Contains(t, get("/healthz")+get("/metrics"), "200 ok", "\nurmia_ready 0\n")
}

func TestARunnerTakesItsOptionsFromTheEnvironment(t *testing.T) {
	t.Parallel()
	c, dir := startClusterAt(t, "", 0), t.TempDir()
	r := check.Must(c.Add("flag"))
	r.Args = []string{"runner", "--name", "flag"}
	r.Env = []string{"URMIA_NAME=variable", "URMIA_LISTEN=" + r.Addr, "URMIA_DATA=" + r.DataDir, "URMIA_KEY_FILE=" + c.KeyFile, "URMIA_SLOTS=7", "URMIA_EXPORT=a=" + dir + ":b=" + dir}
	check.OK(t, r.Start())
	check.Equal(t, strings.Fields(c.urmia("nodes"))[5:], []string{"flag", "up", r.Addr, "7", "a,b"})
	r.Stop()
	r.Env = append(r.Env, "URMIA_SLOTS=many")
	check.Fails(t, r.Start(), "URMIA_SLOTS=many")
}

func writeCertificate(t *testing.T, file, host string) {
	key := check.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.ParseIP(host)}, IsCA: true, BasicConstraintsValid: true}
	template.Subject.CommonName = "test"
	check.OK(t, os.WriteFile(file, append(
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: check.Must(x509.MarshalPKCS8PrivateKey(key))}),
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: check.Must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))})...), 0o600))
}

func TestZooKeeperOverTLS(t *testing.T) {
	t.Parallel()
	own := filepath.Join(t.TempDir(), "own.pem")
	server, addr, err := zktest.PrepareSecure(own)
	if errors.Is(err, zktest.ErrNotInstalled) {
		t.Skip(err)
	}
	check.OK(t, err)
	t.Cleanup(func() { check.OK(t, server.Close()) })
	host, _, _ := net.SplitHostPort(addr)
	writeCertificate(t, own, host)
	check.OK(t, server.Resume())
	c := startClusterAt(t, addr, 1, "--zk-ca", own, "--zk-cert", own, "--zk-key", own)
	check.Equal(t, c.urmia("job", "submit", "-o", "--range", "1:2", "-m", "cat"), "1\n2\n")

	_, err = coord.DialZooKeeper(t.Context(), coord.ZooKeeper{Servers: addr, TLS: new(tls.Config), SessionTimeout: 6 * time.Second})
	check.Fails(t, err, "certificate signed by unknown authority")
}

func TestAnArchiveRunsOutsideTheCheckout(t *testing.T) {
	t.Parallel()
	dir, platform := t.TempDir(), runtime.GOOS+"-"+runtime.GOARCH
	shell(t, "..", "make -s dist PLATFORMS="+platform+" DIST="+dir)
	out := shell(t, dir, `shasum -c SHA256SUMS; tar -xzf urmia-*.tar.gz; cd urmia-`+platform+`; PATH=$PWD:$PATH
		urmia --version; urmia run -m @words -r @count -r '@top 5' 'docs/**/*.md'
		source <(urmia completion bash)
		for line in "urmia jo" "urmia job submit --keep"; do COMP_WORDS=($line); COMP_CWORD=$((${#COMP_WORDS[@]}-1)); _urmia; echo "<${COMPREPLY[*]}>"; done`)
	check.Contains(t, out, ": OK", "urmia version ", "the\t", "<job>\n<--keep-going>\n")
}

func TestAJobOutlivesTheLossOfContainers(t *testing.T) {
	if os.Getenv("URMIA_TEST_ZOOKEEPER") != "docker" {
		t.Skip("make test-docker runs this")
	}
	project := "test" + uuid.NewString()[:8]
	t.Cleanup(func() { check.OK(t, exec.Command("make", "-C", "..", "cluster-down", "PROJECT="+project).Run()) })
	started := shell(t, "..", "make -s cluster PROJECT="+project)
	urmia := func(script string) string {
		return shell(t, t.TempDir(), fmt.Sprintf(`%s PATH=%s:$PATH
			container() { docker ps -aq -f label=com.docker.compose.project=%s -f label=com.docker.compose.service=$1; }
			%s`, strings.TrimSpace(started[strings.LastIndex(started, "export "):]), filepath.Dir(binary), project, script))
	}
	id := strings.TrimSpace(urmia(`for i in $(seq 30); do echo $i >$i; done; urmia put . in >&2
		urmia job submit --open -m '[ $(id -u) != 0 ]; [ $URMIA_NODE != n1 ] || sleep 1000; cat' -r @sum in`))
	// n1 leads the job, and is stuck in its tasks.
	check.Equal(t, urmia(`docker stop -t 0 $(container zk1) >&2
		docker network disconnect `+project+`_default $(container n1)
		export URMIA_ADDR=${URMIA_ADDR#*,}
		for try in $(seq 20); do urmia job close `+id+` && break; done
		urmia job watch `+id+`; urmia job result `+id), "465\n")
}
