// Package wire is what both ends of Urmia's HTTP connections agree on: the bodies of requests,
// how an error travels, and how connections are made.
package wire

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/google/uuid"

	"github.com/urmia/urmia/internal/coord"
	"github.com/urmia/urmia/job"
)

// MaxRequest is the largest body that is not a stream of files: about a million names.
const MaxRequest = 256 << 20

// Heartbeat is how often a runner shows a client that waits for a job that it is still there.
const Heartbeat = 2 * time.Second

// Names is the body of a request about several names.
type Names struct {
	Names []job.Text `json:"names"`
	// Deep takes in all that is below a directory.
	Deep bool `json:"deep,omitempty"`
}

// A Line is one line of a streamed answer: a value, or the end, which may be an error.
type Line[T any] struct {
	Value *T         `json:"value,omitempty"`
	End   bool       `json:"end,omitempty"`
	Error *job.Error `json:"error,omitempty"`
}

// A Finding is one line of a check's answer: a problem, or last of all the sum.
type Finding struct {
	Problem *job.Problem `json:"problem,omitempty"`
	Health  *job.Health  `json:"health,omitempty"`
}

// FileHeader starts each file in a stream between a client and a runner.
type FileHeader struct {
	Name job.Text `json:"name"`
	// SelectedBy is the name, directory or glob of a read that the file answers.
	SelectedBy job.Text `json:"selected_by,omitempty"`
	// Version tells one write of an object from every other.
	Version uuid.UUID `json:"version,omitzero"`
}

var statusOf = map[job.Code]int{
	job.Invalid: http.StatusBadRequest, job.NotFound: http.StatusNotFound, job.Conflict: http.StatusConflict,
	job.Unavailable: http.StatusServiceUnavailable, job.Internal: http.StatusInternalServerError,
}

// Classify gives the errors of lower layers their code.
func Classify(err error) error {
	if errors.Is(err, coord.ErrSessionLost) {
		return job.Errorf(job.Unavailable, "the runner has lost its connection to ZooKeeper")
	}
	return err
}

// WriteAnswer answers a request with the error if there is one, and else with the value as JSON, unless that is nil.
func WriteAnswer(w http.ResponseWriter, value any, err error) {
	if err != nil {
		WriteError(w, err)
	} else if value != nil {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(value) // the caller has gone
	}
}

// WriteError answers a request with an error.
func WriteError(w http.ResponseWriter, err error) {
	sent := job.AsError(Classify(err))
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(statusOf[sent.Code])
	_ = json.NewEncoder(w).Encode(sent) // the caller has gone
}

// Do sends a request. An answer other than success comes back as a *job.Error; any other error
// means that there was no answer.
func Do(transport http.RoundTripper, request *http.Request) (io.ReadCloser, error) {
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return response.Body, nil
	}
	defer response.Body.Close()
	var sent job.Error
	if json.NewDecoder(response.Body).Decode(&sent) != nil || sent.Code == "" {
		return nil, job.Errorf(job.Internal, "%s %s: %s", request.Method, request.URL.Path, response.Status)
	}
	return nil, &sent
}

// URL returns the address of a route on a runner.
func URL(addr, route string) string { return (&url.URL{Scheme: "https", Host: addr}).String() + route }

// KeepAlive notices a machine that has vanished within about twenty seconds.
var KeepAlive = net.KeepAliveConfig{Enable: true, Idle: 5 * time.Second, Interval: 5 * time.Second, Count: 3}

// NewTransport returns a transport that uses no proxy and speaks HTTP/1.1, which moves bulk data
// faster than HTTP/2 does.
func NewTransport(config *tls.Config) *http.Transport {
	return &http.Transport{
		DialTLSContext:      func(ctx context.Context, _, addr string) (net.Conn, error) { return Dial(ctx, addr, config) },
		MaxIdleConnsPerHost: 32,
		IdleConnTimeout:     time.Minute,
		DisableCompression:  true,
	}
}
