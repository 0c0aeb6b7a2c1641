package metadata

import (
	"github.com/google/uuid"

	"github.com/urmia/urmia/internal/codec"
)

// BindRequestID returns an ID for Update.Request that depends on the caller's id and on the request's content.
// A repeat then does nothing, and another request that reuses id is applied instead of being taken for a repeat.
func BindRequestID(id uuid.UUID, content any) uuid.UUID {
	return uuid.NewSHA1(id, codec.Marshal(content))
}
