package shuffle

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/google/uuid"

	"github.com/urmia/urmia/internal/decode"
	"github.com/urmia/urmia/internal/disk"
)

// Newlines says where Join adds the newline that an output lacks. One that is compressed, or in another
// format than plain text, lacks none: such outputs make a valid file only if nothing stands between them.
type Newlines int

// The choices.
const (
	Never   Newlines = iota
	Between          // so a single output stays as it is, even if it is not text
	After
)

// Join writes the segments of a part one after another.
func (x *Exchange) Join(ctx context.Context, w io.Writer, jobID uuid.UUID, sources []Source, part Part, newlines Newlines) error {
	if part == Lines && len(sources) == 1 {
		if own, _ := x.Store.outputs(jobID, sources[0].Attempts); len(own) == 1 && own[0].Deferred != nil {
			return own[0].Deferred.Write(ctx, w)
		}
	}
	// Outputs of a few bytes each are written together.
	return disk.WithBuffer(func(buffer []byte) error {
		filled, last := 0, byte('\n')
		flush := func() error {
			_, err := w.Write(buffer[:filled])
			filled = 0
			return err
		}
		endLine := func() {
			if last != '\n' {
				buffer[filled], last = '\n', '\n'
				filled++
			}
		}
		head := make([]byte, 0, decode.HeadSize)
		formats := formatChecker{isEnabled: decode.RequiresOneFormat(w)}
		err := x.Each(ctx, jobID, sources, part, func(header Header, body io.Reader) error {
			if newlines != Never && header.Size > 0 {
				endLine()
			}
			for head = head[:0]; ; {
				n, err := body.Read(buffer[filled:])
				head = append(head, buffer[filled:][:min(n, cap(head)-len(head))]...)
				if filled += n; n > 0 {
					last = buffer[filled-1]
				}
				if filled > len(buffer)/2 {
					if err := flush(); err != nil {
						return err
					}
				}
				if errors.Is(err, io.EOF) {
					if decode.DetectFormat(head) != "" {
						last = '\n'
					}
					return formats.check(header, head)
				} else if err != nil {
					return err
				}
			}
		})
		if err != nil {
			return err
		}
		if newlines == After {
			endLine()
		}
		return flush()
	})
}

// A formatChecker refuses a compressed output after a plain one, which an encoder would compress twice. The
// encoder itself detects any other data after a compressed output.
type formatChecker struct {
	isEnabled  bool
	firstPlain *Header
}

func (c *formatChecker) check(header Header, head []byte) error {
	if !c.isEnabled || len(head) == 0 {
		return nil
	}
	isCompressed := decode.IsCompressed(head)
	if isCompressed && c.firstPlain != nil {
		return fmt.Errorf("cannot join plain and compressed outputs into one compressed file: "+
			"task %d (%v) wrote plain data, and task %d (%v) wrote %s data",
			c.firstPlain.Index, c.firstPlain.Input, header.Index, header.Input, decode.DetectFormat(head))
	}
	if !isCompressed && c.firstPlain == nil {
		c.firstPlain = new(header)
	}
	return nil
}
