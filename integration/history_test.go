package integration

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/urmia/urmia/client"
	"github.com/urmia/urmia/internal/check"
	"github.com/urmia/urmia/job"
)

// A history is what several clients have seen of puts, gets and removes of a few names.
type history struct {
	api     *client.Client
	started time.Time

	mu     sync.Mutex
	byName [3][]porcupine.Operation
	// initial is each name's value before the operations.
	initial [3]string
}

// A step is an operation on one name. The value "" is no object.
type step struct {
	kind, value string
	// unsure means that no answer said whether a put or a remove took effect.
	unsure, found bool
}

// contentOf makes an object of a value. Half are too large for the index, and get a file.
func contentOf(value string) string {
	return strings.Repeat(value+"\n", 1+int(value[len(value)-1]%2)*5000)
}

func register(initial string) porcupine.Model {
	return (&porcupine.NondeterministicModel{
		Init: func() []any { return []any{initial} },
		Step: func(state, input, _ any) []any {
			switch s := input.(step); {
			case s.unsure:
				return []any{state, s.value}
			case s.kind == "get" && state == s.value, s.kind == "put", s.kind == "rm" && (s.found || state == ""):
				return []any{s.value}
			}
			return nil
		},
	}).ToModel()
}

// do makes and records one operation. A get that has failed says nothing.
func (h *history) do(client, name int, s step) error {
	ctx, object, called := context.Background(), fmt.Sprint("register/", name), time.Since(h.started)
	var err error
	switch s.kind {
	case "put":
		err = h.api.Put(ctx, object, strings.NewReader(contentOf(s.value)), 0)
	case "rm":
		err = h.api.Remove(ctx, []string{object}, false)
	default:
		var content strings.Builder
		err = h.api.Cat(ctx, &content, object)
		if s.value, _, _ = strings.Cut(content.String(), "\n"); err == nil && (s.value == "" || content.String() != contentOf(s.value)) {
			s.value = "not whole"
		}
	}
	returned := int64(time.Since(h.started))
	if s.found = err == nil; errors.Is(err, job.NotFound) {
		err = nil
	} else if err != nil {
		s.unsure, returned = true, math.MaxInt64
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if err == nil || s.kind != "get" {
		h.byName[name] = append(h.byName[name], porcupine.Operation{ClientId: client, Input: s, Call: int64(called), Return: returned})
	}
	return err
}

// work makes random operations at a modest rate, until ctx ends.
func (h *history) work(ctx context.Context, client int, random *rand.Rand) {
	for pace := time.Tick(40 * time.Millisecond); ctx.Err() == nil; <-pace {
		s := step{kind: []string{"put", "put", "get", "get", "rm"}[random.IntN(5)]}
		if s.kind == "put" {
			s.value = fmt.Sprintf("%016d", random.Int64N(1e16))
		}
		_ = h.do(client, random.IntN(len(h.byName)), s) // it is recorded as unsure
	}
}

// conclude reads every name, insists that some order of the operations explains all, and starts anew.
func (h *history) conclude(s *storm) {
	for name := range h.byName {
		s.insist(func() error { return h.do(0, name, step{kind: "get"}) })
		operations := h.byName[name]
		if result := porcupine.CheckOperationsTimeout(register(h.initial[name]), operations, check.Patience); result != porcupine.Ok {
			s.t.Fatalf("the history from %q is %v:\n%+v", h.initial[name], result, operations)
		}
		h.initial[name], h.byName[name] = operations[len(operations)-1].Input.(step).value, nil
	}
}

// verifyRebuild concludes the history after a rebuild of the catalog, which orders the versions of a name
// by their clocks. The value of each name must be readable under that name or in lost+found.
func (h *history) verifyRebuild(s *storm) {
	for name, operations := range h.byName {
		var values []string
		for _, pattern := range []string{"register/%d", "lost+found/*/%d"} {
			s.insist(func() error {
				err := h.api.Read(s.t.Context(), []string{fmt.Sprintf(pattern, name)}, func(_ string, r io.Reader) error {
					content, err := io.ReadAll(r)
					value, _, _ := strings.Cut(string(content), "\n")
					values = append(values, value)
					return err
				})
				if errors.Is(err, job.NotFound) {
					return nil
				}
				return err
			})
		}
		// A name whose last operation was a remove needs no value.
		canBeFinal := func(value string) bool {
			now := int64(time.Since(h.started))
			get := porcupine.Operation{Input: step{kind: "get", value: value}, Call: now, Return: now + 1}
			extended := append(slices.Clip(operations), get)
			return porcupine.CheckOperationsTimeout(register(h.initial[name]), extended, check.Patience) == porcupine.Ok
		}
		if !slices.ContainsFunc(append(values, ""), canBeFinal) {
			s.t.Fatalf("none of %q can follow the history from %q:\n%+v", values, h.initial[name], operations)
		}
		h.byName[name] = nil
		s.insist(func() error { return h.do(0, name, step{kind: "get"}) })
		h.initial[name] = h.byName[name][0].Input.(step).value
	}
}
