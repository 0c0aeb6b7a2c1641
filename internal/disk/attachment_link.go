package disk

import (
	"os"
	"strings"
)

// attachmentLinkPrefix starts the target of the symbolic link that a local job makes for an attachment. It
// does not change the path, and lets any process recognize a link of a concurrent or killed job.
const attachmentLinkPrefix = "/./././"

// CreateAttachmentLink makes path a link to the absolute path target. Such a link is never an input, and
// [Replace] replaces the link instead of its target.
func CreateAttachmentLink(target, path string) error {
	return os.Symlink(attachmentLinkPrefix+strings.TrimPrefix(target, "/"), path)
}

// IsAttachmentLink reports whether CreateAttachmentLink made path.
func IsAttachmentLink(path string) bool {
	target, _ := os.Readlink(path) // anything else has no target
	return strings.HasPrefix(target, attachmentLinkPrefix)
}
