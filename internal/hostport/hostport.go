// Package hostport parses the network addresses that users give in flags and settings.
package hostport

import (
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

// Normalize returns address as HOST:PORT. The address is a host name, an IPv4 address or an IPv6
// address with or without brackets, and has defaultPort unless it names a port.
func Normalize(address, defaultPort string) (string, error) {
	host, port := split(strings.TrimSpace(address), defaultPort)
	_, ipErr := netip.ParseAddr(host)
	if ipErr != nil && (host == "" || strings.ContainsAny(host, ":/[]@,; \t")) {
		return "", fmt.Errorf("invalid address %q: expected HOST or HOST:PORT", address)
	}
	if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
		return "", fmt.Errorf("invalid address %q: expected HOST or HOST:PORT, with a port from 1 to 65535", address)
	}
	return net.JoinHostPort(host, port), nil
}

// NormalizeList is Normalize for a comma-separated list. It ignores empty items.
func NormalizeList(list, defaultPort string) ([]string, error) {
	var addresses []string
	for item := range strings.SplitSeq(list, ",") {
		if strings.TrimSpace(item) == "" {
			continue
		}
		address, err := Normalize(item, defaultPort)
		if err != nil {
			return nil, err
		}
		addresses = append(addresses, address)
	}
	if len(addresses) == 0 {
		return nil, fmt.Errorf("invalid address list %q: it is empty", list)
	}
	return addresses, nil
}

func split(address, defaultPort string) (host, port string) {
	if host, port, err := net.SplitHostPort(address); err == nil {
		return host, port
	}
	if strings.HasPrefix(address, "[") && strings.HasSuffix(address, "]") {
		return address[1 : len(address)-1], defaultPort
	}
	return address, defaultPort
}
