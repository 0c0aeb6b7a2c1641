// Package metadata holds the grammar of names, and the catalog that maps each object's name to
// its version, size, checksum and holders.
//
//	/OWNER/stor/PATH        an object; a name without a leading slash is one of the caller's own
//	/OWNER/jobs/ID/PATH     what a job left
//	/nodes/NODE/EXPORT/PATH a file that a node exports, which the catalog does not list
//
// Directories are implied by the names below them. A path may hold any byte but NUL.
package metadata

import (
	"path"
	"strings"

	"github.com/google/uuid"

	"github.com/urmia/urmia/job"
)

const (
	// maxName is the longest name, which is also Linux's longest path.
	maxName = 4096
	// ExportRoot is the directory of all exports.
	ExportRoot = "/nodes"
)

// FullName expands a name as owner wrote it. A URL is returned unchanged, and CheckName refuses it.
func FullName(owner, name string) string {
	if job.RefuseURLs(name) != nil {
		return name
	}
	if strings.HasPrefix(name, "/") {
		return path.Clean(name)
	}
	return path.Join("/", owner, "stor", name)
}

// JobDir is the directory of what a job leaves.
func JobDir(owner job.Text, id uuid.UUID) string { return "/" + string(owner) + "/jobs/" + id.String() }

// SentDir is where the local files that a job sends to nodes are kept until it ends.
func SentDir(owner job.Text, id uuid.UUID) string { return JobDir(owner, id) + "/sent" }

// SpareName is where a rebuilt catalog keeps a version that cannot have its own name.
func SpareName(name string, version uuid.UUID) string {
	owner, _, _ := strings.Cut(strings.TrimPrefix(name, "/"), "/")
	return path.Join("/", owner, "stor", "lost+found", version.String(), path.Base(name))
}

// IsStored reports whether a name is below some /OWNER/stor.
func IsStored(name string) bool {
	parts := strings.SplitN(name, "/", 4)
	return len(parts) == 4 && parts[2] == "stor"
}

// Below reports whether name is dir, or inside it.
func Below(name, dir string) bool { return name == dir || strings.HasPrefix(name, dirPrefix(dir)) }

func dirPrefix(dir string) string { return strings.TrimSuffix(dir, "/") + "/" }

// CheckOwner checks the name of an owner.
func CheckOwner(owner string) error {
	if owner == "" || owner == "." || owner == ".." || "/"+owner == ExportRoot || strings.ContainsAny(owner, "/\x00") {
		return job.Errorf(job.Invalid, "%q cannot be an owner; commands take theirs from URMIA_OWNER", owner)
	}
	return nil
}

// CheckName checks that name is a full name, of anything.
func CheckName(name string) error {
	if err := job.RefuseURLs(name); err != nil {
		return err
	}
	switch {
	case len(name) > maxName:
		return job.Errorf(job.Invalid, "%v...: a name has at most %d bytes", job.Text(name[:64]), maxName)
	case !strings.HasPrefix(name, "/") || path.Clean(name) != name || strings.ContainsRune(name, 0):
		return job.Errorf(job.Invalid, "%q is not a full name", name)
	}
	return nil
}

// CheckWritable checks that an object may have this name.
func CheckWritable(name string) error {
	if err := CheckName(name); err != nil {
		return err
	}
	if Below(name, ExportRoot) {
		return job.Errorf(job.Invalid, "%v: exports are read-only", job.Text(name))
	}
	if parts := strings.SplitN(name, "/", 4); len(parts) < 4 || parts[2] != "stor" && parts[2] != "jobs" {
		return job.Errorf(job.Invalid, "%v: an object's name is PATH or /OWNER/stor/PATH", job.Text(name))
	}
	return nil
}
