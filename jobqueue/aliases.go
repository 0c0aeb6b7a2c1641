package jobqueue

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/google/uuid"

	"github.com/urmia/urmia/job"
)

// dropAliases leaves out the inputs that are another input by a second path, as the link "current"
// is among logs, and says so. Only names that share an inode are looked at again.
func (q *Queue) dropAliases(ctx context.Context, inputs []Input) (_ []Input, notes []string, _ error) {
	type inode struct {
		node   uuid.UUID
		number uint64
	}
	inodeOf := func(in Input) inode {
		if len(in.File.Holders) == 0 {
			return inode{number: in.File.Inode}
		}
		return inode{in.File.Holders[0], in.File.Inode}
	}
	names, suspects := map[inode]int{}, map[uuid.UUID][]string{}
	for _, in := range inputs {
		if in.File.Inode != 0 {
			names[inodeOf(in)]++
		}
	}
	for _, in := range inputs {
		if at := inodeOf(in); names[at] > 1 {
			suspects[at.node] = append(suspects[at.node], in.File.Name)
		}
	}
	aliases := map[string]string{}
	for node, some := range suspects {
		found, err := q.Files.Aliases(ctx, node, some)
		if err != nil {
			return nil, nil, err
		}
		maps.Copy(aliases, found)
	}
	if len(aliases) == 0 {
		return inputs, nil, nil
	}
	inputs = slices.DeleteFunc(inputs, func(in Input) bool { return aliases[in.File.Name] != "" })
	for i := range inputs {
		inputs[i].Index = i
	}
	first := slices.Min(slices.Collect(maps.Keys(aliases)))
	note := fmt.Sprintf("skipped %v: the same file as %v", job.Text(first), job.Text(aliases[first]))
	if len(aliases) > 1 {
		note += fmt.Sprintf("; likewise %d more", len(aliases)-1)
	}
	return inputs, []string{note}, nil
}
