// Package storage is the cluster's files as one node offers them: it writes objects to their
// holders, reads them from whichever copy is good, expands names, makes lost copies again, and frees
// this node's space.
//
// An object is safe because of the order of things. Its copies are synced before the catalog names
// them. Until then a lease keeps them, and the write that names them checks that lease. A holder
// deletes a blob only after seeing that its leases are over, that the catalog does not name it and
// that no unfinished job lists it.
package storage

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/urmia/urmia/internal/blob"
	"github.com/urmia/urmia/internal/coord"
	"github.com/urmia/urmia/internal/inplace"
	"github.com/urmia/urmia/internal/peer"
	"github.com/urmia/urmia/metadata"
	"github.com/urmia/urmia/naming"
)

// A Service is the storage of one node, for one session.
type Service struct {
	Self    naming.Node
	Session *coord.EpochSession
	View    *naming.View
	Catalog *metadata.Catalog
	Blobs   *blob.Store
	Exports *inplace.Exports
	Peers   *peer.Client
	InUse   InUse

	news sync.Map // of nodeNews, by incarnation

	// sweeping serializes the sweeps.
	sweeping sync.Mutex
	// damaged has the objects whose copies here have failed a read.
	damaged chan metadata.File
	making  sync.Once
}

func (s *Service) damage() chan metadata.File {
	s.making.Do(func() { s.damaged = make(chan metadata.File, 256) })
	return s.damaged
}

// nodeNews is what the last write to a node, or the last failure to reach it, showed.
type nodeNews struct {
	free   int64
	failed time.Time
}

// suspicion is how long a node that failed a call is tried last. A killed node looks up until its
// session expires.
const suspicion = 30 * time.Second

const (
	routeWrite   = "blobs/write"
	routeRead    = "files/read"
	routeMatch   = "exports/match"
	routeAliases = "exports/aliases"
	routeProbe   = "blobs/probe"
	routeAdopt   = "blobs/adopt"
	routeBuried  = "blobs/buried"
	routeLeased  = "blobs/leased"
	routeCollect = "blobs/collect"
)

// Routes returns what this node serves to the others.
func (s *Service) Routes() peer.Routes {
	return peer.Routes{
		routeVersions: peer.OnCall(s.statExportVersions),

		routeWrite:   peer.OnSend(s.receive),
		routeRead:    peer.OnFetch(s.serveRanges),
		routeMatch:   peer.OnCall(s.matchExports),
		routeAliases: peer.OnCall(s.aliasesHere),
		routeProbe:   peer.OnCallContext(s.probeHere),
		routeAdopt:   peer.OnCallContext(s.adopt),
		routeBuried:  peer.OnCall(s.buriedHere),
		routeLeased:  peer.OnCall(s.countLeased),
		routeCollect: peer.OnCallContext(s.collectHere),
	}
}

// RebuildRoutes returns the routes that this node serves while it rebuilds the catalog.
func (s *Service) RebuildRoutes() peer.Routes {
	return peer.Routes{routeBuried: s.Routes()[routeBuried]}
}

func (s *Service) suspect(node naming.Node) {
	s.news.Store(node.Incarnation, nodeNews{node.Free, time.Now()})
}

func (s *Service) newsOf(node naming.Node) nodeNews {
	if latest, ok := s.news.Load(node.Incarnation); ok {
		return latest.(nodeNews)
	}
	return nodeNews{free: node.Free}
}

// hasItsShareOfRoom reports whether this node takes writes, and has nearly as much free space as some nodes have on average.
func (s *Service) hasItsShareOfRoom(nodes []naming.Node) bool {
	var mean int64
	for _, node := range nodes {
		mean += s.newsOf(node).free / int64(len(nodes))
	}
	own := s.newsOf(s.Self)
	return !s.View.Now()[s.Self.ID].DiskFull && own.free >= mean/10*9 && time.Since(own.failed) > suspicion
}

// shuffled orders nodes at random, each with a chance to come first that follows its free space.
// Suspects come after the others, and nodes with a full disk last.
func (s *Service) shuffled(nodes []naming.Node) []naming.Node {
	rank := make(map[uuid.UUID]float64, len(nodes))
	for _, node := range nodes {
		news := s.newsOf(node)
		rank[node.ID] = rand.ExpFloat64() / float64(max(news.free, 1))
		if time.Since(news.failed) < suspicion {
			rank[node.ID] += 1e9
		}
		if node.DiskFull {
			rank[node.ID] += 2e9
		}
	}
	return slices.SortedFunc(slices.Values(nodes), func(a, b naming.Node) int { return cmp.Compare(rank[a.ID], rank[b.ID]) })
}
