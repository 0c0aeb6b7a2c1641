package integration

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/urmia/urmia/internal/check"
	"github.com/urmia/urmia/internal/sample"
)

// Commands that would start a runner, or wait for Ctrl-C, have tests of their own.
var (
	commandInDocs = regexp.MustCompile(`(?m)^(?:go run ./cmd/)?(urmia (?:run|job|model|put|ls|cat|get|rm|check|nodes|keygen)\b.*)`)
	exampleFiles  = map[string]string{
		"main.go": "package main\n", "huge.txt": "b\na\n", "photos/a.png": "a\n", "logs/a.txt": "a b\n",
		"convert": "#!/bin/sh\ncat\n", "mapper.py": "#!/bin/sh\ncat\n", "reducer.py": "#!/bin/sh\ncat\n",
		"access.log": string(sample.AccessLog(1, 100)), "events/1": string(sample.Rows(1, 50)),
		"archive/old/b.txt": "b\n", "orders.csv": "id\n1\n", "load.py": "#!/bin/sh\ncat\n",
		"bin/lookup.py": "#!/bin/sh\ncat \"$1\"\n", "ref/users.csv": "id\n1\n",
		"train.csv":   "1,0,255\n2,255,0\n",
		"monday.csv":  "ad_id,clicked\n7,1\n8,0\n",
		"tuesday.csv": "ad_id,clicked\n7,1\n8,0\n",
	}
)

func TestTheCommandsInTheDocsRun(t *testing.T) {
	t.Parallel()
	for _, file := range []string{"../README.md", "../docs/jobs.md", "../docs/cluster.md", "../docs/reliability.md", "../docs/parameter-server.md"} {
		t.Run(filepath.Base(file), func(t *testing.T) {
			c := startCluster(t)
			p := place{t: t, dir: t.TempDir()}
			for name, content := range exampleFiles {
				p.write(name, content)
			}
			if strings.Contains(file, "parameter-server") {
				p.write("network.py", strings.Replace(string(check.Must(os.ReadFile("../examples/network/network.py"))), "/usr/bin/env python3", python, 1))
			}
			c.put("logs/old", "old\n")
			shell(t, p.dir, "gzip logs/a.txt archive/old/b.txt")
			check.OK(t, os.WriteFile(filepath.Join(c.Runners[0].ExportDir, "log"), sample.AccessLog(1, 100), 0o644))
			var script strings.Builder
			for _, match := range commandInDocs.FindAllStringSubmatch(string(check.Must(os.ReadFile(file))), -1) {
				command := strings.ReplaceAll(match[1], "/nodes/*/logs/", "/nodes/*/files/")
				if failing, isFailing := strings.CutSuffix(command, "# fails"); isFailing {
					command = "if " + failing + "; then exit 1; fi"
				}
				script.WriteString(command + "\n")
			}
			check.Contains(t, script.String(), "urmia ")
			shell(t, p.dir, "set -x\n"+script.String(), append(c.Env(), "PATH="+filepath.Dir(binary)+":"+p.dir+":"+os.Getenv("PATH"))...)
		})
	}
}

// blocksIn returns the code of one language on a page of the docs.
func blocksIn(page, language string) (blocks []string) {
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllSubmatch(check.Must(os.ReadFile("../docs/"+page)), -1) {
		blocks = append(blocks, string(match[1]))
	}
	return blocks
}

func TestTheGoInTheDocsRunsInAnotherModule(t *testing.T) {
	t.Parallel()
	c, p := startClusterAt(t, "", 1), place{t: t, dir: t.TempDir()}
	c.put("logs/a", "ERROR one\nfine\nERROR two\n")
	p.write("go.mod", strings.Replace(string(check.Must(os.ReadFile("../go.mod"))), "module github.com/urmia/urmia", "module example", 1)+
		fmt.Sprintf("\nrequire github.com/urmia/urmia v0.0.0\nreplace github.com/urmia/urmia => %q\n", check.Must(filepath.Abs(".."))))
	p.write("go.sum", string(check.Must(os.ReadFile("../go.sum"))))
	p.write("main.go", `package main

import (
	"context"
	"fmt"
	"os"

	"github.com/urmia/urmia/client"
	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/ps"
	"github.com/urmia/urmia/ps/logic"
)

func main() {
	ctx := context.Background()
	{`+blocksIn("api.md", "go")[0]+`fmt.Println(err)}
	{`+blocksIn("parameter-server.md", "go")[0]+`fmt.Println(err)}
}`)
	check.Equal(t, shell(t, p.dir, "yes word | head -3 | go run .", append(c.Env(), "CGO_ENABLED=0")...), "2\n<nil>\nword\t3\n<nil>\n")
}

