package task

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
)

// utf8Locales are the candidates for LC_CTYPE, in order of preference.
var utf8Locales = []string{"C.UTF-8", "en_US.UTF-8"}

// findUTF8Locale returns an installed UTF-8 locale. With a missing one, programs silently use bytes.
var findUTF8Locale = sync.OnceValues(func() (string, error) {
	if runtime.GOOS == "darwin" {
		return "en_US.UTF-8", nil
	}
	for _, directory := range []string{"/usr/lib/locale/C.utf8", "/usr/lib/locale/C.UTF-8"} {
		if _, err := os.Stat(directory); err == nil {
			return "C.UTF-8", nil
		}
	}
	for _, locale := range utf8Locales {
		probe := exec.Command("bash", "-c", `text=é; [ ${#text} = 1 ]`)
		probe.Env = []string{"LC_CTYPE=" + locale, "LOCALE_ARCHIVE=" + os.Getenv("LOCALE_ARCHIVE")}
		if probe.Run() == nil {
			return locale, nil
		}
	}
	return "", fmt.Errorf("the job needs a UTF-8 locale, but none of %v is installed; "+
		"install one, or start the job with LC_ALL=C", utf8Locales)
})

// applyLocale returns env with the C locale in every category, except for LC_CTYPE if isUTF8 is set.
func applyLocale(env []string, isUTF8 bool) ([]string, error) {
	if !isUTF8 {
		return withSettings(env, "LC_ALL=C"), nil
	}
	locale, err := findUTF8Locale()
	if err != nil {
		return nil, err
	}
	env = slices.DeleteFunc(slices.Clone(env), func(variable string) bool { return strings.HasPrefix(variable, "LC_") })
	return withSettings(env, "LANG=C", "LC_CTYPE="+locale, "LC_COLLATE=C", "LC_NUMERIC=C"), nil
}
