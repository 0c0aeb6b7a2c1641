package learn

import (
	"math/rand/v2"

	"github.com/urmia/urmia/internal/disk"
	"github.com/urmia/urmia/internal/offheap"
)

const slabSize = 32 << 20

// A shelf keeps blocks of rows: in memory while there is room, and then in a file.
type shelf struct {
	count  int // rows
	room   int64
	dir    string
	slabs  [][]byte
	file   *disk.Scratch
	blocks []shelved
}

type shelved struct {
	data    []byte // nil if it is in the file
	offset  int64
	lengths []int
}

func (t *Training) newShelf(share float64) *shelf {
	return &shelf{room: int64(share * float64(t.Memory)), dir: t.Dir}
}

// put copies a block. The lengths of its parts are multiples of four.
func (s *shelf) put(rows int, block ...[]byte) (err error) {
	if rows == 0 {
		return nil
	}
	var kept shelved
	size := 0
	for _, part := range block {
		kept.lengths, size = append(kept.lengths, len(part)), size+len(part)
	}
	last := len(s.slabs) - 1
	fits := last >= 0 && size <= cap(s.slabs[last])-len(s.slabs[last])
	if !fits && int64(size) <= s.room {
		slab := offheap.Make[byte](max(size, int(min(slabSize, s.room))))
		s.slabs, s.room, last, fits = append(s.slabs, slab[:0]), s.room-int64(len(slab)), last+1, true
	}
	if fits {
		for _, part := range block {
			s.slabs[last] = append(s.slabs[last], part...)
		}
		kept.data = s.slabs[last][len(s.slabs[last])-size:]
	} else if kept.offset, err = s.spill(block); err != nil {
		return err
	}
	s.blocks, s.count = append(s.blocks, kept), s.count+rows
	return nil
}

func (s *shelf) spill(block parts) (offset int64, err error) {
	if s.file == nil {
		if s.file, err = disk.NewScratch(s.dir); err != nil {
			return 0, err
		}
	}
	offset = s.file.End
	for _, part := range block {
		if _, err := s.file.Write(part); err != nil {
			return 0, err
		}
	}
	return offset, nil
}

// each visits the blocks, in the order of putting if random is nil. A block is valid during the call only.
func (s *shelf) each(random *rand.Rand, visit func(parts) error) error {
	var order []int
	if random != nil {
		order = random.Perm(len(s.blocks))
	}
	var buffer []byte
	var block parts
	for i, kept := range s.blocks {
		if order != nil {
			kept = s.blocks[order[i]]
		}
		if kept.data == nil {
			size := 0
			for _, length := range kept.lengths {
				size += length
			}
			buffer = offheap.Resized(buffer, size)
			if _, err := s.file.ReadAt(buffer, kept.offset); err != nil {
				return err
			}
			kept.data = buffer
		}
		block = block[:0]
		for _, length := range kept.lengths {
			block, kept.data = append(block, kept.data[:length]), kept.data[length:]
		}
		if err := visit(block); err != nil {
			return err
		}
	}
	return nil
}

func (s *shelf) close() {
	for _, slab := range s.slabs {
		offheap.Free(slab)
	}
	if s.file != nil {
		_ = s.file.Close()
	}
	*s = shelf{}
}
