package peer

import (
	"bytes"
	"context"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/urmia/urmia/internal/check"
	"github.com/urmia/urmia/internal/codec"
)

func TestOnCallContext_CallerCancels(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	stopped := make(chan struct{})
	server := httptest.NewServer(OnCallContext(func(handlerCtx context.Context, _ int) (int, error) {
		cancel()
		<-handlerCtx.Done()
		close(stopped)
		return 0, nil
	}))
	defer server.Close()
	request := check.Must(http.NewRequestWithContext(ctx, http.MethodPost, server.URL, bytes.NewReader(codec.Marshal(1))))
	if response, err := server.Client().Do(request); err == nil {
		check.OK(t, response.Body.Close())
	}
	check.Receive(t, stopped)
}
