package coord

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"github.com/urmia/urmia/internal/await"
	"github.com/urmia/urmia/internal/codec"
)

// readsInFlight is where pipelining stops paying: ZooKeeper has no call that reads several nodes.
const readsInFlight = 64

// Read decodes the record at path, and returns it with its version.
func Read[T any](s Session, path string) (T, int32, error) {
	var record T
	node, err := s.Get(path)
	if err == nil {
		err = pathError(path, codec.Unmarshal(node.Data, &record))
	}
	return record, node.Version, err
}

// ReadEach decodes the named children of parent. It leaves out those that have gone.
func ReadEach[T any](s Session, parent string, names []string) (map[string]T, error) {
	return readEach[T](s, parent, names, ErrNoNode)
}

// ReadGenuine is ReadChildren that also leaves out those that are forged, so that one cannot hide the rest.
func ReadGenuine[T any](s Session, parent string) (map[string]T, error) {
	names, err := s.Children(parent)
	if err != nil {
		return nil, err
	}
	return readEach[T](s, parent, names, ErrForged)
}

func readEach[T any](s Session, parent string, names []string, harmless error) (map[string]T, error) {
	found := make([]*T, len(names))
	var group errgroup.Group
	group.SetLimit(readsInFlight)
	for i, name := range names {
		group.Go(func() error {
			record, _, err := Read[T](s, parent+"/"+name)
			if err == nil {
				found[i] = &record
			}
			return Ignore(Ignore(err, ErrNoNode), harmless)
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	records := make(map[string]T, len(names))
	for i, record := range found {
		if record != nil {
			records[names[i]] = *record
		}
	}
	return records, nil
}

// ReadChildren decodes all the children of parent.
func ReadChildren[T any](s Session, parent string) (map[string]T, error) {
	names, err := s.Children(parent)
	if err != nil {
		return nil, err
	}
	return ReadEach[T](s, parent, names)
}

// Ensure creates a fixed layout of empty nodes, parents first, unless it is there already.
func Ensure(s Session, paths ...string) error {
	ops := make([]Op, len(paths))
	for i, path := range paths {
		ops[i] = Create(path, nil)
	}
	return Ignore(s.Write(ops...), ErrExists)
}

// DeleteTree removes path and all below it, also while others are still adding to it.
func DeleteTree(s Session, path string) error {
	for {
		names, err := s.Children(path)
		if err != nil {
			return Ignore(err, ErrNoNode)
		}
		ops := make([]Op, 0, len(names)+1)
		for _, name := range names {
			ops = append(ops, Delete(path+"/"+name, AnyVersion))
		}
		err = WriteInParts(s, append(ops, Delete(path, AnyVersion)))
		if errors.Is(err, ErrNotEmpty) {
			for _, name := range names {
				if err := DeleteTree(s, path+"/"+name); err != nil {
					return err
				}
			}
		} else if !IsConflict(err) {
			return err
		}
	}
}

// Fitting returns how many of ops fit in a write beside so many bytes of others: at least one, if there is any.
func Fitting(ops []Op, beside int) int {
	for n, op := range ops {
		if beside += Size(op); n > 0 && beside > WriteBudget {
			return n
		}
	}
	return len(ops)
}

// WriteInParts applies ops in order, in as few writes as they fit in.
func WriteInParts(s Session, ops []Op) error {
	for len(ops) > 0 {
		n := Fitting(ops, 0)
		if err := s.Write(ops[:n]...); err != nil {
			return err
		}
		ops = ops[n:]
	}
	return nil
}

// AwaitChange returns once the node at path is missing or has been written since it was created.
// It returns the node's data, if there is any.
func AwaitChange(ctx context.Context, s Session, path string) ([]byte, error) {
	for {
		node, changed, err := s.Watch(path)
		if err == nil && node.Version == 0 {
			if err = await.Event(ctx, changed); err == nil {
				node, err = s.Get(path) // another watch would most likely never fire
			}
		}
		if err != nil || node.Version > 0 {
			return node.Data, Ignore(err, ErrNoNode)
		}
	}
}

// Ignore returns err unless it is the expected one.
func Ignore(err, expected error) error {
	if errors.Is(err, expected) {
		return nil
	}
	return err
}
