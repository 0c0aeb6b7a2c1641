package client

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/urmia/urmia/internal/command"
	"github.com/urmia/urmia/internal/decode"
	"github.com/urmia/urmia/internal/inplace"
	"github.com/urmia/urmia/internal/wire"
	"github.com/urmia/urmia/job"
	"github.com/urmia/urmia/metadata"
)

// ObjectPrefix marks an object where a local file is expected.
const ObjectPrefix = "urmia:"

func jobRoute(id uuid.UUID, rest string) string { return "/v1/jobs/" + id.String() + rest }

func strs(texts []job.Text) []string {
	all := make([]string, len(texts))
	for i, text := range texts {
		all[i] = string(text)
	}
	return all
}

// Submit starts a job, which runs on whether or not the caller stays. A phase's Files are local
// files, or objects after [ObjectPrefix].
func (c *Client) Submit(ctx context.Context, request job.Request) (receipt job.Receipt, err error) {
	if err := request.Validate(); err != nil {
		return receipt, err
	}
	id := uuid.New()
	if request.Owner = job.Text(c.owner); request.Save != "" {
		request.Save = job.Text(c.FullName(string(cmp.Or(request.SavePattern(), request.Save))))
	}
	if request.Inputs, err = c.fullNames(strs(request.Inputs)); err != nil {
		return receipt, err
	}
	sentDir := metadata.SentDir(request.Owner, id)
	uploads, err := c.nameFiles(&request, sentDir)
	if err == nil {
		err = c.put(ctx, 0, uploads)
	}
	if err == nil {
		err = c.call(ctx, http.MethodPut, jobRoute(id, ""), request, &receipt)
	}
	if err != nil && len(uploads) > 0 {
		// If the job was created after all, it keeps the versions that it resolved.
		_ = c.Remove(context.WithoutCancel(ctx), []string{sentDir}, true)
	}
	return receipt, err
}

// nameFiles replaces each of the phases' files with the name of an object, and returns the uploads
// that make those that are local.
func (c *Client) nameFiles(request *job.Request, dir string) (uploads []upload, err error) {
	if request.Phases, err = command.WithModels(request.Phases); err != nil {
		return nil, err
	}
	for i := range request.Phases {
		phase := &request.Phases[i]
		phase.Files = slices.Clone(phase.Files)
		places := map[*job.Text]string{&phase.From: "from/"}
		for j := range phase.Files {
			places[&phase.Files[j]] = "files/"
		}
		for name, place := range places {
			file := string(*name)
			if err := job.RefuseURLs(file); err != nil {
				return nil, err
			}
			if object, isObject := strings.CutPrefix(file, ObjectPrefix); isObject {
				*name = job.Text(c.FullName(object))
			} else if file != "" {
				matches, err := inplace.MatchLocal(file)
				if err != nil {
					return nil, err
				}
				if matches.Files[0].Name != file {
					return nil, job.Errorf(job.Invalid, "%v: only single files can be sent to nodes", *name)
				}
				*name = job.Text(fmt.Sprintf("%s/%d/%s%s", dir, i+1, place, filepath.Base(file)))
				uploads = append(uploads, localUpload(matches.Files[0], string(*name)))
			}
		}
	}
	return uploads, nil
}

// AddInputs gives an open job more inputs.
func (c *Client) AddInputs(ctx context.Context, id uuid.UUID, inputs ...string) (receipt job.Receipt, err error) {
	names, err := c.fullNames(inputs)
	if err == nil {
		err = c.call(ctx, http.MethodPost, jobRoute(id, "/inputs?request="+uuid.NewString()), wire.Names{Names: names}, &receipt)
	}
	return receipt, err
}

// CloseJob says that an open job will get no more inputs.
func (c *Client) CloseJob(ctx context.Context, id uuid.UUID) error {
	return c.call(ctx, http.MethodPost, jobRoute(id, "/close"), nil, nil)
}

// CancelJob ends a running job, and stops its tasks.
func (c *Client) CancelJob(ctx context.Context, id uuid.UUID) error {
	return c.call(ctx, http.MethodPost, jobRoute(id, "/cancel"), nil, nil)
}

// RemoveJob forgets an ended job and its result. What it saved under another name stays.
func (c *Client) RemoveJob(ctx context.Context, id uuid.UUID) error {
	return c.call(ctx, http.MethodDelete, jobRoute(id, "?request="+uuid.NewString()), nil, nil)
}

// Jobs lists all jobs, the oldest first.
func (c *Client) Jobs(ctx context.Context) (jobs []job.Status, err error) {
	err = c.call(ctx, http.MethodGet, "/v1/jobs", nil, &jobs)
	return jobs, err
}

// Status returns how a job stands.
func (c *Client) Status(ctx context.Context, id uuid.UUID) (status job.Status, err error) {
	err = c.call(ctx, http.MethodGet, jobRoute(id, ""), nil, &status)
	return status, err
}

// Wait returns a job's final status, whose Err says whether the job succeeded. If progress is not
// nil, it is shown each change. The wait outlives the runner that it talks to.
func (c *Client) Wait(ctx context.Context, id uuid.UUID, progress func(job.Status)) (status job.Status, err error) {
	route := jobRoute(id, fmt.Sprint("/watch?final=", progress == nil))
	err = c.stream(ctx, waitPatience, http.MethodGet, route, nil, func(body io.Reader) error {
		return readLines(body, func(latest job.Status) error {
			if status = latest; progress != nil {
				progress(status)
			}
			return nil
		})
	})
	return status, err
}

// Result writes a job's result as the job made it, also if it was compressed to match its name. A job that
// went past failed tasks has a partial result, so check status.Err too.
func (c *Client) Result(ctx context.Context, status job.Status, w io.Writer) error {
	if status.State == job.Running {
		return job.Errorf(job.Conflict, "job %s is still running", status.ID)
	}
	if !status.HasResult() {
		return status.Err()
	}
	name := string(status.Result)
	return c.readOne(ctx, name, status.ResultVersion, func(r io.Reader) error {
		if status.ResultCompressed {
			r = decode.Reader(strings.TrimSuffix(name, job.PartialSuffix), r)
		}
		_, err := io.Copy(w, r)
		return err
	})
}

// ReadVersion reads the object that a job saved under name, and fails if it no longer has this version.
func (c *Client) ReadVersion(ctx context.Context, name string, version uuid.UUID, read func(io.Reader) error) error {
	return c.readOne(ctx, c.FullName(name), version, read)
}

// readOne reads the object with exactly this name, and never what the name selects otherwise.
// A version other than uuid.Nil must be the object's.
func (c *Client) readOne(ctx context.Context, name string, version uuid.UUID, read func(io.Reader) error) error {
	return c.read(ctx, []string{name}, func(found wire.FileHeader, r io.Reader) error {
		switch {
		case string(found.Name) != name:
			return job.Errorf(job.NotFound, "%v: no such object", job.Text(name))
		case version != uuid.Nil && found.Version != version:
			return job.Errorf(job.NotFound, "%v has been replaced since the job saved it", job.Text(name))
		}
		return read(r)
	})
}

// Failures returns all of a job's failed tasks; its status has only the first.
func (c *Client) Failures(ctx context.Context, status job.Status) (failures []job.Failure, err error) {
	if status.FailureList == "" {
		return status.Failures, nil
	}
	err = c.readOne(ctx, string(status.FailureList), uuid.Nil, func(r io.Reader) (err error) {
		failures, err = job.ReadFailures(r)
		return err
	})
	return failures, err
}
