package runner

import (
	"context"
	"net"
	"net/http"
	"sync/atomic"

	"github.com/urmia/urmia/internal/wire"
	"github.com/urmia/urmia/job"
)

// refusing is how many connections beyond the limit are told why. Any more are just closed.
const refusing = 64

type surplusKey struct{}

// limitConnections makes a server refuse what comes while it has so many connections open.
func limitConnections(server *http.Server, limit int) {
	var open atomic.Int64
	server.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		surplus := open.Add(1) - int64(limit)
		if surplus > refusing {
			_ = conn.Close()
		}
		return context.WithValue(ctx, surplusKey{}, surplus > 0)
	}
	server.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateClosed || state == http.StateHijacked { // a training's are bounded by its workers
			open.Add(-1)
		}
	}
	handler := server.Handler
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Context().Value(surplusKey{}) == true {
			w.Header().Set("Connection", "close")
			wire.WriteError(w, job.Errorf(job.Unavailable, "the runner at %s has %d connections, which is its --max-connections", r.Host, limit))
			return
		}
		handler.ServeHTTP(w, r)
	})
}
