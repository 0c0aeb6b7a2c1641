package metadata

import (
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/urmia/urmia/internal/coord"
)

// The ids of the latest requests are kept in a fixed number of nodes, so nothing need expire them.
const (
	receiptsPath     = "/requests"
	receiptShards    = 256
	receiptsPerShard = 128
)

func receiptPath(shard byte) string { return fmt.Sprintf("%s/%02x", receiptsPath, shard) }

func receiptLayout() []string {
	paths := []string{receiptsPath}
	for shard := range receiptShards {
		paths = append(paths, receiptPath(byte(shard)))
	}
	return paths
}

// Applied reports whether an update with this request id was made lately.
func (c *Catalog) Applied(request uuid.UUID) (bool, error) {
	applied, _, err := c.receipt(request)
	return applied, err
}

func (c *Catalog) receipt(request uuid.UUID) (applied bool, record coord.Op, err error) {
	at := receiptPath(request[len(request)-1])
	node, err := c.session.Get(at)
	for id := range slices.Chunk(node.Data, len(request)) {
		applied = applied || uuid.UUID(id) == request
	}
	kept := node.Data[:min(len(node.Data), (receiptsPerShard-1)*len(request))]
	return applied, coord.Set(at, slices.Concat(request[:], kept), node.Version), err
}
