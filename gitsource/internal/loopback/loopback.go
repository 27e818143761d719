// Package loopback recognises the hosts to which plain HTTP is safe.
package loopback

import (
	"net"
	"strings"
)

// Is reports whether a host's name or address, without a port, is this machine. It asks no resolver.
func Is(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}
