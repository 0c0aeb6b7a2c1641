package job_test

import (
	"encoding/json"
	"testing"

	"github.com/urmia/urmia/internal/check"
	"github.com/urmia/urmia/internal/task"
	"github.com/urmia/urmia/job"
)

// FuzzRequest insists that a job is refused as invalid, or else means the same once it is written again.
func FuzzRequest(f *testing.F) {
	f.Add(`{"phases": [{"map": "@field 2", "split": "1MB"}, {"reduce": {"base64": "/w=="}, "key": 2, "timeout": 5}], "inputs": ["a"], "save": "x"}`)
	f.Add(`{"phases": [{"train": "@mf --rank 3", "staleness": -1}, {"map": "a | b", "env": ["A=1"]}], "range": "1:5", "deadline": "1h"}`)
	f.Fuzz(func(t *testing.T, text string) {
		var request, again job.Request
		err := request.Parse([]byte(text))
		if err == nil {
			err = request.Validate()
		}
		if err == nil {
			err = new(task.Executor).Check(request.Definition)
		}
		if err != nil {
			check.Is(t, err, job.Invalid)
			return
		}
		check.OK(t, again.Parse(check.Must(json.Marshal(request))))
		check.Equal(t, again, request)
	})
}
