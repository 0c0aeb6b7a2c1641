package runner

import (
	"net"
	"testing"

	"github.com/urmia/urmia/internal/check"
)

func TestResolveAdvertisedAddress(t *testing.T) {
	bound := &net.TCPAddr{IP: net.IPv4(127, 0, 0, 2), Port: 7420}
	for given, expected := range map[string]string{
		"": "127.0.0.2:7420", "[::1]": "[::1]:7420", "::1": "[::1]:7420", "host": "host:7420", ":9": "127.0.0.2:9",
	} {
		check.Equal(t, check.Must(resolveAdvertisedAddress(given, bound)), expected)
	}
	for _, given := range []string{"0.0.0.0", "[::]:7420", "host:0", "https://host", "a,b"} {
		_, err := resolveAdvertisedAddress(given, bound)
		check.Fails(t, err, "invalid address")
	}
}
