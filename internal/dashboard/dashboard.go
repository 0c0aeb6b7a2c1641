// Package dashboard serves a page about a cluster to one person's browser.
//
// Whoever can use the page can cancel jobs and read objects, and any local user or web site can reach
// a port on loopback. So the page's requests need a secret, which it gets once for the secret in its
// link. It is sent as a header: a cookie would also go to other users' servers on the same host.
package dashboard

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"embed"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"slices"
	"sync/atomic"

	"github.com/google/uuid"

	"github.com/urmia/urmia/client"
	"github.com/urmia/urmia/internal/wire"
	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/metadata"
)

//go:embed page
var page embed.FS

const (
	// The page shows up to maxRows of a listing, and previewSize bytes of an object.
	maxRows     = 500
	previewSize = 64 << 10
	policy      = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self'; frame-ancestors 'none'; base-uri 'none'"
)

// A Dashboard is a handler for one address.
type Dashboard struct {
	cluster         *client.Client
	host            string
	ticket, session string
	ticketUsed      atomic.Bool
	mux             http.ServeMux
}

// New returns the dashboard that is served at host, which has its port.
func New(cluster *client.Client, host string) *Dashboard {
	d := &Dashboard{cluster: cluster, host: host, ticket: rand.Text(), session: rand.Text()}
	files, _ := fs.Sub(page, "page") // it is embedded
	d.mux.Handle("GET /", http.FileServerFS(files))
	d.mux.HandleFunc("POST /session", d.admit)
	for pattern, answer := range map[string]func(*http.Request) (any, error){
		"GET /api/nodes":             func(r *http.Request) (any, error) { return cluster.NodesWithVitals(r.Context()) },
		"GET /api/jobs":              d.jobs,
		"GET /api/jobs/{id}":         aboutJob(func(ctx context.Context, id uuid.UUID) (any, error) { return cluster.Status(ctx, id) }),
		"POST /api/jobs/{id}/cancel": aboutJob(func(ctx context.Context, id uuid.UUID) (any, error) { return nil, cluster.CancelJob(ctx, id) }),
		"GET /api/objects":           d.browse,
	} {
		d.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if !bears(r, d.session) {
				http.Error(w, "open the link that `urmia dashboard` prints", http.StatusUnauthorized)
				return
			}
			value, err := answer(r)
			wire.WriteAnswer(w, value, err)
		})
	}
	return d
}

// Link returns the address that lets one browser in. No request carries what follows the #.
func (d *Dashboard) Link() string { return "http://" + d.host + "/#ticket=" + d.ticket }

func (d *Dashboard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Security-Policy", policy)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	if origin := r.Header.Get("Origin"); origin != "" && origin != "http://"+r.Host {
		http.Error(w, "this page is not for other sites", http.StatusForbidden)
		return
	}
	d.mux.ServeHTTP(w, r)
}

func bears(r *http.Request, secret string) bool {
	return subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+secret)) == 1
}

func (d *Dashboard) admit(w http.ResponseWriter, r *http.Request) {
	if !bears(r, d.ticket) || d.ticketUsed.Swap(true) {
		http.Error(w, "the link has been used; start `urmia dashboard` again", http.StatusUnauthorized)
		return
	}
	_, _ = io.WriteString(w, d.session) // the browser has gone
}

func aboutJob(answer func(context.Context, uuid.UUID) (any, error)) func(*http.Request) (any, error) {
	return func(r *http.Request) (any, error) {
		id, err := job.ParseID(r.PathValue("id"))
		if err != nil {
			return nil, err
		}
		return answer(r.Context(), id)
	}
}

// jobs returns those that are running, and then the latest.
func (d *Dashboard) jobs(r *http.Request) (any, error) {
	jobs, err := d.cluster.Jobs(r.Context())
	slices.Reverse(jobs)
	slices.SortStableFunc(jobs, func(a, b job.Status) int {
		return cmp.Compare(min(a.Ended.Unix(), 0), min(b.Ended.Unix(), 0)) // the zero time is long before 1970
	})
	return jobs[:min(len(jobs), maxRows)], err
}

// A view is a directory's entries, or an object's and its first bytes.
type view struct {
	Name    job.Text    `json:"name"`
	Entries []job.Entry `json:"entries"`
	Preview *job.Text   `json:"preview,omitempty"`
	More    bool        `json:"more"`
}

var errEnough = errors.New("the page has enough")

func (d *Dashboard) browse(r *http.Request) (any, error) {
	name := d.cluster.FullName(r.URL.Query().Get("name"))
	v := view{Name: job.Text(name), Entries: []job.Entry{}}
	err := d.cluster.List(r.Context(), []string{name}, false, func(entry job.Entry) error {
		if v.More = len(v.Entries) == maxRows; v.More {
			return errEnough
		}
		v.Entries = append(v.Entries, entry)
		return nil
	})
	readPreview := func(content io.Reader) error {
		start, err := io.ReadAll(io.LimitReader(content, previewSize+1))
		v.Preview, v.More = new(job.Text(start[:min(len(start), previewSize)])), len(start) > previewSize
		return cmp.Or(err, errEnough)
	}
	// A job's links have the version that it saved.
	if version, invalid := uuid.Parse(r.URL.Query().Get("version")); invalid == nil {
		if err := d.cluster.ReadVersion(r.Context(), name, version, readPreview); !errors.Is(err, errEnough) {
			return nil, err
		}
		return v, nil
	}
	if err == nil && len(v.Entries) == 1 && v.Entries[0].Name == v.Name && !v.Entries[0].Dir {
		err = d.cluster.Read(r.Context(), []string{name}, func(_ string, content io.Reader) error {
			return readPreview(content)
		})
	}
	if _, isSearch := metadata.ParseGlob(name); errors.Is(err, errEnough) || isSearch && errors.Is(err, job.NotFound) {
		err = nil
	}
	return v, err
}
