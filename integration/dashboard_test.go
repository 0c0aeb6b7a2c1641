package integration

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/urmia/urmia/internal/check"
	"github.com/urmia/urmia/job"
)

func (c *cluster) startDashboard() (link string) {
	dashboard := c.Command("dashboard")
	out := check.Must(dashboard.StdoutPipe())
	check.OK(c.t, dashboard.Start())
	c.t.Cleanup(func() { _, _ = dashboard.Process.Kill(), dashboard.Wait() })
	return strings.TrimSpace(check.Must(bufio.NewReader(out).ReadString('\n')))
}

// A page is a tab of headless Chromium.
type page struct {
	t   *testing.T
	ctx context.Context
}

func openPage(t *testing.T, link string) page {
	chromium, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("the dashboard's test needs chromium on the path")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(chromium), chromedp.WindowSize(1140, 900), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.WSURLReadTimeout(check.Patience))
	ctx, stopBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(func() { closeTab(); stopBrowser() })
	check.OK(t, chromedp.Do(ctx, chromedp.Navigate(link)))
	return page{t, ctx}
}

func (p page) holds(condition string) bool {
	holds, err := chromedp.Run(p.ctx, chromedp.Evaluate[bool]("Boolean("+condition+")"))
	check.OK(p.t, err)
	return holds
}

func (p page) await(condition string) {
	p.t.Helper()
	check.Eventually(p.t, condition, func() bool { return p.holds(condition) })
}

func (p page) shows(text string) {
	p.t.Helper()
	p.await(fmt.Sprintf("document.body.innerText.includes(%q)", text))
}

func (p page) click(text string) {
	p.t.Helper()
	p.await(fmt.Sprintf("(element => (element?.click(), element))([...document.querySelectorAll('a, button')].find(e => e.textContent == %q))", text))
}

func TestTheDashboardInABrowser(t *testing.T) {
	const markup = `<img src=x onerror=alert(1)><b id=injected>`
	c, g := startCluster(t), newGate(t)
	c.putRows()
	c.put("odd/"+markup, markup)
	c.put("odd/\xff #?%", "bytes\n")
	p := openPage(t, c.startDashboard())
	p.shows("None yet")
	p.shows(" free")

	// Each of these shows without a reload.
	c.await(c.submit("--name", "training", "-m", "cat", "-t", "@logistic --epochs 12 --holdout 0.1", "rows",
		"--save", "model.npz"))
	p.click("training")
	p.await("document.querySelector('#loss .holdout')?.points.length == 12")
	p.await("document.querySelectorAll('#timeline .map').length >= 3 && document.querySelector('#timeline .train')")

	// A job's link shows the version that the job saved, or says that it has been replaced.
	c.await(c.submit("--name", "report", "-m", "echo first", "--save", "report", "--range", "1:1"))
	for _, test := range []struct{ job, object, content string }{
		{"report", "/tester/stor/report", "first"}, {"training", "/tester/stor/model.npz", "This is not text"},
	} {
		openLink := func() {
			p.click("Overview")
			p.click(test.job)
			p.click(test.object)
		}
		openLink()
		p.shows(test.content)
		c.put(test.object, "later")
		openLink()
		p.shows(test.object + " has been replaced since the job saved it")
	}

	p.click("Overview")
	c.try("job", "submit", "-w", "--name", markup, "-m", "cat >&2; false # "+markup, "odd/<*").failed(t)
	p.click(markup)
	p.await(fmt.Sprintf("document.querySelector('pre')?.textContent.includes(%q)", markup))
	check.Equal(t, p.holds("document.querySelector('#injected, main img')"), false)

	p.click("Overview")
	stuck := c.submit("--name", "stuck", "-m", g.before("true"), "rows/0")
	task := g.next()
	p.shows("1 of 2")
	p.click("stuck")
	p.await("document.querySelector('#timeline title')?.textContent.endsWith('so far')")
	p.await("window.confirm = () => true")
	p.click("Cancel job")
	check.Receive(t, task.gone)
	p.shows("cancelled")
	check.Equal(t, check.Must(c.api.Status(t.Context(), stuck)).State, job.Cancelled)

	p.click("Objects")
	p.click("odd/")
	p.shows("#?%")
	p.await("(input => (input.value = 'onerror', input.dispatchEvent(new Event('change'))))(document.querySelector('input'))")
	p.await("document.querySelectorAll('tr').length == 2 && document.body.innerText.includes('<img')")

	for name, content := range map[string]string{markup: markup, "\uFFFD #?%": "bytes\n"} {
		p.click("Objects")
		p.click("odd/")
		p.click(name)
		p.await(fmt.Sprintf("document.querySelector('pre')?.textContent == %q", content))
		check.Equal(t, p.holds("document.querySelector('#injected, main img')"), false)
	}
}

func TestTheDashboardIsForOneBrowser(t *testing.T) {
	t.Parallel()
	site, ticket, _ := strings.Cut(startClusterAt(t, "", 1).startDashboard(), "#ticket=")
	ask := func(method, path, secret, origin string) (int, string) {
		request := check.Must(http.NewRequestWithContext(t.Context(), method, site+path, nil))
		request.Header = http.Header{"Authorization": {"Bearer " + secret}, "Origin": {origin}}
		response, err := http.DefaultTransport.RoundTrip(request)
		check.OK(t, err)
		defer response.Body.Close()
		check.Contains(t, response.Header.Get("Content-Security-Policy"), "default-src 'none'", "frame-ancestors 'none'")
		return response.StatusCode, string(check.Must(io.ReadAll(response.Body)))
	}
	status := func(status int, _ string) int { return status }
	check.Equal(t, status(ask("POST", "session", "guess", "")), http.StatusUnauthorized)
	_, session := ask("POST", "session", ticket, "")
	check.Equal(t, []int{
		status(ask("GET", "api/jobs", session, "")), status(ask("POST", "session", ticket, "")), status(ask("GET", "api/jobs", ticket, "")),
		status(ask("GET", "api/objects", "", "")), status(ask("GET", "api/jobs", session, "http://127.0.0.1:1")),
	}, []int{http.StatusOK, http.StatusUnauthorized, http.StatusUnauthorized, http.StatusUnauthorized, http.StatusForbidden})
}
