package integration

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers/legacy"
	"github.com/google/uuid"

	"github.com/urmia/urmia/internal/api"
	"github.com/urmia/urmia/internal/check"
	"github.com/urmia/urmia/internal/frames"
	"github.com/urmia/urmia/internal/trust"
	"github.com/urmia/urmia/internal/wire"
)

func init() {
	openapi3filter.RegisterBodyDecoder("application/x-ndjson", func(body io.Reader, _ http.Header, _ *openapi3.SchemaRef, _ openapi3filter.EncodingFn) (_ any, err error) {
		lines := []any{}
		for decoder := json.NewDecoder(body); decoder.More() && err == nil; {
			lines = append(lines, nil)
			err = decoder.Decode(&lines[len(lines)-1])
		}
		return lines, err
	})
}

func TestTheServerAgreesWithItsOpenAPIFile(t *testing.T) {
	c, ctx := startCluster(t), t.Context()
	spec := check.Must(openapi3.NewLoader().LoadFromFile("../docs/openapi.yaml"))
	router, transport := check.Must(legacy.NewRouter(spec)), wire.NewTransport(check.Must(trust.LoadKey(c.KeyFile)).TLS())
	defer transport.CloseIdleConnections()
	served := map[string]bool{}
	call := func(wantStatus int, route, body string) {
		t.Helper()
		method, path, _ := strings.Cut(route, " ")
		request := check.Must(http.NewRequestWithContext(ctx, method, wire.URL(c.Runners[0].Addr, path), strings.NewReader(body)))
		request.Header.Set("Content-Type", map[bool]string{true: "application/json", false: "application/octet-stream"}[json.Valid([]byte(body))])
		found, parameters, err := router.FindRoute(request)
		check.OK(t, err)
		input := &openapi3filter.RequestValidationInput{Request: request, Route: found, PathParams: parameters}
		check.OK(t, openapi3filter.ValidateRequest(ctx, input))
		response, err := transport.RoundTrip(request)
		check.OK(t, err)
		defer response.Body.Close()
		check.Equal(t, [2]any{route, response.StatusCode}, [2]any{route, wantStatus})
		check.OK(t, openapi3filter.ValidateResponse(ctx, &openapi3filter.ResponseValidationInput{
			RequestValidationInput: input, Status: response.StatusCode, Header: response.Header, Body: response.Body,
		}))
		served[method+" "+found.Path] = served[method+" "+found.Path] || wantStatus == http.StatusOK
	}

	var upload bytes.Buffer
	stream := frames.NewWriter(&upload)
	check.OK(t, stream.File(wire.FileHeader{Name: "/o/stor/\xff"}, func(w io.Writer) error { check.Must(io.WriteString(w, "1 a\n0 b\n1 a\n0 b\n")); return nil }))
	check.OK(t, stream.Close(nil))
	const names = `{"names": ["/o/stor"], "deep": true}`
	training, failing, waiting := "/v1/jobs/"+uuid.NewString(), "/v1/jobs/"+uuid.NewString(), "/v1/jobs/"+uuid.NewString()
	for _, step := range [][2]string{
		{"GET /v1/nodes?vitals=true"}, {"GET /v1/vitals"}, {"POST /v1/objects/put?copies=3", upload.String()},
		{"POST /v1/objects/read", names}, {"POST /v1/objects/list", names},
		{"PUT " + training, `{"owner": "o", "open": true, "deadline": "1h", "phases": [{"map": "cat; echo reporter:counter:a,b,1 >&2", "task_memory": "1GiB"}, {"train": "@pa"}]}`},
		{"GET " + training}, {"POST " + training + "/inputs", names}, {"POST " + training + "/close"}, {"GET " + training + "/watch"},
		{"PUT " + failing, `{"owner": "o", "range": "1:2", "phases": [{"map": "echo no >&2; false"}]}`}, {"GET " + failing + "/watch?final=true"},
		{"PUT " + waiting, `{"owner": "o", "open": true, "phases": [{"reduce": "cat"}]}`}, {"POST " + waiting + "/cancel"},
		{"GET /v1/jobs"}, {"DELETE " + training + "?request=" + uuid.NewString()},
	} {
		call(http.StatusOK, step[0], step[1])
	}
	call(http.StatusNotFound, "GET "+training, "")
	call(http.StatusConflict, "DELETE /v1/nodes/n3", "")
	c.Runner("n3").Stop()
	for _, step := range [][2]string{
		{"POST /v1/objects/check", `{"quick": true}`}, {"POST /v1/objects/remove", names},
		{"PUT /v1/nodes/n3/drain"}, {"DELETE /v1/nodes/n3/drain"}, {"DELETE /v1/nodes/n3"},
	} {
		call(http.StatusOK, step[0], step[1])
	}

	var documented []string
	for path, item := range spec.Paths.Map() {
		for method := range item.Operations() {
			documented = append(documented, method+" "+path)
			check.Equal(t, [2]any{method + " " + path, served[method+" "+path]}, [2]any{method + " " + path, true})
		}
	}
	check.Equal(t, slices.Sorted(slices.Values(documented)), api.Patterns())
}

