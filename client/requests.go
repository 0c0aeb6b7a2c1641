package client

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/urmia/urmia/internal/await"
	"github.com/urmia/urmia/internal/trust"
	"github.com/urmia/urmia/internal/wire"
	"github.com/urmia/urmia/job"
)

const (
	retryPause = 100 * time.Millisecond
	// patience is how long an ordinary request keeps trying, and waitPatience how long a wait goes
	// on with no runner to talk to.
	patience     = time.Second
	waitPatience = 5 * time.Minute
	// pulse is how often a request that lasts asks whether its runner is still there.
	pulse = 3 * time.Second
)

// A finalError is not tried again: it is the caller's own, or came after the caller had data.
type finalError struct{ error }

func (e finalError) Unwrap() error { return e.error }

func final(err error) error {
	if err == nil {
		return nil
	}
	return finalError{err}
}

// retry calls try with one runner after another, until one answers for good. It gives up once it
// has tried them all, and no try has lasted for a while.
func (c *Client) retry(ctx context.Context, patience time.Duration, try func(addr string) error) error {
	var failingSince time.Time
	var answer error
	for tries := 1; ; tries++ {
		at, started := int(c.current.Load()), time.Now()
		err := try(c.addrs[at])
		sent, answered := errors.AsType[*job.Error](err)
		switch {
		case ctx.Err() != nil && err != nil:
			return context.Cause(ctx)
		case err == nil, errors.As(err, new(finalError)), answered && sent.Code != job.Unavailable:
			return err
		case errors.Is(err, trust.ErrOtherKey):
			return fmt.Errorf("the runner at %s: %w", c.addrs[at], trust.ErrOtherKey)
		case answered:
			answer = err
		}
		c.current.Store(int32((at + 1) % len(c.addrs)))
		if tries == 1 || patience == waitPatience && time.Since(started) > time.Minute {
			failingSince = time.Now()
		}
		if tries%len(c.addrs) > 0 {
			continue
		}
		if time.Since(failingSince) > patience {
			return cmp.Or(answer, job.Errorf(job.Unavailable, "no runner answers at %s: %v", strings.Join(c.addrs, ", "), err))
		}
		await.Pause(ctx, retryPause)
	}
}

// send makes one request, and has read consume its answer.
func (c *Client) send(ctx context.Context, addr, method, route string, body io.Reader, read func(io.Reader) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer time.AfterFunc(pulse, func() { cancel(c.awaitSilence(ctx, addr)) }).Stop()
	if err := c.exchange(ctx, addr, method, route, body, read); err == nil || context.Cause(ctx) != errSilent { //nolint:errorlint // it is set above
		return err
	} else if errors.As(err, new(finalError)) {
		return final(errSilent)
	}
	return errSilent
}

var errSilent = errors.New("the runner has stopped answering")

// awaitSilence returns once a runner misses a pulse. One that is frozen keeps its connections open.
func (c *Client) awaitSilence(ctx context.Context, addr string) error {
	for {
		beat, cancel := context.WithTimeout(ctx, 2*pulse)
		err := c.exchange(beat, addr, http.MethodGet, "/v1/vitals", nil, decodeInto(nil))
		if cancel(); errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
			return errSilent
		}
		if !await.Pause(ctx, pulse) {
			return nil
		}
	}
}

func (c *Client) exchange(ctx context.Context, addr, method, route string, body io.Reader, read func(io.Reader) error) error {
	request, err := http.NewRequestWithContext(ctx, method, wire.URL(addr, route), body)
	if err != nil {
		return final(err)
	}
	answer, err := wire.Do(c.transport, request)
	if err != nil {
		return err
	}
	defer answer.Close()
	return read(answer)
}

// stream sends a request as JSON, unless it is nil, and tries again as need be.
func (c *Client) stream(ctx context.Context, patience time.Duration, method, route string, request any, read func(io.Reader) error) error {
	var body []byte
	if request != nil {
		body, _ = json.Marshal(request) // plain data
	}
	return c.retry(ctx, patience, func(addr string) error { return c.send(ctx, addr, method, route, bytes.NewReader(body), read) })
}

func (c *Client) call(ctx context.Context, method, route string, request, answer any) error {
	return c.stream(ctx, patience, method, route, request, decodeInto(answer))
}

func decodeInto(answer any) func(io.Reader) error {
	return func(body io.Reader) error {
		data, err := io.ReadAll(body)
		if err != nil || answer == nil {
			return err
		}
		return final(json.Unmarshal(data, answer))
	}
}

// readLines visits the values of a streamed answer.
func readLines[T any](body io.Reader, visit func(T) error) error {
	for decoder := json.NewDecoder(bufio.NewReaderSize(body, 16<<10)); ; {
		var line wire.Line[T]
		switch err := decoder.Decode(&line); {
		case err != nil:
			return fmt.Errorf("the answer stopped short: %w", err)
		case line.Error != nil:
			return line.Error
		case line.End:
			_, _ = io.Copy(io.Discard, body) // so that the connection can be used again
			return nil
		}
		if err := visit(*line.Value); err != nil {
			return final(err)
		}
	}
}

// eachLine visits the values of an answer. It does not try again once it has visited any.
func eachLine[T any](ctx context.Context, c *Client, route string, request any, visit func(T) error) error {
	return c.stream(ctx, patience, http.MethodPost, route, request, func(body io.Reader) error {
		begun := false
		err := readLines(body, func(value T) error {
			begun = true
			return visit(value)
		})
		if begun {
			return final(err)
		}
		return err
	})
}
