package metadata

import (
	"errors"
	"time"

	"github.com/google/uuid"

	"github.com/urmia/urmia/internal/codec"
	"github.com/urmia/urmia/internal/coord"
)

const verifiedPath = catalogPath + "/verified"

// Verified returns when the bytes of all objects were last verified, or when it was first called.
func (c *Catalog) Verified() (time.Time, error) {
	at, _, err := coord.Read[time.Time](c.session, verifiedPath)
	if errors.Is(err, coord.ErrNoNode) {
		return time.Now(), coord.Ignore(c.session.Write(coord.Create(verifiedPath, codec.Marshal(time.Now()))), coord.ErrExists)
	}
	return at, err
}

// NoteVerified records that they have just been.
func (c *Catalog) NoteVerified() error {
	return c.session.Write(coord.Set(verifiedPath, codec.Marshal(time.Now()), coord.AnyVersion))
}

const clusterPath = "/cluster"

// ClusterID returns the id of the cluster in this tree. If there is none, it founds one with the id
// given, unless that is uuid.Nil.
func ClusterID(s coord.Session, found uuid.UUID) (uuid.UUID, error) {
	if found != uuid.Nil {
		if err := s.Write(coord.Create(clusterPath, codec.Marshal(found))); coord.Ignore(err, coord.ErrExists) != nil {
			return uuid.Nil, err
		}
	}
	id, _, err := coord.Read[uuid.UUID](s, clusterPath)
	return id, coord.Ignore(err, coord.ErrNoNode)
}
