package api

import (
	"bufio"
	"cmp"
	"net/http"
	"strconv"
	"time"

	"github.com/urmia/urmia/internal/frames"
	"github.com/urmia/urmia/internal/wire"
	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/metadata"
)

func (s *Server) putObjects(_ http.ResponseWriter, r *http.Request) (any, error) {
	id, err := requestID(r)
	if err != nil {
		return nil, err
	}
	copies := 0
	if text := r.URL.Query().Get("copies"); text != "" {
		if copies, err = strconv.Atoi(text); err != nil {
			return nil, job.Errorf(job.Invalid, "copies=%q is not a number", text)
		}
	}
	return nil, s.Storage.Put(r.Context(), id, copies, frames.NewReader(r.Body))
}

func (s *Server) readObjects(w http.ResponseWriter, r *http.Request) (any, error) {
	request, err := readJSON[wire.Names](w, r)
	if err != nil {
		return nil, err
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	stream := frames.NewWriter(w)
	_ = stream.Close(wire.Classify(s.Storage.Get(r.Context(), request.Names, stream))) // the client has gone
	return nil, nil
}

func (s *Server) listObjects(w http.ResponseWriter, r *http.Request) (any, error) {
	request, err := readJSON[wire.Names](w, r)
	if err != nil {
		return nil, err
	}
	cluster := s.Storage.View.Now()
	buffered := bufio.NewWriterSize(w, 64<<10)
	defer buffered.Flush()
	return lines(w.Header(), buffered, func(send func(job.Entry) error) error {
		for _, name := range request.Names {
			err := s.Storage.List(r.Context(), string(name), request.Deep, func(file metadata.File) error {
				entry := job.Entry{Name: job.Text(file.Name), Dir: file.Dir}
				if !file.Dir {
					entry.Size, entry.Modified, entry.Holders = file.Size, time.Unix(file.Modified, 0).UTC(), cluster.Names(file.Holders...)
				}
				return send(entry)
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *Server) removeObjects(w http.ResponseWriter, r *http.Request) (any, error) {
	id, err := requestID(r)
	if err != nil {
		return nil, err
	}
	request, err := readJSON[wire.Names](w, r)
	if err != nil {
		return nil, err
	}
	return nil, s.Storage.Remove(metadata.BindRequestID(id, request), request)
}

func (s *Server) checkObjects(w http.ResponseWriter, r *http.Request) (any, error) {
	request, err := readJSON[job.Check](w, r)
	request.Below = cmp.Or(request.Below, "/")
	if err := cmp.Or(err, metadata.CheckName(string(request.Below))); err != nil {
		return nil, err
	}
	return lines(w.Header(), w, func(send func(wire.Finding) error) error {
		health, err := s.Storage.Check(r.Context(), request, func(problem job.Problem) error { return send(wire.Finding{Problem: &problem}) })
		if err != nil {
			return err
		}
		return send(wire.Finding{Health: &health})
	})
}