func TestThePythonInTheDocsRuns(t *testing.T) {
	t.Parallel()
	p := place{t: t, dir: t.TempDir()}
	p.write("worker.py", `import types, numpy
batches = [types.SimpleNamespace(ids=[3, 7])] * 2
improved, gradients = numpy.ones((784, 10)), numpy.ones((2, 32))
`+blocksIn("parameter-server.md", "python")[0]+"print(current.sum(), rows.shape, rows.max() < 0)")
	check.Equal(t, shell(t, p.dir, binary+" run -t '"+python+" worker.py' -s worker.py --workers 2"), strings.Repeat("7840.0 (2, 32) True\n", 2))
}

func TestTheJobFileInTheDocsRuns(t *testing.T) {
	t.Parallel()
	p := place{t: t, dir: t.TempDir()}
	p.write("job.json", blocksIn("jobs.md", "json")[0])
	p.write("parse.py", "#!/bin/sh\ncat\n")
	p.write("logs/day/a", "b\na\n")
	check.Equal(t, shell(t, p.dir, "gzip logs/day/a; "+binary+" run -f job.json"), "a\nb\n")
}

func TestTheAPIGuideRuns(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("curl"); err != nil {
		t.Skip(err)
	}
	c := startClusterAt(t, "", 1)
	script := blocksIn("api.md", "sh")[0] + `for route in v1/nothing "v1/objects/remove -d {\"name\":[]}" "v1/objects/list -d {}{}"; do curl -sk --key key.pem --cert cert.pem https://$URMIA_ADDR/$route; done`
	check.Contains(t, shell(t, t.TempDir(), script, c.Env()...), `"name":"n1"`, `"code":"not_found"`, `"code":"invalid"`, "unknown field", "more after the request")
}

var (
	linkInDocs = regexp.MustCompile(`\]\(([^)#]*)(#[^)]*)?\)`)
	pathInDocs = regexp.MustCompile("`((?:cmd|client|internal|integration|jobqueue|ps)/[\\w/.]+)`")
	testInDocs = regexp.MustCompile("`(Test\\w+)")
)

func TestWhatTheDocsReferToExists(t *testing.T) {
	t.Parallel()
	tests := shell(t, "..", "grep -rh '^func Test' --include '*_test.go' .")
	for _, page := range append(check.Must(filepath.Glob("../docs/*.md")), "../README.md") {
		text := string(check.Must(os.ReadFile(page)))
		for _, link := range linkInDocs.FindAllStringSubmatch(text, -1) {
			target := filepath.Join(filepath.Dir(page), cmp.Or(link[1], filepath.Base(page)))
			check.Must(os.Stat(target))
			if link[2] != "" {
				headings := strings.NewReplacer("# ", "#", " ", "-", "'", "").Replace(strings.ToLower(string(check.Must(os.ReadFile(target)))))
				check.Contains(t, headings, link[2]+"\n")
			}
		}
		for _, path := range pathInDocs.FindAllStringSubmatch(text, -1) {
			check.Must(os.Stat("../" + path[1]))
		}
		for _, test := range testInDocs.FindAllStringSubmatch(text, -1) {
			check.Contains(t, tests, "func "+test[1])
		}
	}
}

func TestTheTrainingGuideRuns(t *testing.T) {
	t.Parallel()
	p := place{t: t, dir: t.TempDir()}
	p.write("monday.log", string(sample.AccessLog(1, 2000)))
	p.write("tuesday.log", string(sample.AccessLog(2, 2000)))
	p.write("clicks.csv", "event_id,ad_id,clicked\n1,7,1\n2,8,0\n")
	shell := exec.Command("bash", "-ec", strings.Join(blocksIn("training.md", "sh"), ""))
	shell.Dir, shell.Env = p.dir, append(os.Environ(), "PATH="+filepath.Dir(binary)+":"+os.Getenv("PATH"))
	check.Contains(t, begin(t, shell)().succeeded(t), "held out", "accuracy", "0\t2000\n")
	p.write("row", "dir=pages method=GET depth:3\n")
	predict := exec.Command(binary, "model", "predict", "failures.npz", "row")
	predict.Dir = p.dir
	var got, want float64
	check.Must(fmt.Sscanf(p.python("-c", blocksIn("training.md", "python")[0]), "1 %f", &got))
	check.Must(fmt.Sscanf(begin(t, predict)().succeeded(t), "0\t%f", &want))
	check.Equal(t, math.Abs(got-want) < 1e-6, true)
}