func TestAPI_ReusedID(t *testing.T) {
	t.Parallel()
	c := startClusterAt(t, "", 1)
	c.put("a", "a\n")
	c.put("b", "b\n")
	transport := wire.NewTransport(check.Must(trust.LoadKey(c.KeyFile)).TLS())
	defer transport.CloseIdleConnections()
	call := func(expectedStatus int, route, body string) {
		t.Helper()
		method, path, _ := strings.Cut(route, " ")
		url := wire.URL(c.Addr(), path)
		response, err := transport.RoundTrip(check.Must(http.NewRequest(method, url, strings.NewReader(body))))
		check.OK(t, err)
		defer response.Body.Close()
		check.Equal(t, response.StatusCode, expectedStatus)
	}
	id := uuid.New()
	jobPath := "/v1/jobs/" + id.String()
	const definition = `{"owner": "tester", "open": true, "save": "/tester/stor/out", "phases": [{"map": "cat"}]`
	const inputA, namesA, namesB = `, "inputs": ["/tester/stor/a"]}`, `{"names": ["/tester/stor/a"]}`,
		`{"names": ["/tester/stor/b"]}`
	repeatSubmit := func() {
		t.Helper()
		call(http.StatusOK, "PUT "+jobPath, definition+inputA)
		call(http.StatusOK, "PUT "+jobPath, definition+`, "header": false`+inputA)
		call(http.StatusConflict, "PUT "+jobPath, strings.Replace(definition, "cat", "tac", 1)+inputA)
		call(http.StatusConflict, "PUT "+jobPath, definition+`, "inputs": ["/tester/stor/b"]}`)
		call(http.StatusConflict, "PUT "+jobPath, definition+`, "inputs": ["/tester/stor/missing"]}`)
	}
	repeatSubmit()

	add := "POST " + jobPath + "/inputs?request=" + uuid.NewString()
	call(http.StatusOK, add, namesB)
	call(http.StatusOK, add, namesB)
	call(http.StatusConflict, add, namesA)
	call(http.StatusConflict, "POST "+jobPath+"/inputs?request="+id.String(), namesB)
	call(http.StatusOK, "POST "+jobPath+"/close", "")
	_, result := c.await(id)
	check.Equal(t, result, "a\nb\n")

	// A repeat does not depend on the state of the catalog.
	c.urmia("rm", "out")
	c.put("out/file", "")
	repeatSubmit()

	// A removal is never acknowledged because another had its ID.
	remove := "POST /v1/objects/remove?request=" + uuid.NewString()
	for _, names := range []string{namesA, namesA, namesB} {
		call(http.StatusOK, remove, names)
	}
	check.Equal(t, c.urmia("ls"), "out/\n")
}
