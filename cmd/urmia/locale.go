package main

import (
	"cmp"
	"os"
	"strings"
)

// isUTF8Locale reports whether the caller's character type is UTF-8, by the variables' POSIX precedence.
func isUTF8Locale() bool {
	locale := strings.ToLower(cmp.Or(os.Getenv("LC_ALL"), os.Getenv("LC_CTYPE"), os.Getenv("LANG")))
	return strings.Contains(locale, "utf-8") || strings.Contains(locale, "utf8")
}
