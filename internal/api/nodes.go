package api

import (
	"net/http"

	"github.com/urmia/urmia/internal/peer"
	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/naming"
)

const routeVitals = "vitals"

// PeerRoutes returns what this node serves to the others.
func (s *Server) PeerRoutes() peer.Routes {
	return peer.Routes{routeVitals: peer.OnCall(s.vitals)}
}

func (s *Server) vitals(struct{}) (*job.Vitals, error) { return new(s.Vitals()), nil }

func (s *Server) listNodes(_ http.ResponseWriter, r *http.Request) (any, error) {
	cluster, err := s.Queue.View.Fresh()
	sorted := cluster.Sorted()
	nodes, vitals := make([]job.Node, len(sorted)), make([]*job.Vitals, len(sorted))
	if r.URL.Query().Get("vitals") == "true" {
		vitals = peer.AskAll(r.Context(), s.Queue.Peers, sorted, routeVitals, s.vitals, struct{}{})
	}
	for i, n := range sorted {
		nodes[i] = job.Node{
			Name: n.Name, ID: n.ID, Addr: n.Addr, Up: n.Up, Draining: n.Draining, DiskFull: n.DiskFull,
			Slots: n.Slots, Exports: n.Exports, Vitals: vitals[i],
		}
	}
	return nodes, err
}

func (s *Server) forgetNode(_ http.ResponseWriter, r *http.Request) (any, error) {
	return nil, s.Storage.Forget(r.Context(), r.PathValue("name"), r.URL.Query().Get("force") == "true")
}

func (s *Server) drainNode(_ http.ResponseWriter, r *http.Request) (any, error) {
	return s.Storage.Drain(r.Context(), r.PathValue("name"), r.URL.Query().Get("one_copy") == "true")
}

func (s *Server) undrainNode(_ http.ResponseWriter, r *http.Request) (any, error) {
	return nil, naming.Drain(s.Queue.Session, r.PathValue("name"), false)
}

func (s *Server) ownVitals(http.ResponseWriter, *http.Request) (any, error) { return s.Vitals(), nil }
