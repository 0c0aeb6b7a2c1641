package hostport

import (
	"testing"

	"github.com/urmia/urmia/internal/check"
)

func TestNormalizeList_ValidAddresses(t *testing.T) {
	for list, expected := range map[string][]string{
		"a":                 {"a:7"},
		"a:2181 , b:2182 ,": {"a:2181", "b:2182"},
		"[::1]":             {"[::1]:7"},
		"::1":               {"[::1]:7"},
		"[::1]:9,127.0.0.1": {"[::1]:9", "127.0.0.1:7"},
	} {
		addresses, err := NormalizeList(list, "7")
		check.OK(t, err)
		check.Equal(t, addresses, expected)
	}
}

func TestNormalizeList_InvalidAddresses(t *testing.T) {
	for _, list := range []string{"", " , ", ":7", "a:", "a:0", "a:65536", "a:x", "a b", "a:1 b:2", "https://a", "[[::1]]"} {
		_, err := NormalizeList(list, "7")
		check.Fails(t, err, "invalid address")
	}
}
