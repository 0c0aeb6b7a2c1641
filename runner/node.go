package runner

import (
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/urmia/urmia/internal/coord"
	"github.com/urmia/urmia/internal/peer"
	"github.com/urmia/urmia/internal/shuffle"
	"github.com/urmia/urmia/internal/task"
	"github.com/urmia/urmia/internal/train"
	"github.com/urmia/urmia/jobqueue"
	"github.com/urmia/urmia/metadata"
	"github.com/urmia/urmia/naming"
)

// A node is the parts that run jobs during one session. Its maker gives it its files.
type node struct {
	*jobqueue.Queue
	executor *task.Executor
	peers    *peer.Client
}

// joinCluster registers self, and wires the parts. Nothing runs before the queue is started.
func joinCluster(session coord.Session, self naming.Node, tasks *task.Host, transport http.RoundTripper, holderWait time.Duration) (*node, error) {
	catalog, err := metadata.Open(session)
	if err == nil {
		err = catalog.AdmitHolder(self.ID)
	}
	if err == nil {
		err = jobqueue.Prepare(session, self.ID)
	}
	if err == nil {
		err = naming.Join(session, self)
	}
	if err != nil {
		return nil, err
	}
	view, err := naming.Watch(session)
	if err != nil {
		return nil, err
	}
	peers := &peer.Client{Self: self.ID, Transport: transport, View: view}
	exchange := &shuffle.Exchange{Store: &tasks.Outputs, View: view, Peers: peers, Space: tasks.Space, LargeMerges: semaphore.NewWeighted(2)}
	executor := &task.Executor{
		Host: tasks, Exchange: exchange, Trainer: &train.Host{View: view, Peers: peers}, View: view, HolderWait: holderWait,
	}
	queue := &jobqueue.Queue{
		Self: self, Session: session, View: view, Catalog: catalog, Peers: peers, Outputs: exchange, Executor: executor, HolderWait: holderWait,
	}
	return &node{queue, executor, peers}, nil
}
