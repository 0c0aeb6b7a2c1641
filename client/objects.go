package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"sync/atomic"

	"github.com/google/uuid"

	"github.com/urmia/urmia/internal/disk"
	"github.com/urmia/urmia/internal/frames"
	"github.com/urmia/urmia/internal/inplace"
	"github.com/urmia/urmia/internal/wire"
	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/metadata"
)

// An upload is an object to be.
type upload struct {
	name string
	size int64
	// fill writes the object's bytes, once for each try. It returns errUsedUp if it cannot.
	fill func(io.Writer) error
}

// fillOnce wraps the fill function of an input that cannot be read again.
func fillOnce(fill func(io.Writer) error) func(io.Writer) error {
	var used atomic.Bool
	return func(w io.Writer) error {
		if used.Swap(true) {
			return errUsedUp
		}
		return fill(w)
	}
}

// A request of Put ends after this many files or bytes, so that a retry repeats little.
const (
	maxPutFiles = 2000
	maxPutBytes = 256 << 20
)

// Put stores all of r as an object, in place of any with that name. It returns once the copies are
// on their holders' disks. Copies may be 0 for the default: two, or one on a cluster of one node.
// If r is a regular file, it is an error if the file changes meanwhile other than by growing.
func (c *Client) Put(ctx context.Context, name string, r io.Reader, copies int) error {
	fill := func(w io.Writer) error { return disk.Copy(w, r) }
	if file, isFile := r.(*os.File); isFile {
		fill = func(w io.Writer) error {
			path := findPath(file)
			return describeReadError(path, inplace.CopySnapshot(w, file, path))
		}
	}
	return c.put(ctx, copies, []upload{{name: c.FullName(name), fill: fillOnce(fill)}})
}

// findPath returns the path of an open file. For redirected standard input, only Linux knows it.
func findPath(file *os.File) string {
	if file != os.Stdin {
		return file.Name()
	}
	if path, err := os.Readlink("/proc/self/fd/0"); err == nil {
		return path
	}
	return "standard input"
}

// describeReadError names the local file in an error, unless err is nil.
func describeReadError(path string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%v was not stored: %w", job.Text(path), disk.Cause(err))
}

var errUsedUp = errors.New("the input cannot be read again")

func (c *Client) put(ctx context.Context, copies int, uploads []upload) error {
	for _, u := range uploads {
		if err := metadata.CheckWritable(u.name); err != nil {
			return err
		}
	}
	for len(uploads) > 0 {
		n, size := 0, int64(0)
		for ; n < min(len(uploads), maxPutFiles) && size < maxPutBytes; n++ {
			size += uploads[n].size
		}
		route := fmt.Sprintf("/v1/objects/put?copies=%d&request=%s", copies, uuid.New())
		var previous error
		err := c.retry(ctx, patience, func(addr string) error {
			err := c.sendUploads(ctx, addr, route, uploads[:n])
			if errors.Is(err, errUsedUp) {
				return final(fmt.Errorf("%v was not stored, and its input cannot be read again: %w", job.Text(uploads[0].name), previous))
			}
			if previous == nil || errors.As(err, new(*job.Error)) { // an answer says more than silence
				previous = err
			}
			return err
		})
		if err != nil {
			return err
		}
		uploads = uploads[n:]
	}
	return nil
}

func (c *Client) sendUploads(ctx context.Context, addr, route string, uploads []upload) error {
	body, pipe := io.Pipe()
	defer body.Close()
	unreadable := make(chan error, 1)
	go func() {
		err := writeUploads(frames.NewWriter(pipe), uploads)
		if err != nil && !errors.Is(err, io.ErrClosedPipe) {
			unreadable <- err
		}
		pipe.CloseWithError(err)
	}()
	err := c.send(ctx, addr, http.MethodPost, route, body, decodeInto(nil))
	select {
	case err := <-unreadable:
		return final(err)
	default:
		return err
	}
}

func writeUploads(stream *frames.Writer, uploads []upload) error {
	for i, u := range uploads {
		err := stream.File(wire.FileHeader{Name: job.Text(u.name)}, func(w io.Writer) error {
			// This waits for a connection, so nothing is consumed for a runner that is down.
			if i == 0 {
				if err := stream.Flush(); err != nil {
					return err
				}
			}
			return u.fill(w)
		})
		if err != nil {
			return err
		}
	}
	return stream.Close(nil)
}

func (c *Client) read(ctx context.Context, names []string, visit func(wire.FileHeader, io.Reader) error) error {
	full, err := c.fullNames(names)
	if err != nil {
		return err
	}
	return c.stream(ctx, patience, http.MethodPost, "/v1/objects/read", wire.Names{Names: full}, func(body io.Reader) error {
		stream, begun := frames.NewReader(body), false
		err := frames.Each(stream, func(header wire.FileHeader) error {
			begun = true
			return visit(header, stream)
		})
		if begun {
			return final(err)
		}
		return err
	})
}

// Read visits each object or exported file that the names, directories or globs select.
func (c *Client) Read(ctx context.Context, names []string, visit func(name string, r io.Reader) error) error {
	return c.read(ctx, names, func(header wire.FileHeader, r io.Reader) error { return visit(string(header.Name), r) })
}

// Cat writes all that the names select to w, one file after another.
func (c *Client) Cat(ctx context.Context, w io.Writer, names ...string) error {
	return c.Read(ctx, names, func(_ string, r io.Reader) error { return disk.Copy(w, r) })
}

// List visits what is in each directory, or what a name or glob selects. With deep it visits all
// files below a directory, and no directories.
func (c *Client) List(ctx context.Context, names []string, deep bool, visit func(job.Entry) error) error {
	full, err := c.fullNames(names)
	if err != nil {
		return err
	}
	return eachLine(ctx, c, "/v1/objects/list", wire.Names{Names: full, Deep: deep}, visit)
}

// Check examines the copies of objects, and visits each object that lacks a good one.
func (c *Client) Check(ctx context.Context, request job.Check, visit func(job.Problem) error) (health job.Health, err error) {
	if request.Below != "" {
		request.Below = job.Text(c.FullName(string(request.Below)))
	}
	err = eachLine(ctx, c, "/v1/objects/check", request, func(finding wire.Finding) error {
		if finding.Problem != nil {
			return visit(*finding.Problem)
		}
		health = *finding.Health
		return nil
	})
	return health, err
}

// Remove removes objects by name or glob, and with deep also directories. If one of the names
// selects nothing, nothing is removed.
func (c *Client) Remove(ctx context.Context, names []string, deep bool) error {
	full, err := c.fullNames(names)
	if err != nil {
		return err
	}
	return c.call(ctx, http.MethodPost, "/v1/objects/remove?request="+uuid.NewString(), wire.Names{Names: full, Deep: deep}, nil)
}
