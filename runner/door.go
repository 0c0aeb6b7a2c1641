package runner

import (
	"net/http"
	"sync/atomic"
	"time"

	"github.com/urmia/urmia/internal/await"
	"github.com/urmia/urmia/internal/wire"
	"github.com/urmia/urmia/job"
)

// A door passes requests to the current session's handler.
type door struct {
	mux    atomic.Pointer[http.ServeMux]
	opened await.Signal
}

// doorWait covers the moment between a node's joining, when others may call it, and its being ready.
const doorWait = 2 * time.Second

func (d *door) set(mux *http.ServeMux) {
	d.mux.Store(mux)
	d.opened.Fire()
}

func (d *door) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if opened := d.opened.Next(); d.mux.Load() == nil {
		await.AtMost(r.Context(), doorWait, opened)
	}
	if mux := d.mux.Load(); mux != nil {
		mux.ServeHTTP(w, r)
	} else {
		wire.WriteError(w, job.Errorf(job.Unavailable, "the runner at %s is not connected to ZooKeeper", r.Host))
	}
}
