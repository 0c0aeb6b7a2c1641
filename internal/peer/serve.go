package peer

import (
	"context"
	"io"
	"net/http"

	"github.com/google/uuid"

	"github.com/urmia/urmia/internal/codec"
	"github.com/urmia/urmia/internal/frames"
	"github.com/urmia/urmia/internal/wire"
	"github.com/urmia/urmia/job"
)

// Routes are the handlers that a package offers to other runners, by route.
type Routes map[string]http.Handler

// Mount serves the routes, for the calls that are meant for self.
func (routes Routes) Mount(mux *http.ServeMux, self uuid.UUID) {
	for route, handler := range routes {
		mux.HandleFunc("POST "+routePrefix+route, func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get(nodeHeader) != self.String() {
				wire.WriteError(w, job.Errorf(job.Unavailable, "another node now answers at %s", r.Host))
				return
			}
			handler.ServeHTTP(w, r)
		})
	}
}

func decoded[Request any](serve func(http.ResponseWriter, *http.Request, Request)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var request Request
		data, err := io.ReadAll(http.MaxBytesReader(w, r.Body, wire.MaxRequest))
		if err == nil {
			err = codec.Unmarshal(data, &request)
		}
		if err != nil {
			wire.WriteError(w, job.Errorf(job.Invalid, "%s: %v", r.URL.Path, err))
			return
		}
		serve(w, r, request)
	}
}

func answer(w http.ResponseWriter, reply any, err error) {
	if err != nil {
		wire.WriteError(w, err)
		return
	}
	_, _ = w.Write(codec.Marshal(reply)) // the caller has gone
}

// OnCall serves Call.
func OnCall[Request, Reply any](serve func(Request) (Reply, error)) http.Handler {
	return OnCallContext(func(_ context.Context, request Request) (Reply, error) { return serve(request) })
}

// OnCallContext is OnCall for long work, with a context that ends when the caller cancels or disconnects.
func OnCallContext[Request, Reply any](serve func(context.Context, Request) (Reply, error)) http.Handler {
	return decoded(func(w http.ResponseWriter, r *http.Request, request Request) {
		reply, err := serve(r.Context(), request)
		answer(w, reply, err)
	})
}

// OnSend serves Send.
func OnSend[Reply any](serve func(body io.Reader) (Reply, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reply, err := serve(r.Body)
		answer(w, reply, err)
	})
}

// OnFetch serves Fetch.
func OnFetch[Request any](serve func(context.Context, Request, *frames.Writer) error) http.Handler {
	return decoded(func(w http.ResponseWriter, r *http.Request, request Request) {
		stream := frames.NewWriter(w)
		_ = stream.Close(serve(r.Context(), request, stream)) // the caller has gone
	})
}

// OnConnect serves Connect. accept returns the function that then owns the connection.
func OnConnect[Request any](accept func(context.Context, Request) (func(io.ReadWriteCloser), error)) http.Handler {
	return decoded(func(w http.ResponseWriter, r *http.Request, request Request) {
		serve, err := accept(r.Context(), request)
		if err != nil {
			wire.WriteError(w, err)
			return
		}
		// The caller sends nothing before it has the answer, so no byte is left in the buffer.
		conn, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer conn.Close()
		if _, err := io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: urmia\r\n\r\n"); err == nil {
			serve(conn)
		}
	})
}
