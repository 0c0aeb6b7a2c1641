package job

import (
	"regexp"
	"strings"
)

// urlPattern also matches a URL after the prefix that marks an object where a local file is expected.
var urlPattern = regexp.MustCompile(`^(urmia:)?[A-Za-z][A-Za-z0-9+.-]*://`)

// RefuseURLs returns an Invalid error if one of the names of files or objects is a URL, which would
// otherwise be read as a relative path.
func RefuseURLs[Name ~string](names ...Name) error {
	for _, name := range names {
		if strings.Contains(string(name), "://") && urlPattern.MatchString(string(name)) {
			return Errorf(Invalid, "%v is a URL; only names of files and objects are supported", Text(name))
		}
	}
	return nil
}

// refuseURLs checks every name in the request.
func (r Request) refuseURLs() error {
	names := []Text{r.Save}
	for _, phase := range r.Phases {
		names = append(names, phase.From)
		names = append(names, phase.Files...)
	}
	if err := RefuseURLs(names...); err != nil {
		return err
	}
	return RefuseURLs(r.Inputs...)
}
